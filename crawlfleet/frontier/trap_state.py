"""Trap defence's shared state: a run's scores, and the phrases that its pages have shown."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent

MOST_SCORES = 50_000
MOST_POINTS = 500
CACHED_SCORES = 10_000
FRESH_SECONDS = 1


@dataclass(frozen=True, slots=True)
class DomainCrawl:
    """One run's crawl of one domain. Scores and phrases are kept apart for each."""

    run: str
    domain: str

    def digest(self, text: str) -> str:
        """A short name for the text, which no other domain has for it."""
        data = f"{self.domain} {text}".encode("utf-8", "replace")
        return blake2b(data, digest_size=6).hexdigest()


@dataclass(frozen=True, slots=True)
class Score:
    """How a group of pages has turned out: new pages add points, and stale ones take them away."""

    points: int = 0
    stale_in_a_row: int = 0


@dataclass(frozen=True, slots=True)
class ScoreChange:
    """What one page does to the score of this name."""

    name: str
    points: int | None = None
    """None only reads the score."""
    from_zero: bool | None = None
    """A score below zero is first set to zero."""
    stale: bool | None = None
    """Lengthens or ends the row of stale pages."""


class Scores:
    """Changes scores in Redis, and keeps the latest that Redis has said of each."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: Recent[tuple[str, str], tuple[Score, float]] = Recent(CACHED_SCORES)

    def get(self, crawl: DomainCrawl, name: str) -> Score:
        cached = self._cache.get((crawl.run, name))
        return cached[0] if cached else Score()

    async def refresh(self, crawl: DomainCrawl, names: Iterable[str]) -> None:
        """Read those that were not read in the last second."""
        since = time.monotonic() - FRESH_SECONDS
        cached = {name: self._cache.get((crawl.run, name)) for name in names if name}
        if old := [name for name, found in cached.items() if not found or found[1] < since]:
            await self.change(crawl, [ScoreChange(name) for name in old])

    async def change(self, crawl: DomainCrawl, changes: Sequence[ScoreChange]) -> None:
        reply = await calls.change_scores(
            self._store,
            self._store.partition_of(crawl.domain),
            run=crawl.run,
            most_scores=MOST_SCORES,
            most_points=MOST_POINTS,
            changes=[
                {f: v for f in ScoreChange.__slots__ if (v := getattr(change, f)) is not None}
                for change in changes
            ],
        )
        for change in changes:
            fields = reply["scores"].get(change.name)
            score = Score(fields[0], fields[1]) if fields else Score()
            self._cache.put((crawl.run, change.name), (score, time.monotonic()))


async def sketch_phrases(store: Store, crawl: DomainCrawl, phrases: Sequence[str]) -> set[str]:
    """Remember phrases, and return those that no page of the domain has shown before."""
    if not phrases:
        return set()
    digests = [crawl.digest(phrase)[:9] for phrase in phrases]
    partition = store.partition_of(crawl.domain)
    reply = await calls.sketch_phrases(store, partition, run=crawl.run, digests=digests)
    return {phrase for phrase, new in zip(phrases, reply["new"], strict=True) if new == "1"}
