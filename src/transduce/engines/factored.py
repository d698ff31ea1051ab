"""Either engine, for a model whose every input is the sum of several rows of one table.

An engine looks up one row a token. So it is given two blank tables, and just before each call the
sums are written to their first rows, whose numbers are then the tokens.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from transduce.config import ModelConfig
from transduce.cpus import usable_cpus
from transduce.engines import DEFAULT_THREADS, EngineName, Precision, open_engine
from transduce.folder import Tensors
from transduce.search.protocol import Candidates, Floats, Integers, Rules

if TYPE_CHECKING:
    from transduce.engines.native import NativeEngine

SOURCE_ROWS = 2048  # encoded at once
TABLES = "source_embedding", "embedding"

Write = Callable[[str, Floats], None]  # the first rows of one of TABLES


class FactoredEngine:
    """Factors are rows of `source_embedding`, then of `fixed`. `embedding` is only the output.

    A step takes at most as many hypotheses as the model has outputs.
    """

    def __init__(
        self,
        config: ModelConfig,
        weights: Tensors,
        fixed: Floats,
        engine: EngineName = "auto",
        precision: Precision = "auto",
        threads: int | None = None,
    ) -> None:
        weights = dict(weights)
        self.table = np.vstack([weights["source_embedding"], fixed])
        weights["output"] = weights["embedding"]
        weights["embedding"] = np.zeros_like(weights["output"])
        weights["source_embedding"] = np.zeros((SOURCE_ROWS, config.d_model), np.float32)
        config = replace(config, source_vocabulary_size=SOURCE_ROWS, tied_output=False)
        self.inner = inner = open_engine([(config, weights)], engine, precision, threads)
        self.refill, self.exact = inner.refill, inner.exact
        self.length_limit = config.length_limit
        self.lock = Lock()  # held from writing a table until it has been read
        if hasattr(inner, "core"):
            self.write = _native_tables(cast("NativeEngine", inner), config, weights, threads)
        else:
            self.write = _torch_tables(cast(Any, inner).models[0])

    def begin(self) -> "FactoredDecoding":
        return FactoredDecoding(self)


class FactoredDecoding:
    """The protocol's `Decoding`, with a last axis of factors on sources and tokens."""

    def __init__(self, engine: FactoredEngine) -> None:
        self.engine, self.inner = engine, engine.inner.begin()

    def encode(self, sources: Sequence[Integers]) -> Integers:
        engine, handles = self.engine, []
        count = SOURCE_ROWS // max(map(len, sources))
        for first in range(0, len(sources), count):
            part = sources[first : first + count]
            ends = np.cumsum([len(source) for source in part]).tolist()
            ids = [list(range(end - len(s), end)) for s, end in zip(part, ends, strict=True)]
            with engine.lock:
                engine.write("source_embedding", engine.table[np.vstack(part)].sum(axis=1))
                handles.append(self.inner.encode(ids))
        return np.concatenate(handles)

    def step(self, parents: Integers, tokens: Integers, k: int, rules: Rules) -> Candidates:
        with self.engine.lock:
            self.engine.write("embedding", self.engine.table[tokens].sum(axis=1))
            return self.inner.step(parents, np.arange(len(tokens), dtype=np.int32), k, rules)


def _native_tables(
    engine: "NativeEngine", config: ModelConfig, weights: Tensors, threads: int | None
) -> Write:
    """The core does not give its matrices back, so it is made again from ones that are kept."""
    from transduce import _core
    from transduce.engines.native import choose_kernels
    from transduce.engines.packing import _Packer

    tables: dict[str, _core.Matrix] = {}

    class Keeping(_Packer):
        def table(self, name: str) -> _core.Matrix:
            return tables.setdefault(name, super().table(name))

    model = Keeping(config, weights, not engine.exact).model()
    threads = threads or min(usable_cpus(), DEFAULT_THREADS)
    engine.core = _core.Engine([model], choose_kernels(), threads)
    return lambda name, rows: tables[name].fill(0, rows)


def _torch_tables(model: Any) -> Write:
    def write(name: str, rows: Floats) -> None:
        table = getattr(model, name).detach()
        table[: len(rows)] = table.new_tensor(rows)

    return write
