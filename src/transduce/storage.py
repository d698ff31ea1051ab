"""Writes that are whole or absent: to a temporary name, synced, then renamed."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from transduce.errors import TransduceError

UNFINISHED = ".unfinished"


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` if the block ends without an error."""
    with _temporary(path) as temporary:
        with temporary.open("wb") as file:
            yield file
        _sync(temporary)
        temporary.replace(path)


def write_file(path: Path, content: bytes) -> None:
    with new_file(path) as file:
        file.write(content)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Give a folder to fill, which becomes `path` if the block ends without an error."""
    require_unused(path)
    with _temporary(path) as temporary:
        temporary.mkdir()
        yield temporary
        for child in temporary.rglob("*"):
            _sync(child)
        _sync(temporary)
        if path.exists():
            path.rmdir()
        temporary.rename(path)


def require_unused(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise TransduceError(f"{path} already exists. Choose another name, or remove it first.")


def remove_unfinished(folder: Path) -> None:
    """Clear away what a killed process was writing in `folder`."""
    for path in folder.glob(f".*{UNFINISHED}"):
        _remove(path)


def cache_folder() -> Path:
    """Where downloads are kept: TRANSDUCE_CACHE, or the user's cache folder."""
    if chosen := os.environ.get("TRANSDUCE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "transduce"


@contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    parent = path.absolute().parent
    temporary = parent / f".{path.name}.{secrets.token_hex(4)}{UNFINISHED}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
        finally:
            _remove(temporary)
        _sync(parent)
    except OSError as error:
        raise TransduceError(f"Cannot write {path}: {error.strerror or error}.") from error


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder.
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
