"""The public `train`. It checks what it can before paying for PyTorch's import."""

import time
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from transduce.config import Settings
from transduce.config.changes import SECTION_OF, apply, flatten, read_toml
from transduce.errors import TransduceError, require_torch

Name = str | PathLike[str]


def train(
    treebanks: Name | Sequence[Name],
    out: Name,
    *,
    valid: Name | Sequence[Name] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    config: Name | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    encoding: str | None = None,
) -> Path:
    """Train a parser, or resume the run in `out`, and return that folder.

    The arguments are those of `transduce parser train`; `settings` is its `--set`.
    """
    started = time.monotonic()
    if not isinstance(settings, Mapping | None):
        raise TransduceError(f"settings must be a mapping, not {settings!r:.60}.")
    given = {"minutes": minutes, "steps": steps, "seed": seed}
    layers = [read_toml(Path(config)) if config else {}, flatten(settings or {})]
    changes: dict[str, Any] = {}
    for layer in (*layers, {name: value for name, value in given.items() if value is not None}):
        if "minutes" in layer or "steps" in layer:  # the last budget replaces any other
            changes |= {"minutes": None, "steps": None}
        changes |= layer
    apply(Settings(), {k: v for k, v in changes.items() if SECTION_OF[k] != "model"})
    if not (paths := _paths(treebanks)):
        raise TransduceError("Give a treebank: a file of bracketed trees, or a folder of them.")
    valid_paths = _paths(valid or [])
    require_torch("Training")
    from transduce.parsing.training.run import run

    run(paths, valid_paths, Path(out), encoding, changes, started)
    return Path(out)


def _paths(names: Name | Sequence[Name]) -> list[Path]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, str | PathLike):
            raise TransduceError(f"A treebank is given by its file's name, not as {name!r:.60}.")
    return [Path(name) for name in listed]
