"""What a run's crawlers have learned, together, of which pages gain from being rendered."""

import time
from collections.abc import Collection
from typing import NamedTuple

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.frontier.trap_state import DomainCrawl
from crawlfleet.utils.recent import Recent

MOST_FIELDS = 200_000
# What scripts add to this many pages of a site, such as a cookie notice, is no page's own content.
COMMON_PAGES = 3
CACHED_GROUPS = 10_000
FRESH_SECONDS = 1


class Verdict(NamedTuple):
    """How many pages of a group were rendered, and whether one of them gained by it."""

    samples: int
    adds: bool


class Verdicts:
    """Keeps a verdict in Redis for each group of like pages, and a recent copy of it here."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: Recent[tuple[str, str], tuple[Verdict, float]] = Recent(CACHED_GROUPS)

    async def read(self, crawl: DomainCrawl, group: str) -> Verdict:
        cached = self._cache.get((crawl.run, group))
        if cached and cached[0].samples and time.monotonic() - cached[1] < FRESH_SECONDS:
            return cached[0]
        return await self._call(crawl, group, None, needed=False)

    async def record(
        self, crawl: DomainCrawl, group: str, added: Collection[str], *, needed: bool
    ) -> Verdict:
        """`added` are the texts and links that rendering gave one page of the group."""
        return await self._call(crawl, group, list(map(crawl.digest, added)), needed=needed)

    async def _call(
        self, crawl: DomainCrawl, group: str, added: list[str] | None, *, needed: bool
    ) -> Verdict:
        reply = await calls.judge_rendering(
            self._store,
            self._store.partition_of(crawl.domain),
            run=crawl.run,
            group=crawl.digest(group),
            most_fields=MOST_FIELDS,
            common=COMMON_PAGES,
            added=added,
            needed=needed,
        )
        verdict = Verdict(reply["samples"], reply["adds"])
        self._cache.put((crawl.run, group), (verdict, time.monotonic()))
        return verdict
