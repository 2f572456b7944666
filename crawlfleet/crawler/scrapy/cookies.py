"""The cookie middleware of every spider, in place of Scrapy's."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlfleet.crawler.job import Failed
from crawlfleet.crawler.scrapy.job_state import CURRENT, EndJob, JobState
from crawlfleet.web.cookies import Cookie, cookie_header, parse_set_cookies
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
            store, label = state.runtime.cookies, request.meta.get("cookiejar")
            cookies = await store.cookies_for(state.job, url, label)
        if request is state.request:
            # Chains that run side by side may each be given a cookie of the same name, such as
            # the `state` of a sign-on. Each must send its own, whatever the jar has by now.
            lacks_tls = state.job.config.lacks_tls(state.job.request, url)
            for source, text in state.job.request.cookies or ():
                if lacks_tls and source.startswith("https:"):
                    continue
                cookies += parse_set_cookies([text.encode("cp437")], source, time.time())
        header = cookie_header(cookies, url, time.time()) if cookies else b""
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
            if login := state.job.options.login:
                html = response.body.decode("latin-1")
                if await asyncio.to_thread(asks_for_password, html, login["fields"]):
                    return response
            if self._debug:
                logger.info("received cookies from %s: %r", site_at(url), headers)
            with state.fatal_errors():
                await self._keep(state, request, url, headers)
            # Under a login, only the jar knows which session is the current one.
            if request is state.request and not login:
                state.set_cookies = headers
        return response

    async def _keep(
        self, state: JobState, request: Request, url: str, headers: list[bytes]
    ) -> None:
        job, runtime, label = state.job, state.runtime, request.meta.get("cookiejar")
        if job.config.lacks_tls(job.request, url):
            # A stranger's new session must not replace the one that works over https.
            return
        cookies: list[Cookie] = parse_set_cookies(headers, url, time.time())
        changes = await runtime.cookies.changes_among(job, url, cookies, label)
        # A late answer to a request of a lapsed session must not replace the new session's cookie.
        if changes and not (job.login and await runtime.logins.is_outdated(job)):
            await runtime.cookies.keep(job, site_at(url), changes, label)


class NoCookiesMiddleware:
    """Stands in where a project has switched the other off, so that no option is ignored."""

    async def process_request(self, request: Request) -> None:
        state = CURRENT.get()
        if not state or request is not state.request:
            return
        options = state.job.options
        if options.login or options.cookies:
            name, kind = ("login", "login") if options.login else ("cookies", "spider_error")
            message = (
                f"the option {name} cannot work, since the Scrapy project has COOKIES_ENABLED off "
                "or has replaced Scrapy's CookiesMiddleware"
            )
            raise EndJob(Failed(kind, message))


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
