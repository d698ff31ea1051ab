import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from transduce.text.sentences import split_sentences, split_to_fit

prose = st.lists(st.sampled_from(["Word", "ü", "👩", " ", ". ", "。", ", ", '"', "\t"])).map(
    "".join
)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Lee paid 3.50 euros. ", "She left.  ", "It rained."]),
        (None, ["Über 👩 café. ", "She left."]),
        ("xx", ["One thing. ", "Another thing."]),
        ("hi", ["वह घर गया। ", "बारिश हुई।"]),
        ("zh", ["他回家了。", "下雨了。"]),
    ],
)
def test_a_line_is_cut_between_its_sentences(language, sentences):
    assert split_sentences("".join(sentences), language) == sentences


@given(prose | st.text())
@example("A bad byte \udce9 in an argument. And more.")
def test_sentences_join_to_the_line_again(line):
    assert "".join(split_sentences(line, "en")) == line


@given(prose, st.integers(1, 20))
def test_pieces_fit_and_join_to_the_text_again(text, limit):
    pieces = split_to_fit(text, lambda piece: len(piece) <= limit)
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= limit


def test_a_comma_is_a_better_place_to_cut_than_a_space():
    pieces = split_to_fit("one two three, four five six seven", lambda piece: len(piece) < 25)
    assert pieces == ["one two three, ", "four five six seven"]
