"""Takes over crawls from another system. Taking the same request again adds nothing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from crawlfleet.frontier import calls
from crawlfleet.frontier.admission import BATCH, Admission, AdmissionOptions, Item, Verdict
from crawlfleet.frontier.call_types import Adopted
from crawlfleet.frontier.crawls import (
    BATCH_LAPSE_SECONDS,
    describe_crawl,
    describe_expiry,
    describe_options,
)
from crawlfleet.frontier.options import Crawl, Options
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.runs import copy_flags
from crawlfleet.frontier.store import Store

_OUTCOMES: dict[str, str] = {
    Verdict.ADMITTED: "imported",
    Verdict.SEEN: "present",
    Verdict.REFUSED: "skipped",
    Verdict.FULL: "spilled",
    Verdict.LARGE: "spilled",
}


@dataclass(frozen=True, slots=True)
class ForeignCrawl:
    """A crawl and its state in the other system."""

    crawl: Crawl
    stopped: bool = False
    expires: int | None = None
    """Unix seconds."""


@dataclass(frozen=True, slots=True)
class ForeignRequest:
    """A request that waits in the other system."""

    request: QueuedRequest
    """Its run and options are filled in here."""
    priority: int
    identity: str | None
    """Set if the request skips the duplicate filter; it then stands in for the fingerprint."""


class Adoption:
    """Imports crawls, and holds them open until `release` or until a while after a crash."""

    def __init__(self, store: Store, admission: Admission) -> None:
        self._store = store
        self._admission = admission
        self._held: set[str] = set()

    @property
    def crawls(self) -> int:
        return len(self._held)

    async def take_state(self, foreign: ForeignCrawl) -> None:
        await self._adopt(foreign, None)

    async def take_requests(
        self, foreign: ForeignCrawl, options: Options, requests: Sequence[ForeignRequest]
    ) -> Counter[str]:
        """Counts each as imported, present, skipped, spilled, stopped or expired."""
        adopted = await self._adopt(foreign, options)
        if "over" in adopted:
            return Counter({adopted["over"]: len(requests)})
        run = adopted["run"]
        self._held.add(run)
        levels: defaultdict[int, list[Item]] = defaultdict(list)
        marks: defaultdict[int, list[str]] = defaultdict(list)
        for entry in requests:
            request = replace(entry.request, run=run, options=adopted["options"])
            domain, fingerprint, *rest = self._admission.item(request)
            levels[entry.priority].append([domain, entry.identity or fingerprint, *rest])
            if entry.identity:
                marks[self._store.partition_of(domain)].append(fingerprint)
        verdicts = []
        for priority in sorted(levels, reverse=True):
            level = AdmissionOptions(run, priority, options.domain_max_pages)
            verdicts += await self._admission.admit(level, levels[priority])
        for partition, fingerprints in marks.items():
            await calls.mark_seen(self._store, partition, run=run, fingerprints=fingerprints)
        return Counter(_OUTCOMES[verdict] for verdict in verdicts)

    async def keep_open(self) -> NoReturn:
        while True:
            await asyncio.sleep(BATCH_LAPSE_SECONDS / 3)
            await self._hold(BATCH_LAPSE_SECONDS * 1000)

    async def release(self) -> None:
        await self._hold(None)

    async def _adopt(self, foreign: ForeignCrawl, options: Options | None) -> Adopted:
        crawl = describe_crawl(self._store, foreign.crawl)
        adopted = await calls.adopt_crawl(
            self._store,
            crawl["home"],
            crawl=crawl,
            stopped=foreign.stopped,
            expires=describe_expiry(foreign.expires),
            options=describe_options(options) if options else None,
            lapse_ms=BATCH_LAPSE_SECONDS * 1000,
        )
        await copy_flags(self._store, adopted["run"])
        return adopted

    async def _hold(self, lapse_ms: int | None) -> None:
        homes = defaultdict(list)
        for run in self._held:
            homes[self._store.home_of(run)].append(run)
        for home, runs in homes.items():
            for start in range(0, len(runs), BATCH):
                part = runs[start : start + BATCH]
                await calls.hold_adopted(self._store, home, runs=part, lapse_ms=lapse_ms)
