"""One file per page, named by its URL's SHA-1. docs/storage.md fixes the layout."""

import asyncio
import hashlib
from functools import partial
from io import BytesIO

from crawlfleet.storage.destination import Destination
from crawlfleet.storage.entries import Entry, StoredPage, read_entry, read_object, read_time
from crawlfleet.streams.consumer import Incoming
from crawlfleet.streams.threads import in_thread

# A write is mostly a wait, for a disk to sync or for a server.
_THREADS = 8


class Tree:
    """A `Writer` that stores each batch at once. Storing a record again changes nothing."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._records: list[Incoming] = []

    async def take(self, records: list[Incoming], partitions: frozenset[int] | None) -> None:
        self._records += records

    async def store_next(self, *, ending: bool) -> list[Incoming] | None:
        if not self._records:
            return None
        writes = [in_thread(partial(self._store, group)) for group in await in_thread(self._groups)]
        # All must have ended before a failed batch is tried again.
        for failure in await asyncio.gather(*writes, return_exceptions=True):
            if failure:
                raise failure
        stored, self._records = self._records, []
        return stored

    def _groups(self) -> list[list[Entry]]:
        """The records of one URL share a group, and so keep their order."""
        groups: dict[int, list[Entry]] = {}
        for record in self._records:
            entry = read_entry(record.value)
            groups.setdefault(hash(entry.url) % _THREADS, []).append(entry)
        return list(groups.values())

    def _store(self, entries: list[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, StoredPage):
                self._store_page(entry)
            else:
                folder, suffix = ("items", ".json") if entry.kind == "item" else ("other", "")
                self._write(f"{folder}/{_place(entry.value)}{suffix}", entry.value)

    def _store_page(self, page: StoredPage) -> None:
        place = _place(page.url.encode("utf-8", "surrogatepass"))
        meta, visit = f"meta/{place}.json", f"visits/{place}.json"
        if _has_content(page):
            stored = self._destination.read(meta)
            if stored is None or not (page.unchanged or _is_newer(stored, page)):
                # The body first: a description vouches for it.
                self._write(f"pages/{place}", page.body)
                self._write(meta, page.description)
                return
            if not page.unchanged or stored == page.description:
                return
        if not _is_newer(self._destination.read(visit), page):
            self._write(visit, page.description if page.unchanged else page.value)

    def _write(self, name: str, content: bytes) -> None:
        self._destination.write(name, BytesIO(content))


def _place(key: bytes) -> str:
    digest = hashlib.sha1(key, usedforsecurity=False).hexdigest()
    return f"{digest[:2]}/{digest[2:4]}/{digest}"


def _has_content(page: StoredPage) -> bool:
    """Whether the body is the URL's own: not an error's, a range, or left out as after HEAD."""
    if not 200 <= page.status <= 203:
        return False
    promised = any(n.lower() == "content-length" and v != "0" for n, v in page.headers)
    return bool(page.body) or not promised


def _is_newer(stored: bytes | None, page: StoredPage) -> bool:
    """Two crawls of a URL may be in different partitions, and arrive in either order."""
    try:
        return read_time((read_object(stored or b"") or {})["timestamp"]) > page.time
    except (KeyError, TypeError, ValueError):
        return False
