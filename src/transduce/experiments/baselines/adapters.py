"""A baseline as a task and as an engine, so that it gets the Transformer's trainer and search."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from transduce.backends import Backend, core_obstacle
from transduce.config import ModelConfig, Recipe
from transduce.engines.torch import TorchEngine
from transduce.engines.torch_decoding import TorchDecoding, pad
from transduce.experiments.baselines.models import Baseline, Tensors, match_parameter_count
from transduce.experiments.harness.context import Experiment, ExperimentTask
from transduce.search.protocol import Engine, Ids, Integers
from transduce.training.device import Hardware


class BaselineTask(ExperimentTask):
    def __init__(self, experiment: Experiment, kind: type[Baseline]) -> None:
        super().__init__(experiment)
        self.kind = kind

    def edit_fingerprint(self, config: ModelConfig) -> tuple[float, ...]:
        return (0.0,)  # counts as an edited model, which only PyTorch runs

    def build_model(self, config: ModelConfig) -> Baseline:
        return match_parameter_count(self.kind, config)

    def backend(
        self, model: nn.Module, recipe: Recipe, hardware: Hardware, compiled: bool
    ) -> Backend:
        # PyTorch gets one thread beside the core, and with more an LSTM would be left behind.
        wanted = recipe.backend in ("auto", "native") and hardware.threads == 1
        if not wanted or core_obstacle(hardware.device.type, hardware.precision):
            return super().backend(model, recipe, hardware, compiled)
        from transduce.experiments.baselines.backend import BaselineBackend

        return BaselineBackend(model, hardware.precision)

    def engine(self, model: Any, threads: int) -> Engine:
        return BaselineEngine([model])


class BaselineDecoding(TorchDecoding):
    """A handle is a row of the memory and of the state."""

    def start(self) -> None:
        [self.model] = self.models
        self.memory: Tensors = ()
        self.state: Tensors = ()

    def admit(self, sources: Sequence[Ids]) -> int:
        lengths = self.indices([len(source) for source in sources])
        self.memory = self.model.encode(pad(sources, self.device), lengths)
        self.state = self.model.start(len(sources))
        return 0

    def logits(self, parents: Integers, tokens: Integers) -> list[Tensor]:
        rows = self.indices(parents)
        self.memory, state = (tuple(x[rows] for x in each) for each in (self.memory, self.state))
        x, self.state = self.model.decode(self.indices(tokens)[:, None], self.memory, state)
        return [self.model.logits(x[:, 0])]


class BaselineEngine(TorchEngine):
    refill = 1.0  # a batch ends before the next begins
    decoding = BaselineDecoding
