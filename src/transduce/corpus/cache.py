"""Folders of prepared data, which are made once and which later runs reuse.

An entry is named by a digest of all that went into it, appears by a rename, and never changes. So
reading takes no lock, and a process that has opened an entry's files outlives their removal.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import time
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import filelock
import sentencepiece

from transduce.errors import TransduceError
from transduce.storage import UNFINISHED, cache_folder

MANIFEST = "manifest.json"
MAX_BYTES = 10 * 2**30
DAY = 24 * 60 * 60
MAX_IDLE_DAYS = 30

Facts = dict[str, Any]  # what a builder has to say beside its files, as JSON
T = TypeVar("T")

log = logging.getLogger("transduce")


def cached(key: object, build: Callable[[Path], Facts], read: Callable[[Path, Facts], T]) -> T:
    """What `read` makes of the folder that `build` fills, once for each `key` (any JSON).

    `read` must open all that it will need. Of several processes that ask at once, one builds.
    """
    name = hashlib.sha256(json.dumps([_code(), key]).encode()).hexdigest()[:32]
    try:
        entry = _corpora_folder() / name
        with suppress(OSError):
            return read(entry, _verified(entry))
        with _lock(entry):
            with suppress(OSError):
                return read(entry, _verified(entry))
            _prune(entry)
            return _add(entry, build, read)
    except OSError as error:
        _warn_once(
            f"Cannot write to the cache ({error.strerror or error}), so the corpus will be "
            "prepared again by the next run. Set TRANSDUCE_CACHE to a folder with room."
        )
    try:
        with tempfile.TemporaryDirectory(prefix="transduce-", ignore_cleanup_errors=True) as spare:
            return read(Path(spare), build(Path(spare)))
    except OSError as error:
        raise TransduceError(
            f"Cannot prepare the corpus in the cache or the temporary folder: "
            f"{error.strerror or error}. Set TRANSDUCE_CACHE to a folder with room."
        ) from error


def _corpora_folder() -> Path:
    try:
        return cache_folder() / "corpora"
    except RuntimeError as error:
        raise OSError("this user has no home folder") from error


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


@cache
def _code() -> list[str]:
    """Another way of reading, cleaning or encoding must not find this one's entries."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for pattern in ("corpus/*.py", "formats/*.py", "text/*.py", "vocabulary.py"):
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return [digest.hexdigest(), sentencepiece.__version__, unicodedata.unidata_version]


def _verified(entry: Path) -> Facts:
    """Raises OSError if the entry is absent or is not as it was written."""
    content = (entry / MANIFEST).read_bytes()
    with suppress(ValueError, KeyError, TypeError):
        facts: Facts = json.loads(content)["facts"]
        if content == _manifest(entry, facts):
            with suppress(OSError):  # a cache that cannot be written can still be read
                os.utime(entry)
            return facts
    raise OSError(f"{entry} is damaged")


def _manifest(folder: Path, facts: Facts) -> bytes:
    checksums = {MANIFEST: zlib.crc32(json.dumps(facts).encode())}
    for path in sorted(set(folder.iterdir()) - {folder / MANIFEST}):
        checksums[path.name] = 0
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                checksums[path.name] = zlib.crc32(chunk, checksums[path.name])
    return json.dumps({"facts": facts, "crc32": checksums}).encode()


@contextmanager
def _lock(entry: Path) -> Iterator[None]:
    """A lock's file cannot be removed safely, so entries share a fixed set of them."""
    path = entry.parent / "locks" / entry.name[:2]
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=5)
    except filelock.Timeout:
        log.info("Waiting for another process that is preparing a corpus.")
        lock.acquire()
    except NotImplementedError as error:
        raise OSError("its file system has no locks") from error
    try:
        yield
    finally:
        lock.release()


def _add(entry: Path, build: Callable[[Path], Facts], read: Callable[[Path, Facts], T]) -> T:
    # Nothing is synced: what a power cut tears fails its checksum, and is made again.
    folder = Path(tempfile.mkdtemp(UNFINISHED, f"{entry.name}.", entry.parent))
    try:
        facts = build(folder)
        (folder / MANIFEST).write_bytes(_manifest(folder, facts))
        folder.rename(entry)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return read(entry, facts)


def _prune(entry: Path) -> None:
    """Remove what is left of `entry`, what is long unused, and the oldest of what is too much.

    What was used in the last day stays, since a run may be between two of its entries.
    """
    found = []
    for other in entry.parent.glob("[0-9a-f]" * len(entry.name) + "*"):
        with suppress(OSError):  # another process is pruning too
            size = sum(file.stat().st_size for file in other.iterdir())
            found.append(((time.time() - other.stat().st_mtime) / DAY, size, other))
    total = 0
    for idle, size, other in sorted(found):
        unwanted = total + size > MAX_BYTES or other.suffix == UNFINISHED
        if other.name.startswith(entry.name) or idle > (1 if unwanted else MAX_IDLE_DAYS):
            shutil.rmtree(other, ignore_errors=True)
        else:
            total += size
