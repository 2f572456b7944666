"""What this crawler remembers of each origin: a URL that has worked, and those that fail."""

from dataclasses import dataclass, field
from typing import NamedTuple

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.outages.evidence import Evidence
from crawlfleet.crawler.outages.suspects import Suspects
from crawlfleet.frontier.leases import Mode
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.recent import Recent
from crawlfleet.web.urls import origin_of, without_login

REMEMBERED = 5000
# This many different URLs that fail in a row suggest that it is not the pages' fault.
SEVERAL = 3


class SignedPage(NamedTuple):
    """A GET with credentials that was served. Only the run that sent it may send it again."""

    run: str
    url: str
    headers: Headers


@dataclass(slots=True)
class Site:
    """One origin, as this crawler has found it."""

    origin: str
    good_page: str = ""
    signed_page: SignedPage | None = None
    failing: tuple[str, ...] = ()
    """The first few URLs that have failed since a page was last answered."""
    direct: Evidence = field(default_factory=Evidence)
    """Of the requests that went through no proxy."""
    cuts_pages: bool = False
    """A body of it broke off on a retry too, and none has been whole since."""
    suspects: Suspects = field(default_factory=Suspects)

    @property
    def robots_url(self) -> str:
        return self.origin + "/robots.txt"

    def note_good_page(self, job: Job, request: FetchRequest) -> None:
        self.good_page = url = request.url
        headers = request.headers
        signed = b"Authorization" in headers or b"Cookie" in headers or "@" in url
        if signed or job.config.has_credentials:
            self.signed_page = SignedPage(job.request.run, url, headers)

    def note_failure(self, url: str) -> None:
        if len(self.failing) < SEVERAL and url not in self.failing:
            self.failing += (url,)

    def good_url(self, job: Job) -> str | None:
        """What shows whether the site is up; None if it is not known ever to have answered.

        A page is the better test, since a gateway often serves robots.txt by itself.
        """
        request, shared = job.request, job.lease.origin
        page = self.good_page or shared.good_url
        if not page and request.referer and origin_of(request.referer) == self.origin:
            page = request.referer
        if not page and not (request.needs_robots and job.lease.mode is Mode.PAGE):
            return None
        widespread = shared.down or len(self.failing) >= SEVERAL
        if page and page != self.robots_url:
            # A Scrapy project's site sees no page twice just because one other page is broken.
            worth_it = widespread or (request.kind is not Kind.SPIDER and page != request.url)
            return without_login(page) if worth_it else self.robots_url
        return self.origin + "/" if len(self.failing) >= SEVERAL else self.robots_url


class Sites:
    """The origins that were asked last."""

    def __init__(self) -> None:
        self._sites: Recent[str, Site] = Recent(REMEMBERED)
        self._by_proxy: Recent[tuple[str, str], Evidence] = Recent(REMEMBERED)

    def of(self, url: str) -> Site:
        origin = origin_of(url)
        return self._sites.get(origin) or self._sites.put(origin, Site(origin))

    def evidence(self, site: Site, proxy: str) -> Evidence:
        """An answer through one proxy says nothing about a failure through another."""
        if not proxy:
            return site.direct
        key = site.origin, proxy
        return self._by_proxy.get(key) or self._by_proxy.put(key, Evidence())
