"""The device that a run trains on, and roughly how fast it is."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import torch

from transduce.config import Recipe
from transduce.cpus import usable_cpus
from transduce.engines import has_core
from transduce.engines.pytorch import choose_device
from transduce.model.products import own_kernels


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of matrix products; weights and gradients are always float32
    threads: int

    @classmethod
    def of(cls, recipe: Recipe) -> "Hardware":
        device = choose_device(recipe.device)
        low = recipe.precision == "bfloat16" or (recipe.precision == "auto" and _has_bf16(device))
        threads = recipe.threads or min(usable_cpus(), torch.get_num_threads())
        return cls(device, torch.bfloat16 if low else torch.float32, threads)

    @property
    def flops(self) -> float:
        """Useful operations a second in training, by class of hardware.

        A table and not a measurement, so that one command always plans one run. It only has to
        be right within a factor of two: the schedule follows the real clock.
        """
        low = self.dtype == torch.bfloat16
        if self.device.type == "cuda":
            return 1e13 if low else 3e12
        if self.device.type == "mps":
            return 6e11
        wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
        return (1e11 if low else 6e10 if wide else 3e10) * self.threads**0.8

    @contextmanager
    def in_use(self, transformer: bool = True) -> Iterator[None]:
        """Another kind of model than the Transformer keeps PyTorch's kernels and threads."""
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # tiny gradients are otherwise many times slower
        _keep_freed_memory(2**31 - 1)
        try:
            kernels = self._kernels() if transformer else nullcontext()
            with torch.random.fork_rng(devices=[]), kernels:
                yield
        finally:
            _keep_freed_memory(2**26)  # the most that glibc comes to by itself
            torch.set_flush_denormal(False)
            torch.set_num_threads(before)

    def _kernels(self) -> AbstractContextManager[None]:
        if not (self.device.type == "cpu" and self.dtype == torch.float32 and has_core()):
            return nullcontext()
        from transduce.engines.native import choose_kernels

        return own_kernels(choose_kernels(), self.threads)

    def __str__(self) -> str:
        threads = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        where = threads if self.device.type == "cpu" else self.device.type
        return f"{where}, {str(self.dtype).removeprefix('torch.')}"


def _keep_freed_memory(size: int) -> None:
    """Left alone, glibc hands a step's tensors back to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, size)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and not has_core() and torch.cpu._is_avx512_bf16_supported()
