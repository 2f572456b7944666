"""What incremental crawls remember from pass to pass."""

import time
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from typing import Any

from crawlfleet.frontier.admission import BATCH, Admission
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio


@dataclass(frozen=True, slots=True)
class KnownPage:
    exists: bool
    content_hash: str
    last_changed: str
    etag: str | None
    last_modified: str | None
    followed_under: str
    followed_at: float
    """The lineage that has all its links, if one has, and when that was last kept alive."""
    request: str
    change: str
    """The request that last fetched it and what that found, for when a crash repeats it."""


class Memory:
    def __init__(self, store: Store, admission: Admission, seconds: float) -> None:
        self._store = store
        self._admission = admission
        self._keep_ms = int(seconds * 1000)

    async def recall_page(self, appid: str, url: str) -> KnownPage | None:
        stored = (await self._page(appid, url)).get("page")
        return KnownPage(**jsonio.decode(stored)) if stored else None

    async def remember_page(self, appid: str, url: str, page: KnownPage) -> None:
        await self._page(appid, url, page=jsonio.encode(asdict(page)).decode())

    async def remember_links(self, lineage: str, urls: list[str], depth: int) -> None:
        for start in range(0, len(urls), BATCH):
            await self._links(lineage, add=urls[start : start + BATCH], depth=depth)

    def has_links(self, page: KnownPage, lineage: str) -> bool:
        """Whether the lineage can stand in for the page's links, and has not expired since."""
        age_ms = (time.time() - page.followed_at) * 1000
        return page.followed_under == lineage and age_ms < 0.9 * self._keep_ms

    async def recall_links(self, lineage: str) -> AsyncIterator[dict[str, int]]:
        """Slices of URLs with their depths."""
        cursor = None
        while cursor != "0":
            reply = await self._links(lineage, cursor=cursor or "0")
            cursor = reply["cursor"]
            yield {url: int(depth) for url, depth in reply["links"].items()}

    async def _page(self, appid: str, url: str, **fields: Any) -> Any:
        domain = self._admission.domain_of(url)
        return await self._store.run(
            "remember_page",
            self._store.partition_of(domain),
            name=f"{escape(appid)}/{domain}",
            fingerprint=self._admission.fingerprint(url),
            keep_ms=self._keep_ms,
            **fields,
        )

    async def _links(self, lineage: str, **fields: Any) -> Any:
        partition = self._store.partition_of(lineage)
        return await self._store.run(
            "remember_links", partition, name=lineage, keep_ms=self._keep_ms, **fields
        )
