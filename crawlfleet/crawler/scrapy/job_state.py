"""Collects what Scrapy's components produce for one job.

Scrapy's engine returns nothing to whoever gave it a request, and does not say which request an
output came from. So the components find their job in a context variable, and leave their output
here. The runner then returns it as an outcome.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.crawler.job import FATAL, Job, Outcome
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.errors import UsageError
from crawlfleet.web.urls import resolve

if TYPE_CHECKING:
    from crawlfleet.crawler.link.stages import PageStages, ProcessedPage


class Download(NamedTuple):
    """What was really sent for a job's request, and what came back."""

    request: FetchRequest
    reply: Reply
    content_encoding: list[bytes]
    """The header that Scrapy's response lacks, since its body is decompressed."""


class EndJob(Exception):
    """A downloader middleware of ours raises this to end a job before the spider sees it."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome = outcome


@dataclass(slots=True, eq=False)
class JobState:
    """One job on its way through Scrapy."""

    runtime: Runtime
    stages: "PageStages"
    job: Job
    request: Request | None
    """None while the spider's start requests are read."""
    scheduled: bool = False
    permit_used: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)
    closed: bool = False
    """Nothing more can be added."""

    download: Download | None = None
    set_cookies: Sequence[bytes] = ()
    """The response's Set-Cookie headers, which a redirect takes along."""
    fetch_error: FetchError | None = None
    downloader_result: Response | Request | Failure | None = None
    """A request here is a retry or a redirect."""
    page: "ProcessedPage | None" = None
    page_published: bool = False
    outcome: Outcome | None = None
    """Set if the response was no page, such as a sitemap."""
    notes: list[str] = field(default_factory=list)
    children: list[Request] = field(default_factory=list)
    on_child: Callable[[], None] | None = None
    batches_admitted: int = 0
    start_requests: int = 0
    items_numbered: int = 0
    items_published: int = 0
    problems: list[str] = field(default_factory=list)
    close_reason: str | None = None
    """The reason of a CloseSpider."""
    fatal_error: BaseException | None = None

    def url_of(self, request: Request) -> str | None:
        """The request's URL in its normal form; None if it is not http or https."""
        return request.url if request.url == self.job.request.url else resolve(request.url)

    def forget_page(self) -> None:
        """Idle connections and timers keep the context that they were made in, and so this."""
        self.download = self.downloader_result = self.page = None

    def release_permit(self) -> None:
        """Let other requests have the lease's share of the domain's limits, if it is unused."""
        if not self.permit_used:
            self.permit_used = True
            self.runtime.leases.report_fetched(self.job.lease.permit, {})

    @contextmanager
    def fatal_errors(self) -> Iterator[None]:
        """Wrap our own calls to Redis and the sink in this, since Scrapy only logs errors."""
        try:
            yield
        except FATAL as error:
            self.fatal_error = error
            raise


CURRENT: ContextVar[JobState | None] = ContextVar("job_state", default=None)
ITEM_NUMBER: ContextVar[int | None] = ContextVar("item_number", default=None)


def number_item() -> None:
    """Items may leave the pipelines in any order, but keep their ids if a job is repeated."""
    if state := CURRENT.get():
        state.items_numbered += 1
        ITEM_NUMBER.set(state.items_numbered)


def current_state() -> JobState:
    state = CURRENT.get()
    if state is None:
        raise UsageError(
            "this spider runs only in crawlfleet: use `crawlfleet crawl --spider`, "
            "`crawlfleet crawler --spider`, or the add-on crawlfleet.Addon"
        )
    return state
