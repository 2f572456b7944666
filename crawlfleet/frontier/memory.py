"""What incremental crawls remember from pass to pass, and users' spiders from page to page."""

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
    """The lineage that has all its links, if one has."""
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

    async def forget_link(self, lineage: str, url: str) -> None:
        await self._links(lineage, remove=url)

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


async def swap_cookies(
    store: Store, run: str, jar: str, changes: dict[str, str | bool]
) -> dict[str, str]:
    """A jar's cookies by identity, after setting `changes`; False deletes one."""
    reply = await store.run("swap_cookies", store.home_of(run), run=run, jar=jar, changes=changes)
    return dict(reply["cookies"])
