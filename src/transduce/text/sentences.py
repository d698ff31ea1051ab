"""Cutting a line into the pieces that a model is given."""

import re

import sentencex

# Where to cut a sentence that is too long, best first.
_BREAKS = [re.compile(mark) for mark in (r"[.!?;:…।]\s+|[。！？；]", r"[,)–—]\s+|[，、]", r"\s+")]
_WINDOW = 8000  # characters at a time, because sentencex is not linear in them
_SURROGATE = re.compile("[\ud800-\udfff]")  # from bad bytes in an argument; sentencex refuses them
_OTHER_SPACE = re.compile(r"[^\S ]")  # sentencex panics at some that take several bytes


def split_sentences(line: str, language: str | None) -> list[str]:
    """Sentences with the spaces around them: joined, they are the line again."""
    plain = _OTHER_SPACE.sub(" ", _SURROGATE.sub("\ufffd", line))
    found, at = {0}, 0
    while True:
        spans = sentencex.get_sentence_boundaries(language or "en", plain[at : at + _WINDOW])
        starts = [at + span["start_index"] for span in spans[1:]]
        if at + _WINDOW >= len(plain):
            break
        # A boundary at the very edge was judged without what follows it.
        starts = [start for start in starts if start < at + _WINDOW - 100]
        found.update(starts)
        at = max([*starts, at + _WINDOW // 2])
    starts = sorted(found.union(starts))
    return [line[a:b] for a, b in zip(starts, [*starts[1:], len(line)], strict=True)]


def middle_break(text: str) -> int:
    """Where to cut a sentence in two: at the best break near its middle."""
    middle = len(text) // 2
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, middle // 2, middle * 3 // 2)]:
            return min(ends, key=lambda end: abs(end - middle))
    return middle
