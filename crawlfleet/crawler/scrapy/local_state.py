"""Finds what a project keeps in memory, which Scrapy would have in one process for one crawl."""

import io
import sys
from collections.abc import Iterable, Iterator, Sized
from os import PathLike
from typing import Self

# The state of these packages' classes is theirs to keep right.
_LIBRARIES = ("builtins", "scrapy", "crawlfleet", "scrapy_redis", "spidermon")
_COLLECTIONS = ("builtins", "collections")
_SCALARS = (str, bytes, int, float, type(None))


class LocalState:
    """Remembers the value or size of each attribute of some objects, each given with a name."""

    def __init__(self, holders: Iterable[tuple[str, object]]) -> None:
        self._holders = list(holders)
        self._at_start = dict(self._marks())

    @classmethod
    def of_objects(cls, objects: Iterable[object]) -> Self:
        """The attributes of a spider and its pipelines, those of their classes included."""
        return cls(
            (type(owner).__name__, holder)
            for owner in objects
            if (kinds := _users_classes(type(owner)))
            for holder in (*kinds, owner)
        )

    @classmethod
    def of_classes(cls, classes: Iterable[object]) -> Self:
        """What outlives a spider: the attributes of classes, and the globals of their modules."""
        kinds = [kind for own in classes if isinstance(own, type) for kind in _users_classes(own)]
        modules = {kind.__module__: sys.modules.get(kind.__module__) for kind in kinds}
        return cls([*((kind.__name__, kind) for kind in kinds), *modules.items()])

    def changed(self) -> list[str]:
        """The attributes that have changed since, or are files open for writing."""
        return sorted(
            name
            for name, mark in dict(self._marks()).items()
            if mark is io.IOBase or mark != self._at_start.get(name, ...)
        )

    def _marks(self) -> Iterator[tuple[str, object]]:
        for owner, holder in self._holders:
            for attribute, value in list(getattr(holder, "__dict__", {}).items()):
                name = f"{owner}.{attribute}"
                if attribute.startswith("__"):
                    continue
                if isinstance(value, _SCALARS):
                    yield name, repr(value)
                elif type(value).__module__ in _COLLECTIONS and isinstance(value, Sized):
                    yield name, len(value)
                elif isinstance(value, io.IOBase) and _is_overwritten(value):
                    yield name, io.IOBase


def _users_classes(kind: type) -> list[type]:
    """The class and its bases, the most general first, without those of libraries."""
    bases = reversed(kind.__mro__)
    return [base for base in bases if base.__module__.partition(".")[0] not in _LIBRARIES]


def _is_overwritten(file: io.IOBase) -> bool:
    named = isinstance(name := getattr(file, "name", None), str | PathLike) and str(name)[0] != "<"
    return named and "w" in str(getattr(file, "mode", ""))
