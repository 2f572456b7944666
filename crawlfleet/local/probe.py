"""Finds a site's limit: an adaptive crawl, on a private Redis, of one URL over and over."""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crawlfleet.crawler.service import run_crawler
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.rules import Tuning, default_policy, read_tuning
from crawlfleet.frontier.store import Store, open_store
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.crawl import CrawlPlugin
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of
from crawlfleet.web.cdn import cdn_of

_QUEUED = 200
_CHECK_SECONDS = 0.25
_FIRST_REPLY_SECONDS = 120
# The controller does not slow down for these, and a site that turns to them has banned us.
_BANS = (401, 403)


@dataclass(slots=True)
class Findings:
    """What the probe has seen so far. It is the crawler's sink."""

    url: str
    served: int = 0
    refused: int = 0
    problem: str = ""
    """What went wrong with the latest request that did not succeed."""
    banned: bool = False
    cdn: str | None = None
    seconds: float = 0
    tuning: Tuning | None = None

    async def page(self, record: Record) -> None:
        status = record["status_code"]
        self.cdn = self.cdn or cdn_of(record["response_headers"])
        if status >= 300:
            self.refused, self.problem = self.refused + 1, f"the site answers {status}"
            self.banned |= status in _BANS
            return
        if not self.served:
            self.url = record["url"]
        self.served += 1

    async def event(self, record: Record) -> None:
        self.refused, self.problem = self.refused + 1, record["error"]["message"]


async def run_probe(
    settings: Settings,
    directory: Path,
    findings: Findings,
    seconds: float,
    show: Callable[[Findings], None],
) -> None:
    """Fill `findings` for `seconds`. `settings` name an empty Redis, and have the ceiling as rate.

    Raises CrawlfleetError unless the first request succeeds.
    """
    own = {"adaptive": True, "retries": 0, "give_up_seconds": seconds + _FIRST_REPLY_SECONDS}
    settings = settings.model_copy(update=own)
    overflow = FileOverflow(directory / "overflow")
    async with open_store(settings.redis_url) as store:
        feeder = _Feeder(settings, store, Admission(store, settings, overflow), findings)
        await first_of(run_crawler(settings, store, findings, overflow), feeder.run(seconds, show))


class _Feeder:
    """Keeps the probe's queue filled with its one URL, and reads what the limits have learnt."""

    def __init__(
        self, settings: Settings, store: Store, admission: Admission, findings: Findings
    ) -> None:
        self._context = Context(settings, store)
        self._admission = admission
        self._findings = findings
        self._records = itertools.count()
        self._fed = 0

    async def run(self, seconds: float, show: Callable[[Findings], None]) -> None:
        findings, started = self._findings, time.monotonic()
        await self._try_once()
        domain = self._admission.domain_of(findings.url)
        policy = default_policy(self._context.settings, LINK_SPIDER)
        while findings.seconds < seconds and not findings.banned:
            await self._feed(findings.served + findings.refused + _QUEUED - self._fed)
            findings.tuning = await read_tuning(self._context.store, domain, policy)
            show(findings)
            await asyncio.sleep(_CHECK_SECONDS)
            findings.seconds = time.monotonic() - started

    async def _try_once(self) -> None:
        """Also finds where the URL redirects to, which is what is probed from then on."""
        findings, deadline = self._findings, time.monotonic() + _FIRST_REPLY_SECONDS
        await self._feed(1)
        while not findings.served:
            if findings.refused or time.monotonic() > deadline:
                problem = (
                    findings.problem or "its robots.txt cannot be had, or asks for a long delay"
                )
                raise CrawlfleetError(
                    f"cannot probe {findings.url}: {problem}; give a light URL that answers 200"
                )
            await asyncio.sleep(0.05)

    async def _feed(self, count: int) -> None:
        if count > 0:
            request = {"appid": "crawlfleet", "crawlid": "probe", "spiderid": LINK_SPIDER}
            seeds = {"urls": [self._findings.url] * count}
            position = Position("probe", next(self._records), 0)
            await CrawlPlugin().handle(request | seeds, position, self._context, self._admission)
            self._fed += count
