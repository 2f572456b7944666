"""Decides what becomes of each request of one page, and fetches those that are allowed."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.fetch.http import HttpTransport
from crawlfleet.crawler.fetch.transport import FetchRequest, Transport
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.render.cache import ResourceCache, seconds_to_keep
from crawlfleet.crawler.render.clock import PageClock
from crawlfleet.crawler.render.requests import BrowserRequest
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import MIB
from crawlfleet.web.compression import ACCEPT_ENCODING
from crawlfleet.web.cookies import merge_cookie_headers
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import host_of, origin_of, resolve, target_of, without_login

MAX_REQUESTS = 1000
MAX_RESOURCE_BYTES = 32 * MIB
MAX_PAGE_BYTES = 256 * MIB
REQUESTS_AT_ONCE = 6
# How long a request waits for the limits of the page's own domain, and for those of another.
PATIENCE_SECONDS, PATIENCE_ELSEWHERE_SECONDS = 900, 60
# A page that asks for the same thing more often than this is polling, and is not waited for.
MAX_REPEATS = 3

_CODE = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight", "Document", "Other")
_PICTURES = ("Image", "Font")
_RETRIED = (408, 429, 500, 502, 503, 504, 522, 524)
# A time or a random number, by which a page makes the URL of each poll differ.
_CACHE_BUSTER = re.compile(rb"\b(?:1\d{12}|0\.\d{8,})\b")


class _Announcing:
    """A transport that says when its request has got a permit."""

    def __init__(self, transport: Transport, announce: Callable[[], None]) -> None:
        self._transport = transport
        self._announce = announce

    async def send(
        self, request: FetchRequest, addresses: list[str], on_send: Callable[[], None]
    ) -> Reply:
        self._announce()
        return await self._transport.send(request, addresses, on_send)


class Traffic:
    """The requests of one page. Each takes a permit of its domain, and passes the address guard."""

    def __init__(self, runtime: Runtime, job: Job, cache: ResourceCache) -> None:
        self.clock = PageClock(runtime.settings.render_seconds)
        self.lost: list[str] = []
        """What the page has asked of its own site in vain, with the reason."""
        self.lost_elsewhere: list[str] = []
        """The same for other sites, and for what many pages do well without."""
        self.missing_scripts: set[str] = set()
        """Those losses that are scripts which the site says it does not have."""
        self._runtime = runtime
        self._job = job
        self._cache = cache
        self._site = site_at(job.request.url)
        self._places = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._asked: Counter[int] = Counter()
        self._bytes = 0

    async def answer(self, request: BrowserRequest) -> Reply | None:
        """None if the request is to fail."""
        url = resolve(request.url)
        if url is None or not self._is_wanted(request, url):
            return None
        same = hash(_CACHE_BUSTER.sub(b"", url.encode() + request.body))
        self._asked[same] += 1
        is_poll = self._asked[same] > MAX_REPEATS
        with ExitStack() as stack:
            if not is_poll:
                stack.enter_context(self.clock.request())
            try:
                reply = await self._answer(request, url, is_poll=is_poll)
            except FetchError as error:
                self._note_loss(request, url, error.message, harmless=is_poll)
                return None
        if reply.status >= 400:
            # Pages probe for what may not exist, and ask who the visitor is.
            usual = reply.status < 500 and reply.status != 429 and request.kind != "Script"
            self._note_loss(request, url, f"status {reply.status}", harmless=is_poll or usual)
            if request.kind == "Script" and reply.status in (404, 410):
                self.missing_scripts.add(_loss(url, f"status {reply.status}"))
        return reply

    async def open_socket(self, url: str, transport: Transport) -> bool:
        """Let `transport` connect to the URL's host, as a request would."""
        self._asked[same := hash(url)] += 1
        if self._asked[same] > MAX_REPEATS or self._asked.total() > MAX_REQUESTS:
            return False
        try:
            with self.clock.request():
                await self._send(FetchRequest(url, {}, 0), transport, is_poll=False)
        except FetchError as error:
            self.lost_elsewhere.append(f"a WebSocket to {host_of(url)}: {error.message}")
            return False
        return True

    def _is_wanted(self, request: BrowserRequest, url: str) -> bool:
        if request.kind == "EventSource":
            self.lost_elsewhere.append(_loss(url, "event streams are not read"))
        if request.kind == "Document" and self._job.is_unsafe(url):
            return False
        if self._job.options.screenshot:
            return request.kind in (*_CODE, *_DATA, *_PICTURES)
        # No frame's content is in the record, so those of other sites would only cost time.
        if request.kind == "Document":
            return site_at(url) == self._site
        return request.kind in (*_CODE, *_DATA)

    async def _answer(self, request: BrowserRequest, url: str, *, is_poll: bool) -> Reply:
        await self._check(url)
        fetch = partial(self._fetch, request, url, is_poll=is_poll)
        if request.method != "GET" or request.kind == "Document" or b"Range" in request.headers:
            return await fetch()
        queued, is_static = self._job.request, request.kind in (*_CODE, *_PICTURES)
        # A reply may depend on the crawl's credentials, and on who asks across origins.
        origin = request.headers.get(b"Origin", [b""])[0].decode()
        key = (queued.run, str(queued.options), url, origin)
        reply = await self._cache.get(key, fetch, is_static=is_static)
        if is_static and (seconds := seconds_to_keep(reply, is_static=True)):
            # The browser then keeps it too, with its compiled code, and does not ask again.
            dropped = (b"cache-control", b"pragma", b"date", b"age", b"vary")
            headers = [pair for pair in reply.headers if pair[0].lower() not in dropped]
            return replace(reply, headers=[*headers, (b"Cache-Control", b"max-age=%d" % seconds)])
        return reply

    async def _check(self, url: str) -> None:
        job, cause = self._job, None
        if self._asked.total() > MAX_REQUESTS:
            cause = f"the page has made over {MAX_REQUESTS} requests"
        elif self._bytes > MAX_PAGE_BYTES:
            cause = f"the page has loaded over {MAX_PAGE_BYTES // MIB} MB"
        elif job.options.obey_robots and origin_of(url) == origin_of(job.request.url):
            rules = await self._runtime.rules.rules_for(job.lease)
            if rules and not rules.allows(url, job.config.user_agent):
                cause = "robots.txt disallows it"
        if cause:
            raise FetchError("render", cause, retry=False)

    async def _fetch(self, request: BrowserRequest, url: str, *, is_poll: bool) -> Reply:
        page_url, settings = self._job.request.url, self._runtime.settings
        if origin_of(url) == origin_of(page_url):
            # The page's URL may hold a user name and a password.
            url = "/".join(page_url.split("/", 3)[:3]) + target_of(url)
        fetch = FetchRequest(
            url,
            self._headers(request, url),
            MAX_RESOURCE_BYTES,
            method=request.method,
            body=request.body,
            verify_tls=self._job.options.verify_tls,
        )
        repeatable = request.method == "GET" and not is_poll and self._is_own(url)
        transport, retries = HttpTransport(self._runtime.client), settings.retries * repeatable
        attempt = 0
        while True:
            try:
                reply = await self._send(fetch, transport, is_poll=is_poll)
                if reply.truncated:
                    raise FetchError("render", "its body is cut short", retry=reply.broke_off)
                if reply.status not in _RETRIED or attempt == retries:
                    self._bytes += len(reply.body)
                    return reply
            except FetchError as error:
                if not error.retry or attempt == retries:
                    raise
            with self.clock.paused():
                await asyncio.sleep(settings.retry_seconds * 2**attempt)
            attempt += 1

    async def _send(self, request: FetchRequest, transport: Transport, *, is_poll: bool) -> Reply:
        queued = self._job.request
        request = request._replace(
            ip=queued.ip if host_of(request.url) == host_of(queued.url) else "",
            run=queued.run,
            outwait_ban=False,
        )
        patience = PATIENCE_SECONDS if self._is_own(request.url) else PATIENCE_ELSEWHERE_SECONDS
        async with self._places:
            if is_poll:
                return await self._runtime.fetcher.fetch_unqueued(request, patience, transport)
            with self.clock.paused() as resume:
                transport = _Announcing(transport, resume)
                return await self._runtime.fetcher.fetch_unqueued(request, patience, transport)

    def _headers(self, request: BrowserRequest, url: str) -> Headers:
        """The crawl's credentials go along only if both the page and the URL may have them."""
        config, queued = self._job.config, self._job.request
        own = request.headers | {b"Accept-Encoding": [ACCEPT_ENCODING]}
        if config.lacks_tls(queued, url):
            own.pop(b"Cookie", None)
        if not self._is_own(url):
            return own
        given = dict(config.given_headers(queued, url))
        # Those describe the seed's own request.
        for name in (b"Accept", b"Content-Type"):
            given.pop(name, None)
        if b"Cookie" in given:
            own[b"Cookie"] = [merge_cookie_headers(given[b"Cookie"], own.get(b"Cookie", []))]
        return given | own

    def _is_own(self, url: str) -> bool:
        return site_at(url) == self._site

    def _note_loss(self, request: BrowserRequest, url: str, cause: str, *, harmless: bool) -> None:
        if request.kind in ("Script", *_DATA):
            matters = self._is_own(url) and not harmless and request.kind != "Document"
            losses = self.lost if matters else self.lost_elsewhere
            losses.append(_loss(url, cause))


def _loss(url: str, cause: str) -> str:
    return f"{without_login(url)[:200]}: {cause}"
