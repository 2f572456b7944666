"""Joins each Lua script with the includes that it names in an `--@include` line."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crawlfleet.utils.redis_client import Script

_INCLUDE = "--@include "


class Line(NamedTuple):
    """One line of a joined script, and where it is under `lua/`."""

    file: str
    number: int
    text: str


@cache
def load(name: str, *, when_full: bool = True) -> Script:
    """Redis runs a script whole or not at all; `when_full` says which, once it is out of memory."""
    shebang = "#!lua flags=allow-oom" if when_full else "#!lua"
    return Script("\n".join([shebang, *(line.text for line in joined_lines(name))]))


def joined_lines(name: str) -> list[Line]:
    """include/keys.lua and then the script, with each include in the place of its first mention."""
    lines: list[Line] = []
    included: set[str] = set()

    def add(file: str) -> None:
        if file in included:
            return
        included.add(file)
        for line in _read(file):
            if line.text.startswith(_INCLUDE):
                for part in line.text.removeprefix(_INCLUDE).split():
                    add(f"include/{part}.lua")
            else:
                lines.append(line)

    add("include/keys.lua")
    add(f"{name}.lua")
    return lines


def with_real_lines(name: str, message: str) -> str:
    """A script's error, with a file and line in place of each line number that Redis gives."""
    lines = joined_lines(name)

    def real(place: re.Match[str]) -> str:
        # Redis counts from 1, and its first line is the shebang.
        index = int(place[1]) - 2
        return f"{lines[index].file}:{lines[index].number}" if 0 <= index < len(lines) else place[0]

    return re.sub(r"@?user_script:(\d+)", real, message)


@cache
def _read(file: str) -> list[Line]:
    lines = _sources()[file].splitlines()
    return [Line(file, number, text) for number, text in enumerate(lines, 1)]


@cache
def _sources() -> dict[str, str]:
    """All are read at once, since a service must go on when it can later open no file."""
    folder = Path(__file__).with_name("lua")
    return {p.relative_to(folder).as_posix(): p.read_text("utf-8") for p in folder.rglob("*.lua")}
