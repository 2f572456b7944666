"""The cookie middleware of every spider, in place of Scrapy's."""

import logging
import time
from collections.abc import Mapping
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlfleet.crawler.scrapy.job_state import CURRENT, JobState
from crawlfleet.web.cookies import Cookie, parse_set_cookies
from crawlfleet.web.domains import site_at
from crawlfleet.web.forms import asks_for_password

logger = logging.getLogger(__name__)


class SharedCookiesMiddleware:
    """Sends and keeps cookies through the crawl's jars in Redis.

    It honours `Request.cookies`, the `meta` keys `cookiejar` and `dont_merge_cookies`, and the
    settings COOKIES_ENABLED and COOKIES_DEBUG.
    """

    def __init__(self, *, debug: bool) -> None:
        self._debug = debug

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(debug=crawler.settings.getbool("COOKIES_DEBUG"))

    async def process_request(self, request: Request) -> None:
        state = CURRENT.get()
        if (
            not state
            or request.meta.get("dont_merge_cookies")
            or not (url := state.url_of(request))
        ):
            return
        with state.fatal_errors():
            if request.cookies:
                await self._keep(state, request, url, _as_set_cookies(request))
            # The first release carried the cookies of a redirect chain in its requests.
            for source, text in state.job.request.cookies or ():
                await self._keep(state, request, source, [text.encode("cp437")])
            store, label = state.runtime.cookies, request.meta.get("cookiejar")
            header = await store.header_for(state.job, url, label)
        dict.pop(request.headers, b"Cookie", None)
        if header:
            request.headers["Cookie"] = header
            if self._debug:
                logger.info("sending cookies to %s: %r", site_at(url), header)

    async def process_response(self, request: Request, response: Response) -> Response:
        headers = dict.get(response.headers, b"Set-Cookie")
        if not headers or request.meta.get("dont_merge_cookies"):
            return response
        state = CURRENT.get()
        if state and state.job.options.keep_cookies and (url := state.url_of(request)):
            # A login form often starts a new session, which would replace the one that works.
            login = state.job.options.login
            if login and asks_for_password(response.body.decode("latin-1"), login["fields"]):
                return response
            if self._debug:
                logger.info("received cookies from %s: %r", site_at(url), headers)
            with state.fatal_errors():
                await self._keep(state, request, url, headers)
        return response

    async def _keep(
        self, state: JobState, request: Request, url: str, headers: list[bytes]
    ) -> None:
        job, runtime, label = state.job, state.runtime, request.meta.get("cookiejar")
        cookies: list[Cookie] = parse_set_cookies(headers, url, time.time())
        changes = await runtime.cookies.changes_among(job, url, cookies, label)
        # A late answer to a request of a lapsed session must not replace the new session's cookie.
        if changes and not (job.login and await runtime.logins.is_outdated(job)):
            await runtime.cookies.keep(job, site_at(url), changes, label)


def _as_set_cookies(request: Request) -> list[bytes]:
    """`Request.cookies` is a dict of names and values, or a list of dicts with more fields."""
    given: Any = request.cookies
    if isinstance(given, Mapping):
        given = [{"name": name, "value": value} for name, value in given.items()]
    headers = []
    for cookie in given:
        if cookie.get("name") is None or cookie.get("value") is None:
            logger.warning("a cookie of %s has no name or no value, and is not sent", request)
            continue
        parts = [_as_bytes(cookie["name"]) + b"=" + _as_bytes(cookie["value"])]
        parts += [
            b"%b=%b" % (k.encode(), _as_bytes(cookie[k]))
            for k in ("path", "domain")
            if cookie.get(k)
        ]
        if cookie.get("secure", request.url.startswith("https:")):
            parts.append(b"Secure")
        headers.append(b"; ".join(parts))
    return headers


def _as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()
