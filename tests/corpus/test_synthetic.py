import pytest

from transduce.corpus.synthetic import (
    calendar_date,
    clock_time,
    english_number,
    german_number,
    synthetic_pairs,
)


@pytest.mark.parametrize(
    ("n", "english", "german"),
    [
        (17, "seventeen", "siebzehn"),
        (31, "thirty-one", "einunddreißig"),
        (101, "one hundred and one", "einhunderteins"),
        (1006, "one thousand and six", "eintausendsechs"),
        (7260, "seven thousand two hundred and sixty", "siebentausendzweihundertsechzig"),
    ],
)
def test_numbers_are_spelt_correctly(n, english, german):
    assert (english_number(n), german_number(n)) == (english, german)


def test_times_and_dates_follow_each_languages_custom():
    assert clock_time(1, 0) == ("at one o'clock", "um ein Uhr")
    assert clock_time(12, 30) == ("at half past twelve", "um halb eins")
    assert clock_time(3, 45) == ("at a quarter to four", "um Viertel vor vier")
    assert calendar_date(3, 7) == ("on March seventh", "am siebten März")
    assert calendar_date(5, 23) == ("on May twenty-third", "am dreiundzwanzigsten Mai")


def test_the_seed_decides_the_pairs():
    assert synthetic_pairs(50, seed=1) == synthetic_pairs(50, seed=1) != synthetic_pairs(50, seed=2)
