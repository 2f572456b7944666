"""Loads the Lua scripts, with the includes that each names in an `--@include` line."""

import re
from functools import cache
from importlib.resources import files

from crawlfleet.utils.redis_client import Script

_INCLUDES = re.compile(r"^--@include (.+)$", re.MULTILINE)


@cache
def load(name: str, *, when_full: bool = True) -> Script:
    """Redis runs a script whole or not at all; `when_full` says which, once it is out of memory."""
    shebang = "#!lua flags=allow-oom" if when_full else "#!lua"
    included: set[str] = set()
    return Script("\n".join([shebang, _expand("include/keys", included), _expand(name, included)]))


def _expand(name: str, included: set[str]) -> str:
    if name in included:
        return ""
    included.add(name)
    source = files(__package__).joinpath("lua", f"{name}.lua").read_text("utf-8")
    return _INCLUDES.sub(
        lambda line: "\n".join(_expand(f"include/{part}", included) for part in line[1].split()),
        source,
    )
