"""A lease while a crawler works on it, and the ways that it can end."""

import asyncio
from dataclasses import dataclass, field, replace

from redis.exceptions import RedisError
from scrapy import Request

from crawlfleet.crawler.plans import Plan
from crawlfleet.frontier.leases import Lease
from crawlfleet.frontier.memory import KnownPage
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import host_of

META_KEY = "crawlfleet_job"
# These are no fault of the page: the crawler stops, and the request waits for another.
FATAL = (CrawlfleetError, BrokenPipeError, RedisError)


@dataclass(frozen=True, slots=True)
class Delivered:
    """The page is in the sink, and its links are admitted."""

    skips: dict[str, int]


@dataclass(frozen=True, slots=True)
class Continued:
    """It led on to other requests, and has no record of its own."""

    carried: bool = False
    """A redirect has taken over its place among the crawl's `max_pages`."""
    skips: dict[str, int] | None = None


@dataclass(frozen=True, slots=True)
class Failed:
    kind: str
    message: str
    url: str | None = None
    """The redirect's target, if that is what failed."""


@dataclass(frozen=True, slots=True)
class Skipped:
    reason: str


@dataclass(frozen=True, slots=True)
class Again:
    """It goes back to its queue."""

    seconds: float = 0
    request: QueuedRequest | None = None
    """The request, if it has changed."""


Outcome = Delivered | Continued | Failed | Skipped | Again


@dataclass(slots=True, eq=False)
class Job:
    lease: Lease
    plan: Plan
    reply: Reply | None = None
    outcome: Outcome | None = None
    error: BaseException | None = None
    """What a callback or pipeline raised, which Scrapy would only log."""
    findings: Record = field(default_factory=dict)
    """What the frontier is to learn about the origin when the lease is settled."""
    known: KnownPage | None = None
    change: str | None = None
    """In an incremental crawl: the page as it was last seen, and how it compares."""
    scraped: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def request(self) -> QueuedRequest:
        return self.lease.request

    def retry(self, settings: Settings) -> Again | None:
        """The next attempt, if one is left."""
        attempts = self.request.attempts
        if attempts >= settings.retries:
            return None
        return Again(self.retry_delay(settings), replace(self.request, attempts=attempts + 1))

    def retry_delay(self, settings: Settings) -> float:
        return min(settings.retry_seconds * 2.0 ** min(self.request.attempts, 30), 3600)

    def retry_or_fail(self, error: FetchError, settings: Settings) -> Again | Failed:
        return (error.retry and self.retry(settings)) or Failed(error.kind, error.message)


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]


def job_of(request: Request | None) -> Job:
    assert request is not None
    job: Job = request.meta[META_KEY]
    return job


def child_of(job: Job, kind: Kind, url: str, depth: int) -> QueuedRequest:
    """A request that `job`'s request leads to."""
    parent, plan = job.request, job.plan
    return QueuedRequest(
        kind,
        parent.run,
        parent.options,
        url,
        plan.options.obey_robots,
        depth,
        # A hint is bound to its host, which may be in no DNS for as long as the crawl lasts.
        ip=parent.ip if parent.ip and host_of(url) == host_of(parent.url) else "",
        home=plan.home_after(parent, url),
        lineage=parent.lineage,
    )
