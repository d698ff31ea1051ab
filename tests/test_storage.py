import os

import pytest

from transduce import TransduceError, storage


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), storage.new_file(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_that_fails_is_absent(tmp_path):
    with (
        pytest.raises(TransduceError, match=r"Cannot write .*model: No space"),
        storage.new_folder(tmp_path / "model") as temporary,
    ):
        (temporary / "half").touch()
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_written_through_a_link_and_stays_private(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    storage.write_file(link, b"new")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        storage.write_file(pipe, b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


def test_what_is_in_the_way_is_refused_before_any_work(tmp_path):
    (tmp_path / "precious").touch()
    with pytest.raises(TransduceError, match="it is a folder"):
        storage.new_file(tmp_path).__enter__()
    with pytest.raises(TransduceError, match="already exists"):
        storage.new_folder(tmp_path).__enter__()
