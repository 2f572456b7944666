"""A project's request fingerprinter and DUPEFILTER_CLASS, applied to the frontier's seen set."""

import base64
import hashlib
from typing import NamedTuple, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.request import RequestFingerprinter
from w3lib.url import canonicalize_url

from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.frontier.admission import UNFILTERED, spider_fingerprint
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.fingerprints import Fingerprinter
from crawlfleet.web.urls import resolve

# This one does what the seen set does, and only its own scheduler can build and clear it.
_SCRAPY_REDIS = "scrapy_redis.dupefilter.RFPDupeFilter"
# Scrapy takes no parameter for tracking or for a session, as the link spider does.
_fingerprint_url = Fingerprinter(())


class Identity(NamedTuple):
    """What the seen set knows a request by, and whether it is admitted even if seen."""

    seen_as: str
    bypass: bool


class DuplicateFilter:
    """A Scrapy extension. A filter that only compares fingerprints shares them over the cluster."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        kind = load_object(crawler.settings["DUPEFILTER_CLASS"])
        if f"{kind.__module__}.{kind.__name__}" == _SCRAPY_REDIS:
            kind = RFPDupeFilter
        self._filter = build_from_crawler(kind, crawler)
        self._compares_fingerprints = kind.request_seen is RFPDupeFilter.request_seen
        self._is_usual = (
            self._compares_fingerprints
            and kind.request_fingerprint is RFPDupeFilter.request_fingerprint
            and type(self._filter.fingerprinter) is RequestFingerprinter
        )
        if not self._compares_fingerprints and kind.request_seen is not BaseDupeFilter.request_seen:
            warn_once(
                f"DUPEFILTER_CLASS: {kind.__name__}.request_seen is asked in each process, so "
                "what it keeps in memory is lost to other workers and to a resumed crawl; "
                "a REQUEST_FINGERPRINTER_CLASS holds over the whole cluster"
            )
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, spider: Spider) -> Self:
        found = spider.crawler.get_extension(cls)
        assert found is not None
        return found

    def identify(self, request: Request, payload: Record) -> Identity | None:
        """None if the project's own filter has seen the request."""
        if request.dont_filter:
            return Identity(UNFILTERED, True)
        if not self._compares_fingerprints:
            return None if self._filter.request_seen(request) else Identity(UNFILTERED, True)
        if not self._is_usual:
            digest = hashlib.blake2b(
                self._filter.request_fingerprint(request).encode(), digest_size=9
            )
            return Identity(_as_text(digest.digest()), False)
        # The same requests are alike as in Scrapy, in the form that stored seen sets have.
        url = request.url if request.meta.get("verbatim_url") else canonicalize_url(request.url)
        of_url = _as_text(_fingerprint_url(resolve(url) or url)[:9])
        return Identity(spider_fingerprint(of_url, payload), False)

    def report(self, request: Request) -> None:
        """Tell the log, the stats and the signal's receivers of a request that was seen before."""
        spider = self._crawler.spider
        self._filter.log(request, spider)
        self._crawler.signals.send_catch_log(
            signals.request_dropped, request=request, spider=spider
        )

    async def _open(self) -> None:
        await ensure_awaitable(self._filter.open())

    async def _close(self, reason: str) -> None:
        await ensure_awaitable(self._filter.close(reason))


def _as_text(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode()
