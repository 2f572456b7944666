"""How a user's request travels: as a stored copy, or as a reference to the request itself."""

import copy
import logging
from collections.abc import Container
from functools import cached_property
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler

from crawlfleet.crawler.job import Again, Continued, Job, Outcome
from crawlfleet.crawler.scrapy.crawl_meta import add_crawl_meta, without_crawl_meta
from crawlfleet.crawler.scrapy.kept import (
    KEPT,
    KeptRequests,
    are_few,
    changeable_values,
    lost_request,
)
from crawlfleet.crawler.scrapy.requests import to_payload, to_request
from crawlfleet.crawler.scrapy.values import NotStorable, load_value, store_value
from crawlfleet.utils.jsonio import Record

logger = logging.getLogger(__name__)

_SHARED = "shared"
_ONLY_KEPT = "only_kept"
_ALONE = "`crawl` with one worker and no --state"
_REMEDY = f"use methods of the spider and pass items or plain values, or use {_ALONE}"


class Payloads:
    """A Scrapy extension that makes the payload of each request, and the request of each job."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        # The objects that the latest job's requests carry, by their ids.
        self._job: Job | None = None
        self._carried: dict[int, object] = {}
        self._warned: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @staticmethod
    def of(spider: Spider) -> "Payloads":
        payloads = spider.crawler.get_extension(Payloads)
        assert payloads
        return payloads

    @cached_property
    def kept(self) -> KeptRequests | None:
        return self._crawler.get_extension(KeptRequests)

    def make(self, job: Job, request: Request) -> Record:
        """For a request that `job` led to. Raises NotStorable, which says what to do instead."""
        if self.kept:
            return self._keep(self.kept, job, request)
        try:
            payload = without_crawl_meta(job, to_payload(request, self._spider))
        except NotStorable as error:
            raise NotStorable(f"{error}; {_REMEDY}") from None
        shared = self._shared_fields(job, request, payload)
        return payload | {_SHARED: shared} if shared else payload

    def request_of(self, job: Job, running: Container[Request] = ()) -> Request:
        """Raises NotStorable. `running` are the requests that the engine has now."""
        payload = job.request.payload or {}
        if self.kept and (request := self.kept.get(payload.get(KEPT, ""))):
            # A spider may yield one object twice.
            request = copy.copy(request) if request in running else request
            add_crawl_meta(job, request.meta, seed=False)
            return request
        if _ONLY_KEPT in payload:
            raise lost_request()
        return to_request(job, self._spider, (KEPT, _SHARED))

    def forget(self, job: Job) -> None:
        """The job's request will not be leased again."""
        if self.kept and job.request.payload:
            self.kept.forget(job.request.payload.get(KEPT, ""))

    def replace(self, job: Job, successor: Request, outcome: Outcome) -> None:
        """A retry or a redirect was to take the place of the job's request, with this outcome."""
        if isinstance(outcome, Again):
            self.forget(job)
        elif self.kept and not (isinstance(outcome, Continued) and outcome.passed_on):
            self.kept.drop(successor)

    def changed_copy(self, job: Job, request: Request) -> bool:
        """Whether the callback has changed its copy of an object that was meant to be shared."""
        payload = job.request.payload or {}
        for attribute, key in payload.get(_SHARED, ()):
            if _differs(getattr(request, attribute).get(key), payload[attribute][key]):
                if (field := f"{attribute}[{key!r}]") not in self._warned:
                    self._warned.add(field)
                    logger.warning(
                        "%s is shared with other requests or the spider, but a callback has "
                        "changed only its own copy; pass it on from one request to the next, or "
                        "use %s",
                        *(field, _ALONE),
                    )
                return True
        return False

    @property
    def _spider(self) -> Spider:
        assert self._crawler.spider
        return self._crawler.spider

    def _keep(self, kept: KeptRequests, job: Job, request: Request) -> Record:
        """A stored copy goes with the reference where it can, for the case that the worker dies."""
        own = without_crawl_meta(job, {"meta": request.meta}).get("meta", {})
        for name in request.meta.keys() - own.keys():
            del request.meta[name]
        values = changeable_values(request).values()
        try:
            payload = to_payload(request, self._spider) if are_few(values) else None
        except NotStorable:
            payload = None
        if payload is None:
            plain = Request(request.url, method=request.method, body=request.body)
            plain.dont_filter = request.dont_filter
            plain.meta["download_slot"] = request.meta.get("download_slot")
            payload = to_payload(plain, self._spider) | {_ONLY_KEPT: True}
            payload |= {"errback": True} if request.errback else {}
        elif not values and type(request) is Request:
            return payload
        return payload | {KEPT: kept.add(request)}

    def _shared_fields(self, job: Job, request: Request, payload: Record) -> list[list[str]]:
        """The fields whose object an earlier request of the job, or the spider, has as well."""
        if job is not self._job:
            self._job, self._carried = job, {}
        shared = []
        for (attribute, key), value in changeable_values(request).items():
            on_spider = any(value is own for own in vars(self._spider).values())
            if (on_spider or id(value) in self._carried) and key in payload.get(attribute, ()):
                shared.append([attribute, key])
            self._carried[id(value)] = value
        return shared


def _differs(value: Any, stored: Any) -> bool:
    try:
        return bool(store_value(value, "") != store_value(load_value(stored), ""))
    except NotStorable:
        return True
