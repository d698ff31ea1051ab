"""Ways to compute a batch's loss and gradient, and the choice between them."""

import logging

from torch import nn

from transduce.backends.agreement import packing_agrees
from transduce.backends.packed import PackedBackend
from transduce.backends.plain import Loss, PlainBackend
from transduce.backends.protocol import Backend
from transduce.config import ModelConfig
from transduce.engines import has_core, why_no_core
from transduce.errors import TransduceError
from transduce.model.transformer import Transformer

__all__ = ["Backend", "core_obstacle", "fall_back", "open_backend"]

log = logging.getLogger("transduce")

FASTEST = {"cpu": "native", "cuda": "packed"}


def open_backend(
    name: str, model: nn.Module, loss: Loss, precision: str, threads: int, compiled: bool
) -> Backend:
    """`auto` is `native` on a CPU and `packed` on CUDA, unless those cannot train this model.

    `compiled` says whether the run is long enough to repay compiling.
    """
    plain = PlainBackend(model, loss, precision)
    wanted = FASTEST.get(plain.device.type) if name == "auto" else name
    if wanted not in ("native", "packed") or not isinstance(model, Transformer):
        return plain
    config = model.config
    if wanted == "packed":
        # Without the C++ to compare with, an edit has no fingerprint.
        if (has_core() and not config.edit_fingerprint) or packing_agrees(config, loss):
            return PackedBackend(model, loss, precision, compiled)
        return fall_back(name, plain, "the model's edit may give another result on packed rows")
    if obstacle := _native_obstacle(config, plain.device.type, precision):
        return fall_back(name, plain, obstacle)
    from transduce.backends.native import NativeBackend

    return NativeBackend(model, precision, threads)


def fall_back(name: str, plain: PlainBackend, reason: str) -> Backend:
    """A backend that was asked for by name is not replaced."""
    if name != "auto":
        raise TransduceError(f"backend={name} cannot be used: {reason}. Use backend=plain.")
    log.info(f"Training on the plain backend: {reason}.")
    return plain


def core_obstacle(device: str, precision: str) -> str | None:
    """Why the C++ cannot train any model here, if it cannot."""
    if not has_core():
        return f"this install was built {why_no_core()}"
    if device != "cpu" or precision not in ("float32", "int16"):
        return "the C++ trains only on a CPU, in float32 or int16"
    return None


def _native_obstacle(config: ModelConfig, device: str, precision: str) -> str | None:
    if config.edit_fingerprint:
        return "the model or its loss has been edited, and the C++ does not follow the edit"
    if obstacle := core_obstacle(device, precision):
        return obstacle
    from transduce.backends.native import unsupported

    return unsupported(config)
