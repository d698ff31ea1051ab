"""Errors that a user can act on."""

from importlib.util import find_spec


class TransduceError(Exception):
    """A problem with the input, settings or files. The message names the cause and the remedy."""


def require_torch(purpose: str) -> None:
    """Fail with one line that says what to install, in place of an ImportError."""
    if find_spec("torch") is None:
        raise TransduceError(
            f"{purpose} needs PyTorch. Install transduce with its train extra: "
            "pip install '.[train]' in the source folder."
        )
