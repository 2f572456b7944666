"""What incremental crawls remember from pass to pass.

A *lineage* is the set of links that were found from one seed under one scope.
"""

import time
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

from crawlfleet.frontier import calls
from crawlfleet.frontier.admission import BATCH, Admission
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio


@dataclass(frozen=True, slots=True)
class KnownPage:
    """A page as the last pass saw it. The field names are stored in Redis."""

    exists: bool
    content_hash: str
    last_changed: str
    etag: str | None
    last_modified: str | None
    followed_under: str
    followed_at: float
    """The lineage that has all its links, if one has, and when that was last kept alive."""
    request: str
    change: str | None
    """The id of the last request and the `change` that it found, for a repeat after a crash."""
    main_hash: str | None = None
    extracted_with: str | None = None
    """With extraction on: the hash of its main content and fields, and of the options for that."""
    body_changed_at: str | None = None
    """When its bytes last changed, if that was later than its main content."""


# An earlier release cannot read a page that has one of these, so they are stored only when set.
_LATER_FIELDS = ("main_hash", "extracted_with", "body_changed_at")


class KnownLink(NamedTuple):
    """A link of a lineage. `source` is the page that it was found on, if that is known."""

    url: str
    depth: int
    source: str


class Memory:
    """Reads and writes the pages and links that incremental crawls remember."""

    def __init__(self, store: Store, admission: Admission, seconds: float) -> None:
        self._store = store
        self._admission = admission
        self._keep_ms = int(seconds * 1000)

    async def recall_page(self, appid: str, url: str) -> KnownPage | None:
        stored = await self._read_or_write_page(appid, url, None)
        return KnownPage(**jsonio.decode(stored)) if stored else None

    async def remember_page(self, appid: str, url: str, page: KnownPage) -> None:
        stored = {k: v for k, v in asdict(page).items() if v or k not in _LATER_FIELDS}
        await self._read_or_write_page(appid, url, jsonio.encode(stored).decode())

    async def remember_links(self, lineage: str, urls: list[str], depth: int, source: str) -> None:
        partition = self._store.partition_of(lineage)
        for start in range(0, len(urls), BATCH):
            part = urls[start : start + BATCH]
            await calls.remember_links(
                self._store,
                partition,
                name=lineage,
                keep_ms=self._keep_ms,
                add=part,
                depth=depth,
                source=source,
            )

    def has_links(self, page: KnownPage, lineage: str) -> bool:
        """Whether all of the page's links were added to the lineage, and cannot have expired."""
        age_ms = (time.time() - page.followed_at) * 1000
        return page.followed_under == lineage and age_ms < 0.9 * self._keep_ms

    async def recall_links(self, lineage: str) -> AsyncIterator[list[KnownLink]]:
        """All the lineage's links, in slices."""
        partition, cursor = self._store.partition_of(lineage), None
        while cursor != "0":
            reply = await calls.remember_links(
                self._store, partition, name=lineage, keep_ms=self._keep_ms, cursor=cursor or "0"
            )
            cursor = reply["cursor"]
            stored = ((url, text.partition(" ")) for url, text in reply["links"].items())
            yield [KnownLink(url, int(depth), source) for url, (depth, _, source) in stored]

    async def _read_or_write_page(self, appid: str, url: str, page: str | None) -> str | None:
        domain = self._admission.domain_of(url)
        reply = await calls.remember_page(
            self._store,
            self._store.partition_of(domain),
            name=f"{escape(appid)}/{domain}",
            fingerprint=self._admission.fingerprint(url),
            keep_ms=self._keep_ms,
            page=page,
        )
        return reply.get("page")
