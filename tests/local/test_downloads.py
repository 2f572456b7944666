import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlfleet.local.downloads import cached, on_path
from crawlfleet.utils.errors import CrawlfleetError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_callers_at_the_same_time_share_one_announced_download(capsys):
    filled = []

    def fill(folder):
        time.sleep(0.1)
        filled.append(folder)

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached("tool", "a tool", "install it", fill), range(4)))
    assert filled == list(folders)
    assert capsys.readouterr().err.count(f"Downloading a tool into {filled[0]}") == 1


def test_an_interrupted_download_starts_afresh():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool", "a tool", "install it", interrupted)
    folder = cached("tool", "a tool", "install it", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]


def test_a_failed_download_gives_the_cause_and_the_remedy():
    def fill(folder):
        raise OSError("disk full")

    with pytest.raises(CrawlfleetError, match=r"a tool: disk full\. Try again, or install it"):
        cached("tool", "a tool", "install it", fill)


@pytest.mark.parametrize(
    ("banner", "minimum", "usable"),
    [
        ("Redis server v=7.0.15 sha=00000000:0", 7, True),
        ("Redis server v=6.2.14 sha=00000000:0", 7, False),
        ("Valkey server v=8.1.1 sha=00000000:0", 7, True),
        ('openjdk version "21" 2023-09-19', 17, True),
        ('java version "1.8.0_402"', 17, False),
        ("Unable to locate a Java Runtime.", 17, False),
        ("Apache Maven 3.8.7", 3, True),
    ],
)
def test_a_program_on_path_counts_only_if_new_enough(
    tmp_path, monkeypatch, banner, minimum, usable
):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert on_path("program", "--version", minimum) == (program if usable else None)
