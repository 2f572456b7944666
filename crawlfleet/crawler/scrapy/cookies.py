"""Scrapy's cookie middleware, with its jars in Redis so that a session follows its crawl."""

from collections.abc import Callable, Iterable
from http.cookiejar import Cookie
from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawlfleet.crawler.scrapy.job_state import CURRENT
from crawlfleet.frontier.cookies import swap_cookies
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils import jsonio
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import resolve

MAX_COOKIE_CHARACTERS = 8192


class SharedCookiesMiddleware(CookiesMiddleware):
    """A jar per run, `cookiejar` and site, read before each request and written as it changes."""

    async def process_request(self, request: Request) -> None:  # type: ignore[override]
        step = super().process_request
        await self._with_jar(request, lambda: step(request))

    async def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        step = super().process_response
        if "Set-Cookie" in response.headers:
            await self._with_jar(request, lambda: step(request, response))
        return response

    def _process_cookies(
        self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request
    ) -> None:
        # Scrapy's own downloads the public suffix list; a jar per site needs no such check.
        for cookie in cookies:
            jar.set_cookie_if_ok(cookie, request)

    async def _with_jar(self, request: Request, step: Callable[[], object]) -> None:
        state, url, label = CURRENT.get(), resolve(request.url), request.meta.get("cookiejar")
        if state is None or state.job.request.kind is not Kind.SPIDER:
            return
        if url is None or request.meta.get("dont_merge_cookies"):
            return
        place = (state.runtime.store, state.job.request.run, f"{site_at(url)} {label!a}")
        before, jar = await swap_cookies(*place, {}), CookieJar()
        for stored in before.values():
            jar.set_cookie(Cookie(**jsonio.decode(stored), rest={}))
        self.jars[label] = jar
        try:
            step()
        finally:
            del self.jars[label]
        after = dict(map(_stored, jar))
        changes: dict[str, str | bool] = dict.fromkeys(before.keys() - after.keys(), False)
        for identity, stored in after.items():
            if before.get(identity) != stored and len(stored) <= MAX_COOKIE_CHARACTERS:
                changes[identity] = stored
        if changes:
            await swap_cookies(*place, changes)


def _stored(cookie: Cookie) -> tuple[str, str]:
    fields: dict[str, Any] = {k: v for k, v in vars(cookie).items() if k != "_rest"}
    return ascii((cookie.domain, cookie.path, cookie.name)), jsonio.encode(fields).decode()
