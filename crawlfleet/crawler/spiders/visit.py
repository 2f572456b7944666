"""What one job yields on its way through a user's spider."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from scrapy import Request

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.net.errors import FetchError


@dataclass(slots=True, eq=False)
class Visit:
    runtime: Runtime
    job: Job
    request: Request | None
    """None for the spider's start requests."""
    scheduled: bool = False
    result: object = None
    """What the downloader gave: a response, a failure, or a request to take this one's place."""
    fetch_error: FetchError | None = None
    children: list[Request] = field(default_factory=list)
    admissions: int = 0
    items: int = 0
    problems: list[str] = field(default_factory=list)
    closing: str | None = None
    """The reason of a CloseSpider."""
    over: bool = False
    slot_spent: bool = False

    def give_up_slot(self) -> None:
        """Let other requests have the lease's share of the domain's limits, if it is unused."""
        if not self.slot_spent:
            self.slot_spent = True
            self.runtime.courier.report(self.job.lease.permit, "fetched")


# Scrapy does not say which request an output came from; the tasks that it starts inherit this.
CURRENT: ContextVar[Visit | None] = ContextVar("visit", default=None)
