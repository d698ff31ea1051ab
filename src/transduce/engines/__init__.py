"""Implementations of the engine protocol, and the choice between them."""

from collections.abc import Sequence
from typing import Literal

from transduce.config import ModelConfig
from transduce.cpus import usable_cpus
from transduce.errors import require_torch
from transduce.folder import Tensors
from transduce.search.protocol import Engine

EngineName = Literal["auto", "native", "torch"]
Precision = Literal["auto", "float32", "int8"]


def open_engine(
    members: Sequence[tuple[ModelConfig, Tensors]],
    engine: EngineName = "auto",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Engine:
    require_torch("Translating")
    import torch

    from transduce.engines.pytorch import TorchEngine, choose_device, load_model

    torch.set_num_threads(threads or usable_cpus())
    return TorchEngine([load_model(*member).to(choose_device()).eval() for member in members])
