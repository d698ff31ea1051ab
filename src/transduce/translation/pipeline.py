"""Text to text on an engine: cut into segments, encode, search, decode, put back, warn."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from transduce.corpus.cleaning import tidy
from transduce.errors import TransduceError
from transduce.folder import Description
from transduce.search.beam import Hypothesis, Options, Tokens, beam_search
from transduce.search.protocol import Engine
from transduce.text.sentences import split_sentences, split_to_fit
from transduce.translation import alignment
from transduce.translation.alignment import WordPair

MAX_CHARACTERS = 2_000_000  # in one line
_HAS_WORDS = re.compile(r"[^\W_]")
_LINES = re.compile(r"(\n)")


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float


@dataclass(frozen=True)
class Translation:
    """A translation, with its score (log P over the length penalty, summed over its sentences).

    `alternatives` holds the n best, starting with this one. Each warning starts with its kind
    and a colon. `alignment`, if it was asked for, pairs each word of `text` with a source word.
    """

    text: str
    score: float
    warnings: tuple[str, ...]
    alternatives: tuple[Alternative, ...]
    alignment: tuple[WordPair, ...] | None = None


@dataclass(frozen=True)
class Segment:
    """What the model sees at once."""

    text: str
    ids: list[int]
    was_cut: bool
    original: str  # as the user wrote it


class Pipeline:
    def __init__(self, engine: Engine, description: Description) -> None:
        self.engine, self.description = engine, description
        self.vocabulary = vocabulary = description.vocabulary
        rows = description.config.vocabulary_size
        self.tokens = Tokens(
            vocabulary.start, vocabulary.end, vocabulary.writable(rows), vocabulary.visible(rows)
        )
        self.longest = min(description.search.max_source_length, description.config.length_limit)
        self.gap = "" if description.target_language in ("zh", "ja") else " "

    def translate(
        self, texts: Sequence[str], options: Options, raw: bool, align: bool = False
    ) -> list[Translation]:
        plans = [list(self._plan(text, raw)) for text in texts]
        segments = {p.text: p for plan in plans for p in plan if isinstance(p, Segment)}
        sources = [segment.ids for segment in segments.values()]
        limits = [self.limit(source) for source in sources]
        found = beam_search(self.engine, self.tokens, sources, limits, options)
        results = dict(zip(segments, found, strict=True))
        translations = [self._assemble(plan, results, options.n_best) for plan in plans]
        if not align:
            return translations
        return [
            replace(translation, alignment=tuple(self._align(text, plan, results)))
            for translation, text, plan in zip(translations, texts, plans, strict=True)
        ]

    def limit(self, source: Sequence[int]) -> int:
        """The most tokens that a translation of `source` may have."""
        longest = len(source) - len(self.vocabulary.prefix) + self.description.search.extra_length
        return min(longest, self.description.config.length_limit)

    def _plan(self, text: str, raw: bool) -> Iterator[Segment | str]:
        """`text` as segments to translate, and the strings between them, to be kept."""
        for line in _LINES.split(text):
            if len(line) > MAX_CHARACTERS:
                raise TransduceError(
                    f"A line has {len(line):,} characters, and the limit is {MAX_CHARACTERS:,}. "
                    "Break the text into lines."
                )
            if not _HAS_WORDS.search(line):
                yield line
            elif raw:
                yield from self._fit(line.strip())
            else:
                yield from self._fit(*split_sentences(line, self.description.source_language))

    def _fit(self, *sentences: str) -> Iterator[Segment | str]:
        encode = cache(lambda text: self.vocabulary.encode_source(tidy(text)))

        def fits(text: str) -> bool:
            # No subword has 64 characters, so a very long text need not be encoded to know.
            return len(text) <= 64 * self.longest and len(encode(text)) <= self.longest

        touching = False  # whether the last segment had no space after it, as in Chinese
        for sentence in sentences:
            pieces = split_to_fit(sentence, fits)
            for piece in pieces:
                if not _HAS_WORDS.search(piece):
                    yield piece
                    continue
                yield piece[: len(piece) - len(piece.lstrip())] or (self.gap if touching else "")
                yield Segment(tidy(piece), encode(piece), len(pieces) > 1, piece.strip())
                yield piece[len(piece.rstrip()) :]
                touching = not piece[-1].isspace()

    def _assemble(
        self, plan: list[Segment | str], results: dict[str, list[Hypothesis]], n_best: int
    ) -> Translation:
        warnings: list[str] = []
        best = [Alternative("", 0.0)]
        for part in plan:
            if isinstance(part, str):
                best = [Alternative(so_far.text + part, so_far.score) for so_far in best]
                continue
            hypotheses = results[part.text]
            if not hypotheses:
                raise TransduceError("The model's scores are not numbers: its weights are damaged.")
            choices = [(self.text_of(found.ids), found.score) for found in hypotheses]
            warnings += self._warnings(part, hypotheses[0], choices[0][0])
            joined = [
                Alternative(so_far.text + (text or part.text), so_far.score + score)
                for so_far in best
                for text, score in choices
            ]
            best = sorted(joined, key=lambda alternative: -alternative.score)[:n_best]
        return Translation(best[0].text, best[0].score, tuple(dict.fromkeys(warnings)), tuple(best))

    def _align(
        self, text: str, plan: list[Segment | str], results: dict[str, list[Hypothesis]]
    ) -> Iterator[WordPair]:
        """The best translation's word pairs, as offsets into `text` and into what is returned."""
        read = written = 0
        for part in plan:
            if isinstance(part, str):
                written += len(part)
                continue
            ids = results[part.text][0].ids
            output = self.text_of(ids)
            read = text.index(part.original, read)
            found = alignment.align(
                self.engine, self.vocabulary, part.ids, ids, part.original, output
            )
            yield from (pair.moved(read, written) for pair in found.pairs)
            read, written = read + len(part.original), written + len(output or part.text)

    def text_of(self, ids: Sequence[int]) -> str:
        """One clean line, whatever bytes the model wrote."""
        return tidy(self.vocabulary.target.decode(ids))

    def _warnings(self, segment: Segment, best: Hypothesis, text: str) -> Iterator[str]:
        if segment.was_cut:
            yield f"split: a sentence of over {self.longest} tokens was translated in pieces"
        if self.vocabulary.source.unknown in segment.ids:
            yield "unknown: the model's vocabulary lacks some of these characters"
        if best.at_limit:
            yield "length: the translation was stopped at the length limit"
        if not text:
            yield "untranslated: the model wrote nothing, so the source was kept"
