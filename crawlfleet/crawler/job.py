"""A lease while a crawler works on it, and the ways that it can end."""

import asyncio
from dataclasses import dataclass, field, replace

from scrapy import Request

from crawlfleet.crawler.plans import Plan
from crawlfleet.frontier.leases import Lease
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings

META_KEY = "crawlfleet_job"


@dataclass(frozen=True, slots=True)
class Delivered:
    """The page is in the sink, and its links are admitted."""

    skips: dict[str, int]


@dataclass(frozen=True, slots=True)
class Continued:
    """It led on to other requests, and has no record of its own."""

    carried: bool = False
    """A redirect has taken over its place among the crawl's `max_pages`."""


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
    scraped: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def request(self) -> QueuedRequest:
        return self.lease.request

    def retry(self, settings: Settings) -> Again | None:
        """The next attempt, if one is left."""
        attempts = self.request.attempts
        if attempts >= settings.retries:
            return None
        seconds = min(settings.retry_seconds * 2**attempts, 3600)
        return Again(seconds, replace(self.request, attempts=attempts + 1))

    def retry_or_fail(self, error: FetchError, settings: Settings) -> Again | Failed:
        return (error.retry and self.retry(settings)) or Failed(error.kind, error.message)


def job_of(request: Request | None) -> Job:
    assert request is not None
    job: Job = request.meta[META_KEY]
    return job
