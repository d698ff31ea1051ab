import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from transduce.text.sentences import middle_break, split_sentences

prose = st.lists(st.sampled_from(["Word", "ü", "👩", " ", ". ", "。", ", ", '"', "\t"])).map(
    "".join
)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Lee paid 3.50 euros. ", "She left.  ", "It rained."]),
        ("en", ['He said: "Stop. ', 'Go home, Dr. Lee." ', "Then he left."]),
        ("en", ["“Who is it? ", "Is it you?” he asked."]),
        ("en", ["Name\t", "John Smith\t\t", "forty years\u2028", "and more\t"]),
        (None, ["Über 👩 café. ", "She left."]),
        ("xx", ["One thing. ", "Another thing."]),
        ("hi", ["वह घर गया। ", "बारिश हुई।"]),
        ("zh", ["他回家了。", "下雨了。"]),
    ],
)
def test_a_line_is_cut_between_its_sentences(language, sentences):
    assert split_sentences("".join(sentences), language) == sentences


def test_a_very_long_line_is_cut_at_the_same_places():
    sentences = [f"Dr. Lee paid {number}.50 euros. " for number in range(2000)]
    assert split_sentences("".join(sentences), "en") == sentences


@given(prose | st.text())
@example("a\u2028X. Y and\u00a0J. Smith.")
@example("A bad byte \udce9 in an argument. And more.")
def test_sentences_join_to_the_line_again(line):
    assert "".join(split_sentences(line, "en")) == line


@given(prose.filter(lambda text: len(text) > 1))
def test_a_cut_leaves_something_on_each_side(text):
    assert 0 < middle_break(text) < len(text)


def test_a_comma_is_a_better_place_to_cut_than_a_space():
    assert middle_break("one two three, four five six seven") == len("one two three, ")
