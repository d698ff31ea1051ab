"""Joining the translations of a text's segments, and what was kept between them."""

from string import punctuation
from typing import Any

from transduce.text.spans import CHOICE, Marked
from transduce.translation.alignment import WordPair
from transduce.translation.results import Alternative, Translation
from transduce.translation.segments import Plan, Segment


def assemble(
    text: str, plan: Plan, results: dict[Segment, Translation], n_best: int, align: bool
) -> Translation:
    """A candidate is its score and a chain of (text, the chain before)."""
    warnings: list[str] = []
    pairs: list[WordPair] = []
    best: list[tuple[float, Any]] = [(0.0, None)]
    read = written = 0
    for part in plan:
        if isinstance(part, Segment):
            source, result = part.original, results[part]
        else:
            source, result = _kept(part)
        if align and result.alignment:
            read = text.index(source, read)
            pairs += [pair.moved(read, written) for pair in result.alignment]
            read += len(source)
        written += len(result.text)
        warnings += result.warnings
        if CHOICE.search(source):
            warnings.append("untranslated: the branches of a plural or select message were kept")
        longer = [
            (score + choice.score, (choice.text, chain))
            for score, chain in best
            for choice in result.alternatives
        ]
        best = sorted(longer, key=lambda candidate: -candidate[0])[:n_best]
    choices = tuple(Alternative(_unchained(chain), score) for score, chain in best)
    unique = tuple(dict.fromkeys(warnings))
    return Translation(
        choices[0].text, choices[0].score, unique, choices, tuple(pairs) if align else None
    )


def _kept(part: Marked | str) -> tuple[str, Translation]:
    text, spans = (part, ()) if isinstance(part, str) else (part.text, part.spans)
    places = [(span.start, span.end) for span in spans]
    pairs = tuple(WordPair(at, at, 1.0) for at in places if text[slice(*at)].strip(punctuation))
    return text, Translation(text, 0.0, (), (Alternative(text, 0.0),), pairs)


def _unchained(chain: Any) -> str:
    parts = []
    while chain:
        part, chain = chain
        parts.append(part)
    return "".join(reversed(parts))
