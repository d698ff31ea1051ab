"""The public face of a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import overload

from transduce import folder
from transduce.engines import EngineName, Precision, open_engine
from transduce.errors import TransduceError
from transduce.interchange.hub import resolve_model
from transduce.search.beam import Options
from transduce.translation.inspection import Inspector
from transduce.translation.pipeline import Pipeline, Translation
from transduce.viewer.view import AttentionView

MAX_BATCH_SIZE = 4096
DEFAULT_ROWS = 256  # hypotheses in a step, unless the batch size is given
MARGIN = 1.5  # nats behind the best at which a hypothesis is dropped; see docs/engines.md


class Translator:
    """Translates text with a model folder, or an ensemble of them. Threads may share one."""

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        ensemble: Sequence[str | PathLike[str]] = (),
        engine: EngineName = "auto",
        precision: Precision = "auto",
        threads: int | None = None,
    ) -> None:
        others = [ensemble] if isinstance(ensemble, str | PathLike) else ensemble
        folders = [resolve_model(name) for name in (model, *others)]
        descriptions = [folder.read_description(path) for path in folders]
        folder.require_same_vocabulary(folders, descriptions)
        members = [
            (description.config, folder.StoredWeights(path, description.config))
            for path, description in zip(folders, descriptions, strict=True)
        ]
        strictest = min((config for config, _ in members), key=lambda config: config.length_limit)
        description = replace(descriptions[0], config=strictest)
        opened = open_engine(members, engine, precision, threads)
        self._pipeline = Pipeline(opened, description)
        self._inspector = Inspector(
            description,
            members[0],
            lambda: opened if opened.exact else open_engine(members, "native", "float32", threads),
        )

    @property
    def source_language(self) -> str | None:
        return self._pipeline.description.source_language

    @property
    def target_language(self) -> str | None:
        return self._pipeline.description.target_language

    @overload
    def translate(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        beam: int | None = None,
        alpha: float | None = None,
        raw: bool = False,
        exact: bool = False,
        batch_size: int | None = None,
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        beam: int | None = None,
        alpha: float | None = None,
        raw: bool = False,
        exact: bool = False,
        batch_size: int | None = None,
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int | None = None,
        alpha: float | None = None,
        raw: bool = False,
        exact: bool = False,
        batch_size: int | None = None,
    ) -> str | list[str]:
        """Translate a string to a string, or a list to a list. `beam` and `alpha` default to the
        model's own; `raw` gives each line to the model whole, and not sentence by sentence.
        """
        results = self.translate_in_detail(
            text, beam=beam, alpha=alpha, raw=raw, exact=exact, batch_size=batch_size
        )
        return results[0].text if isinstance(text, str) else [result.text for result in results]

    def translate_in_detail(
        self,
        texts: Iterable[str],
        *,
        n_best: int = 1,
        align: bool = False,
        beam: int | None = None,
        alpha: float | None = None,
        raw: bool = False,
        exact: bool = False,
        batch_size: int | None = None,
    ) -> list[Translation]:
        """As `translate`, with each text's score, warnings and `n_best` alternatives, and with
        its word alignment if `align` is set.
        """
        texts = [texts] if isinstance(texts, str) else list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise TransduceError(f"Item {index} is {text!r}, and only text can be translated.")
        defaults = self._pipeline.description.search
        search = replace(
            defaults,
            beam=max(defaults.beam, n_best) if beam is None else beam,
            alpha=defaults.alpha if alpha is None else alpha,
        )
        if not 1 <= n_best <= search.beam:
            raise TransduceError(f"n-best must be from 1 to the beam, {search.beam}, not {n_best}.")
        if batch_size is None:
            batch_size = max(1, DEFAULT_ROWS // search.beam)
        if not 1 <= batch_size <= MAX_BATCH_SIZE:
            raise TransduceError(
                f"batch size must be from 1 to {MAX_BATCH_SIZE}, not {batch_size}."
            )
        margin = None if exact or self._pipeline.engine.exact else MARGIN
        options = Options(search.beam, search.alpha, n_best, batch_size, margin)
        return self._pipeline.translate(texts, options, raw, align)

    def attention(self, text: str, target: str | None = None) -> AttentionView:
        """What the model attends to as it translates one sentence, or as it follows `target`."""
        return AttentionView(self._inspector.record(text, target))
