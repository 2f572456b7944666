"""Finds what a spider and its pipelines keep in memory, which other processes do not see."""

import io
from collections.abc import Iterator, Sized
from os import PathLike

from scrapy.crawler import Crawler

from crawlfleet.crawler.scrapy import hooks

# The state of these packages' pipelines is theirs to keep right.
_LIBRARIES = ("scrapy", "crawlfleet", "scrapy_redis", "spidermon")
_COLLECTIONS = ("builtins", "collections")
_SCALARS = (str, bytes, int, float, type(None))


class LocalState:
    """Remembers each attribute's value or size. Build it once the spider is open."""

    def __init__(self, crawler: Crawler) -> None:
        self._owners = [crawler.spider, *hooks.pipelines(crawler.engine)]
        self._at_start = dict(self._marks())

    def changed(self) -> list[str]:
        """The attributes that have changed since, or are files open for writing."""
        return sorted(
            name
            for name, mark in dict(self._marks()).items()
            if mark is io.IOBase or mark != self._at_start.get(name, ...)
        )

    def _marks(self) -> Iterator[tuple[str, object]]:
        for owner in self._owners:
            kinds = [kind for kind in reversed(type(owner).__mro__) if _is_users(kind)]
            for holder in [*kinds, owner] if kinds else []:
                for attribute, value in getattr(holder, "__dict__", {}).items():
                    name = f"{type(owner).__name__}.{attribute}"
                    if isinstance(value, _SCALARS):
                        yield name, repr(value)
                    elif isinstance(value, Sized) and type(value).__module__ in _COLLECTIONS:
                        yield name, len(value)
                    elif isinstance(value, io.IOBase) and _is_overwritten(value):
                        yield name, io.IOBase


def _is_users(kind: type) -> bool:
    return kind is not object and kind.__module__.partition(".")[0] not in _LIBRARIES


def _is_overwritten(file: io.IOBase) -> bool:
    named = isinstance(name := getattr(file, "name", None), str | PathLike) and str(name)[0] != "<"
    return named and "w" in str(getattr(file, "mode", ""))
