"""The middlewares that fit Scrapy's redirects, start requests and CloseSpider to a cluster."""

from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.spidermiddlewares.referer import RefererMiddleware

from crawlfleet.crawler.fetch.redirects import redirect_target
from crawlfleet.crawler.scrapy.job_state import CURRENT
from crawlfleet.web.routes import route_of
from crawlfleet.web.urls import resolve


class BrowserRedirectMiddleware(RedirectMiddleware):
    """Scrapy's redirect middleware, with the Location header read as a browser reads it."""

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if not 300 < response.status < 309:
            return response
        locations = response.headers.getlist("Location")
        url = redirect_target(response.status, locations, resolve(request.url) or request.url)
        if url is None:
            return response
        # Scrapy passes on a fragment, which `url` has lost.
        location = url + "".join(locations[0].decode("latin-1").partition("#")[1:])
        normal = response.replace(headers=response.headers.copy())
        normal.headers["Location"] = location
        result = super().process_response(request, normal)
        if not isinstance(result, Request):
            return response
        if not request.meta.get("verbatim_url"):
            return result
        state = CURRENT.get()
        if state and state.job.options.renders:
            # As in a browser, the route stays unless the redirect names a fragment of its own.
            url += route_of(location if "#" in location else request.url)
        return result.replace(url=url)

    def _engine_started(self) -> None:
        """The link spider has no referer middleware, and needs no warning of that."""
        self._referer_spider_middleware = self.crawler.get_spider_middleware(RefererMiddleware)


class CrawlMiddleware:
    """A spider middleware that makes starting and closing matters of a crawl, not of a process."""

    def __init__(self) -> None:
        # Only a spider that a crawl has to itself is built within a job's state.
        self._outside = CURRENT.get()

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """The engine gets nothing: `start()` is read by the one crawler that leases that job."""
        if CURRENT.get() is not self._outside:
            async for output in start:
                yield output

    def process_spider_exception(
        self, response: Response, exception: Exception
    ) -> list[Any] | None:
        if isinstance(exception, CloseSpider) and not self._outside and (state := CURRENT.get()):
            state.close_reason = exception.reason or "cancelled"
            return []
        return None
