"""What the formats have in common that store a file for each page."""

import asyncio
from abc import ABC, abstractmethod
from functools import partial
from io import BytesIO
from typing import Generic, TypeVar

from crawlfleet.storage.destination import Destination
from crawlfleet.streams.consumer import Incoming
from crawlfleet.streams.threads import in_thread

T = TypeVar("T")

# A write is mostly a wait, for a disk to sync or for a server.
_THREADS = 8


class FilePerPage(ABC, Generic[T]):
    """A `Writer` that stores each batch at once. Storing a record again changes nothing."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._records: list[Incoming] = []

    async def take(self, records: list[Incoming], partitions: frozenset[int] | None) -> None:
        self._records += records

    async def store_next(self, *, ending: bool) -> list[Incoming] | None:
        if not self._records:
            return None
        groups = await in_thread(self._groups)
        writes = [in_thread(partial(self._store_all, group)) for group in groups]
        # All must have ended before a failed batch is tried again.
        for failure in await asyncio.gather(*writes, return_exceptions=True):
            if failure:
                raise failure
        stored, self._records = self._records, []
        return stored

    @abstractmethod
    def _read(self, value: bytes) -> tuple[str, T] | None:
        """What names the record's page, and what is to be stored; None to store nothing."""

    @abstractmethod
    def _store(self, entry: T) -> None: ...

    def _groups(self) -> list[list[T]]:
        """The records of one page share a group, and so keep their order."""
        groups: dict[int, list[T]] = {}
        for record in self._records:
            if found := self._read(record.value):
                groups.setdefault(hash(found[0]) % _THREADS, []).append(found[1])
        return list(groups.values())

    def _store_all(self, entries: list[T]) -> None:
        for entry in entries:
            self._store(entry)

    def _write(self, name: str, content: bytes) -> None:
        self._destination.write(name, BytesIO(content))
