"""Cutting a line into the pieces that a model is given."""

import re

import sentencex

# Where to cut a sentence that is too long, best first.
_BREAKS = [re.compile(mark) for mark in (r"[.!?;:…।]\s+|[。！？；]", r"[,)–—]\s+|[，、]", r"\s+")]
_SURROGATE = re.compile("[\ud800-\udfff]")  # from bad bytes in an argument; sentencex refuses them


def split_sentences(line: str, language: str | None) -> list[str]:
    """Sentences with the spaces around them: joined, they are the line again."""
    spans = sentencex.get_sentence_boundaries(language or "en", _SURROGATE.sub("\ufffd", line))
    starts = sorted({0, *(span["start_index"] for span in spans)})
    return [line[a:b] for a, b in zip(starts, [*starts[1:], len(line)], strict=True)]


def middle_break(text: str) -> int:
    """Where to cut a sentence in two: at the best break near its middle."""
    middle = len(text) // 2
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, middle // 2, middle * 3 // 2)]:
            return min(ends, key=lambda end: abs(end - middle))
    return middle
