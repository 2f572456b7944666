"""A lease while a crawler works on it, and the ways that it can end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from redis.exceptions import RedisError

from crawlfleet.crawler.config import CrawlConfig
from crawlfleet.frontier.leases import Lease
from crawlfleet.frontier.logins import LoginState
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.reports import OriginNews
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.document import Link
from crawlfleet.web.urls import host_of

# These are no fault of the page: the crawler stops, and the request waits for another.
FATAL = (CrawlfleetError, BrokenPipeError, RedisError)
# How much lower a link's priority is than that of the page that it was found on.
LEVEL_STEP = 10


@dataclass(frozen=True, slots=True)
class Job:
    """A leased request, with the configuration of the crawl that it belongs to."""

    lease: Lease
    config: CrawlConfig
    login: LoginState | None = None
    """In a crawl with a login, the session in which the request is sent."""

    @property
    def request(self) -> QueuedRequest:
        return self.lease.request

    @property
    def options(self) -> Options:
        return self.config.options

    @property
    def attrs(self) -> Record | None:
        shared, own = self.options.attrs, self.request.attrs
        return (shared or {}) | own if own else shared

    def with_request(self, request: QueuedRequest) -> "Job":
        return replace(self, lease=self.lease._replace(request=request))

    def child(self, kind: Kind, url: str, depth: int) -> QueuedRequest:
        """A request for a URL that was found on this job's page."""
        parent = self.request
        return QueuedRequest(
            kind,
            parent.run,
            parent.options,
            url,
            self.options.obey_robots,
            depth,
            referer=parent.url,
            # An address that came with the seed passes on, since its host may be in no DNS.
            ip=parent.ip if parent.ip and host_of(url) == host_of(parent.url) else "",
            home=self.config.home_after(parent, url),
            lineage=parent.lineage,
            attrs=parent.attrs,
            render=kind is not Kind.SITEMAP and self._passes_on_rendering(url),
        )

    def _passes_on_rendering(self, url: str) -> bool:
        """Links within a page that needed a browser most likely need one too."""
        if not self.options.renders:
            return False
        same_host = host_of(url) == host_of(self.request.url)
        return self.options.renders_all or "#" in url or (self.request.render and same_host)

    def asset(self, url: str, role: str, nesting: int) -> QueuedRequest:
        """A request for what this job's page needs to display."""
        request = self.child(Kind.ASSET, url, nesting)
        request.role, request.render = role, False
        if self.lease.capped:
            # As a redirect does, it belongs to a page that has its place among `max_pages`.
            request.chain = request.id
        return request

    def is_unsafe(self, url: str, link: Link | None = None) -> bool:
        """Whether the crawl has credentials, and going to `url` with them may act on the site."""
        if self.options.follow_unsafe_links:
            return False
        if not self.config.has_credentials and "@" not in url.split("/", 3)[2]:
            return False
        # Its patterns are slow to compile, and most crawls have no credentials.
        from crawlfleet.web.unsafe_links import is_unsafe

        return is_unsafe(url, link.text if link else "")


@dataclass(frozen=True, slots=True)
class Delivered:
    """The page's records are in the sink, and its links are in the frontier."""

    status: int
    skips: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """What the crawl's summary counts the page under, such as `truncated` or `change/new`."""


@dataclass(frozen=True, slots=True)
class Continued:
    """The request led to other requests, and has no record of its own."""

    passed_on: bool = False
    """A redirect has taken over the request's place among the crawl's `max_pages`."""
    skips: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Failed:
    """The request has failed for good, and gets a failure record."""

    kind: str
    message: str
    url: str | None = None
    """The redirect's target, if that is what failed."""
    origin: OriginNews | None = None
    disallowed: bool = False
    """A rule of robots.txt forbids the URL."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """The request gets no record, and is counted under this reason."""

    reason: str
    origin: OriginNews | None = None
    notes: Sequence[str] = ()
    status: int = 0
    """The reply's status, where a 5xx may hide what the crawl was after."""
    hop: QueuedRequest | None = field(default=None, compare=False)
    """The request for a URL that the crawl has seen, if a redirect to that is the reason."""


@dataclass(frozen=True, slots=True)
class Again:
    """The request goes back to its queue, to be leased again after some seconds."""

    seconds: float = 0
    request: QueuedRequest | None = None
    """The request, if it has changed."""
    origin: OriginNews | None = None


Outcome = Delivered | Continued | Failed | Skipped | Again


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
