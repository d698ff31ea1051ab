import errno
import logging
import os
import subprocess
import sys
import time

import pytest

from transduce import TransduceError
from transduce.corpus import cache
from transduce.corpus.cache import DAY, MANIFEST, cached


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_CACHE", str(tmp_path / "cache"))
    cache._warn_once.cache_clear()
    return tmp_path / "cache" / "corpora"


class Asker:
    """Asks for an entry that holds its key, and counts how often that had to be built."""

    def __init__(self):
        self.builds, self.folder = 0, None

    def __call__(self, key="dog"):
        def build(folder):
            self.builds += 1
            (folder / "content").write_text(key)
            return {"length": len(key)}

        assert cached(key, build, self.read) == (key, {"length": len(key)})
        return self.folder

    def read(self, folder, facts):
        self.folder = folder
        return (folder / "content").read_text(), facts


@pytest.fixture
def ask():
    return Asker()


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def test_an_entry_is_built_once_for_each_key(ask):
    assert ask("dog") == ask("dog") != ask("cat")
    assert ask.builds == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "content").write_text("dig"),
        lambda entry: (entry / "content").write_text(""),
        lambda entry: (entry / "content").unlink(),
        lambda entry: (entry / MANIFEST).unlink(),
        lambda entry: (entry / MANIFEST).write_bytes(b"\xff\0"),
        lambda entry: (entry / MANIFEST).write_text("[]"),
        lambda entry: (entry / MANIFEST).write_text(
            (entry / MANIFEST).read_text().replace('"length": 3', '"length": 4')
        ),
    ],
)
def test_a_damaged_entry_is_built_again(ask, damage):
    damage(entry := ask())
    assert ask() == ask() == entry
    assert ask.builds == 2


def test_a_build_that_fails_leaves_nothing(corpora):
    def build(folder):
        (folder / "content").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("dog", build, lambda *_: None)
    assert [path.name for path in corpora.iterdir()] == ["locks"]


def test_of_processes_that_ask_at_once_one_builds(tmp_path):
    program = """if True:
        import sys, time
        from transduce.corpus.cache import cached

        def build(folder):
            print("built")
            time.sleep(0.3)
            (folder / "content").write_text("whole")
            return {}

        print(flush=True)
        sys.stdin.read()
        print(cached("key", build, lambda folder, _: (folder / "content").read_text()))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    said = []
    for process in processes:
        with process:
            said += process.stdout.read().split()
    assert sorted(said) == ["built", "whole", "whole", "whole"]


def test_a_cache_that_cannot_be_written_is_done_without(ask, corpora, caplog):
    corpora.parent.write_text("a file, where a folder should be")
    with caplog.at_level(logging.WARNING):
        assert not ask().exists()
        assert not ask().exists()
    assert caplog.text.count("Set TRANSDUCE_CACHE") == 1


def test_a_full_cache_is_done_without_until_the_temporary_folder_is_full_too(ask, corpora):
    def build(folder, full=corpora):
        (folder / "content").write_text("dog")
        if folder.is_relative_to(full):
            raise OSError(errno.ENOSPC, "No space left on device")
        return {}

    assert cached("dog", build, ask.read) == ("dog", {})
    assert [path.name for path in corpora.iterdir()] == ["locks"]
    with pytest.raises(TransduceError, match="No space left on device"):
        cached("dog", lambda folder: build(folder, folder), ask.read)


def test_what_is_long_unused_or_was_left_unfinished_goes(ask, corpora):
    unused, used, recent = ask("a"), ask("b"), ask("c")
    killed, running = (corpora / f"{digit * 32}.x.unfinished" for digit in "01")
    killed.mkdir(), running.mkdir()
    for entry, days in ((unused, 31), (used, 31), (recent, 29), (killed, 2)):
        age(entry, days)
    ask("b")
    new = ask("d")
    assert set(corpora.iterdir()) == {used, recent, running, new, corpora / "locks"}


def test_over_the_limit_the_least_recently_used_go_but_none_of_today(ask, monkeypatch):
    entries = [ask(letter * 1000) for letter in "abcde"]
    for entry, days in zip(entries, (0, 0.5, 2, 3, 4), strict=True):
        age(entry, days)
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    ask("f")
    assert [entry.exists() for entry in entries] == [True, True, True, False, False]
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    ask("g")
    assert [entry.exists() for entry in entries] == [True, True, False, False, False]
