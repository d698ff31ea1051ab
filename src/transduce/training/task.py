"""What a run is handed: all that differs between a translator, a parser and a baseline."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from torch import nn

from transduce.backends import Backend, agreement, open_backend
from transduce.config import ModelConfig, Recipe, Settings
from transduce.corpus.batching import EncodedPairs
from transduce.corpus.cleaning import CleaningRules
from transduce.model.transformer import Transformer
from transduce.model.variants import scale_layers, start_silent
from transduce.modelfolder import ModelSpec, ParserSpec
from transduce.training.checkpoints import TrainingState
from transduce.training.device import Hardware
from transduce.training.loss import smoothed_cross_entropy
from transduce.training.optimizers import Optimizer

BATCH_FACTOR, MAX_BATCH = 0.8, 32_768  # a batch is this times the root of the run's tokens

DataRecord = dict[str, dict[str, Any]]  # a `data_record` under "training" and "validation"


def data_record(
    corpora: Sequence[tuple[Sequence[Path], int]],
    inputs: object,
    pairs_digest: str,
    rules: CleaningRules,
) -> dict[str, Any]:
    """From each corpus's files and count of pairs. A resumed run must find the same `inputs` (the
    files' digests, and the options that they are read with) or, failing that, the same pairs.
    """
    return {
        "files": [str(path) for files, _ in corpora for path in files],
        "corpora": [
            {"name": " and ".join(path.name for path in files), "pairs": pairs}
            for files, pairs in corpora
        ],
        "inputs": inputs,
        "pairs": sum(pairs for _, pairs in corpora),
        "sha256": pairs_digest,
        "cleaning": rules.version,
    }


@dataclass(frozen=True)
class Budget:
    minutes: float | None
    steps: int | None
    flops: float  # a second, of all the processes
    steps_a_second: float = math.inf

    def tokens(self, flops_a_token: float, d_model: int) -> float:
        """What `minutes` buy. A run of so many tokens must also have time for its updates."""
        seconds = 60 * (self.minutes or 0)
        steps = seconds * self.steps_a_second
        # Narrow matrices leave more of the time to all that is not a matmul.
        flops = self.flops * float(np.interp(d_model, [0, 64, 128, 192], [0, 0.6, 0.77, 1]))
        return min(seconds * flops / flops_a_token, steps * min(BATCH_FACTOR**2 * steps, MAX_BATCH))


@dataclass(frozen=True)
class Validation:
    key: list[float]  # ranks validations: greater is better
    metrics: dict[str, float]
    sample: str


class Validator(Protocol):
    cost: float
    """About as many training tokens as take the time of one validation."""

    def __call__(self) -> Validation: ...


Spec = TypeVar("Spec", ModelSpec, ParserSpec)
Validates = TypeVar("Validates", bound=Validator)


class Task(ABC, Generic[Spec, Validates]):
    """`run` calls the abstract methods in their order here, on rank 0 alone."""

    noun = "model"
    pruned = False  # whether the model to start from has lost layers, and is of no use untrained
    loss = staticmethod(smoothed_cross_entropy)

    @abstractmethod
    def read_spec(self, folder: Path) -> Spec:
        """Of the checkpoint or the model that the run starts from."""

    @abstractmethod
    def load_data(
        self, folder: Path, rules: CleaningRules, start: Spec | None, resuming: bool
    ) -> DataRecord:
        """Read the files. `folder` may keep prepared data, and `start` is the model so far."""

    @abstractmethod
    def auto_settings(self, budget: Budget, start: Spec | None) -> Settings: ...

    @abstractmethod
    def describe(self, settings: Settings, start: Spec | None, resuming: bool) -> Spec:
        """The model to train, with its vocabulary: `start`'s, or one learnt from the data."""

    @abstractmethod
    def encode(
        self, spec: Spec, longest: int, threads: int, weights: list[float] | None
    ) -> EncodedPairs:
        """The training pairs that have at most `longest` tokens a side."""

    @abstractmethod
    def validator(
        self, model: nn.Module, backend: Backend, spec: Spec, recipe: Recipe, threads: int
    ) -> Validates: ...

    def search_settings(self, pairs: EncodedPairs, start: Spec | None) -> dict[str, Any]:
        """The defaults of a new run that follow from its training pairs."""
        return {}

    def edit_fingerprint(self, config: ModelConfig) -> tuple[float, ...]:
        return agreement.edit_fingerprint(config, self.loss)

    def build_model(self, config: ModelConfig) -> nn.Module:
        """On every rank, so it may not look at the data."""
        return Transformer(config)

    def initialise(self, model: nn.Module, config: ModelConfig, recipe: Recipe) -> None:
        """Change the first weights of a model that is trained from scratch."""
        scale_layers(model, recipe.init_gain)
        if recipe.silent_start and config.residual:  # or nothing would get through
            start_silent(model)

    def backend(
        self, model: nn.Module, recipe: Recipe, hardware: Hardware, compiled: bool
    ) -> Backend:
        precision, threads = hardware.precision, hardware.threads
        return open_backend(recipe.backend, model, self.loss, precision, threads, compiled)

    def optimizer(
        self, model: nn.Module, backend: Backend, recipe: Recipe, peak: float, hardware: Hardware
    ) -> Optimizer:
        return Optimizer(model, recipe, peak, hardware.dtype, backend.kernels)

    def is_done(self, validator: Validates) -> bool:
        """Whether there is nothing left to learn. It is asked every `log_every` steps."""
        return False

    def record_data(self, run: Path, start: Path | None) -> None:
        """Leave in the run's folder what scoring needs to know of the training data."""

    def after_backward(self, model: nn.Module) -> None:
        """Change the gradient before an update, on every rank."""

    def review(self, validator: Validates, state: TrainingState) -> None:
        """Say what the user should know of the finished model."""


AnyTask = Task[Any, Any]
