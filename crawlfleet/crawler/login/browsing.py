"""Fetches pages outside the queue as a browser's tab would: through redirects, with cookies."""

import asyncio
import time
from dataclasses import dataclass

from crawlfleet.crawler.config import referer_for
from crawlfleet.crawler.fetch.cookies import CookieStore
from crawlfleet.crawler.fetch.fetcher import Fetcher
from crawlfleet.crawler.fetch.redirects import MAX_REDIRECTS, redirect_target
from crawlfleet.crawler.fetch.transport import FetchRequest, header_values
from crawlfleet.crawler.job import Job
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.web.cookies import Cookie, cookie_header, merge_cookie_headers, parse_set_cookies
from crawlfleet.web.document import Document, read_document
from crawlfleet.web.domains import site_at
from crawlfleet.web.markup import text_of
from crawlfleet.web.page_redirects import page_redirect
from crawlfleet.web.urls import drops_tls, host_of, origin_of

# A login form and the page after it are not counted against MEMORY_MB, so they are cut here.
MAX_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class ShownPage:
    """The page that a request and its redirects have ended at."""

    status: int
    document: Document
    redirected: bool


async def shows(document: Document, text: str) -> bool:
    """Whether `text` is in the page's source, or in what a reader sees of it."""
    source = document.text or ""
    return text in source or " ".join(text.split()) in await asyncio.to_thread(text_of, source)


class Tab:
    """Every request keeps its domain's limits. Cookies that sites set stay in `received`.

    With no `cookies` it starts with none, and so sees a site as a stranger does.
    """

    def __init__(
        self, settings: Settings, fetcher: Fetcher, job: Job, cookies: CookieStore | None
    ) -> None:
        self._settings = settings
        self._fetcher = fetcher
        self._job = job
        self._cookies = cookies
        self.received: dict[str, list[Cookie]] = {}
        """By site."""

    async def open(self, url: str, *, form: bytes | None = None, referer: str = "") -> ShownPage:
        """GET the URL, or POST `form` to it. Raises FetchError."""
        visited: list[str] = []
        while len(visited) <= MAX_REDIRECTS:
            reply = await self._fetch(url, form, referer)
            document = await asyncio.to_thread(
                read_document, url, reply.body, _last(reply, b"content-type"), want_links=False
            )
            visited.append(url)
            target = redirect_target(reply.status, header_values(reply, b"location"), url)
            if not target and reply.status == 200 and not await self._shows_success(document):
                types = _last(reply, b"content-type"), _last(reply, b"refresh")
                redirect = page_redirect(url, reply.body, *types)
                target = redirect.url if redirect and redirect.url not in visited else None
            if not target:
                return ShownPage(reply.status, document, redirected=len(visited) > 1)
            # The form holds a password, so it does not follow a redirect to another site, or
            # from https to http.
            leaves = site_at(target) != site_at(url) or drops_tls(url, target)
            if reply.status not in (307, 308) or leaves:
                form = None
            url = target
        raise FetchError("redirect_loop", f"no page after {MAX_REDIRECTS} redirects", retry=False)

    def lacks_tls(self, url: str) -> bool:
        """Whether `url` is plain http on an https seed's site, which the login did not ask for."""
        job, login = self._job, self._job.options.login
        asked_for = login is not None and login["url"].lower().startswith("http:")
        return not asked_for and job.config.lacks_tls(job.request, url)

    async def _shows_success(self, document: Document) -> bool:
        login = self._job.options.login
        return login is not None and await shows(document, login["success"])

    async def _fetch(self, url: str, form: bytes | None, referer: str) -> Reply:
        job, site = self._job, site_at(url)
        headers = job.config.default_headers | job.config.given_headers(job.request, url)
        headers.pop(b"Content-Type", None)
        given = headers.pop(b"Cookie", [])
        cookies = self.received.get(site, [])
        if self._cookies:
            cookies = [*await self._cookies.cookies_for(job, url), *cookies]
        else:
            given = []
        if self.lacks_tls(url):
            given, cookies = [], []
        if cookie := merge_cookie_headers(given, [cookie_header(cookies, url, time.time())]):
            headers[b"Cookie"] = [cookie]
        if sent_referer := referer and referer_for(referer, url):
            headers[b"Referer"] = [sent_referer.encode()]
        if form is not None:
            headers[b"Content-Type"] = [b"application/x-www-form-urlencoded"]
            headers[b"Origin"] = [origin_of(referer or url).encode()]
        request = FetchRequest(
            url,
            headers,
            MAX_BYTES,
            ip=job.request.ip if host_of(url) == host_of(job.request.url) else "",
            method="GET" if form is None else "POST",
            body=form or b"",
            verify_tls=job.options.verify_tls,
            run=job.request.run,
        )
        reply = await self._fetcher.fetch_unqueued(request, self._settings.give_up_seconds)
        if new := parse_set_cookies(header_values(reply, b"set-cookie"), url, time.time()):
            self.received.setdefault(site, []).extend(new)
        return reply


def _last(reply: Reply, name: bytes) -> bytes | None:
    values = header_values(reply, name)
    return values[-1] if values else None
