"""Gathers each partition's records into a file, which is stored once it is large or old enough."""

import logging
import time
from collections import deque
from functools import partial

from crawlfleet.storage.destination import Destination
from crawlfleet.storage.drafts import Draft
from crawlfleet.streams.consumer import Incoming
from crawlfleet.streams.threads import in_thread
from crawlfleet.utils.errors import CrawlfleetError

logger = logging.getLogger(__name__)


class Rotation:
    """A `Writer`. A file holds one partition, so a rebalance concerns only those that move."""

    def __init__(
        self, destination: Destination, kind: type[Draft], max_bytes: int, max_seconds: float
    ) -> None:
        self._destination = destination
        self._kind = kind
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._open: dict[int, Draft] = {}
        self._due: deque[Draft] = deque()

    async def take(self, records: list[Incoming], partitions: frozenset[int] | None) -> None:
        await in_thread(partial(self._take, records, partitions))

    async def store_next(self, *, ending: bool) -> list[Incoming] | None:
        return await in_thread(partial(self._store_next, ending))

    def _take(self, records: list[Incoming], partitions: frozenset[int] | None) -> None:
        for partition in list(self._open):
            if partitions is None:
                self._end(partition, commits=False)
            elif partition not in partitions:
                # None of it was committed, so the next owner reads it all again.
                self._open.pop(partition).file.close()
        try:
            for record in records:
                self._add(record)
        except OSError as error:
            raise _no_room(error) from None

    def _store_next(self, ending: bool) -> list[Incoming] | None:
        for partition, draft in list(self._open.items()):
            if ending or time.monotonic() - draft.began >= self._max_seconds:
                self._end(partition)
        if not self._due:
            return None
        draft = self._due[0]
        # It is empty if all its records were copies of other pages.
        if draft.count:
            self._destination.write(draft.name, draft.file)
            logger.info("Stored %s (records: %d)", draft.name, draft.count)
        self._due.popleft().file.close()
        return [draft.last] if draft.commits else []

    def _add(self, record: Incoming) -> None:
        partition = record.partition
        draft = self._open.get(partition)
        if draft and record._replace(value=b"") == draft.first:
            # The partition was lost and won back, and is being read again.
            self._open.pop(partition).file.close()
        elif draft and record.offset <= draft.last.offset:
            # The log itself has gone back, so the draft may be the only copy of its records.
            self._end(partition, commits=False)
        if partition not in self._open:
            self._open[partition] = self._kind(record)
        draft = self._open[partition]
        draft.add(record)
        if draft.file.tell() >= self._max_bytes:
            self._end(partition)

    def _end(self, partition: int, *, commits: bool = True) -> None:
        draft = self._open.pop(partition)
        draft.commits = commits
        try:
            draft.end()
        except OSError as error:
            raise _no_room(error) from None
        self._due.append(draft)


def _no_room(error: OSError) -> CrawlfleetError:
    """Not an OutputError, which would be retried: this draft is spoilt, and only Kafka has it."""
    return CrawlfleetError(
        f"cannot write a temporary file: {error.strerror}; point TMPDIR at a disk with room, "
        "or lower --rotate-size. Nothing is lost"
    )
