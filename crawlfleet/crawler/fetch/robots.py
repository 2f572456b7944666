"""Fetches robots.txt for the whole cluster."""

import time
from dataclasses import replace

from crawlfleet.crawler.fetch.fetcher import Fetcher
from crawlfleet.crawler.fetch.redirects import MAX_REDIRECTS, redirect_target
from crawlfleet.crawler.fetch.retries import retry
from crawlfleet.crawler.fetch.robots_cache import RobotsCache
from crawlfleet.crawler.fetch.transport import FetchRequest, header_values
from crawlfleet.crawler.job import Again, Failed, Job, Outcome
from crawlfleet.crawler.outages.judge import OutageJudge
from crawlfleet.crawler.outages.news import news_of_new_origin, origin_failure
from crawlfleet.frontier.reports import ErrorInfo
from crawlfleet.frontier.robots import pack_robots
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.web.cookies import Cookie, cookie_header, parse_set_cookies
from crawlfleet.web.robots import MAX_ROBOTS_BYTES
from crawlfleet.web.urls import host_of, origin_of


class RobotsTxt:
    """Fetches an origin's rules when the frontier asks for that."""

    def __init__(
        self,
        settings: Settings,
        cache: RobotsCache,
        fetcher: Fetcher,
        outages: OutageJudge,
        partitions: int,
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._fetcher = fetcher
        self._outages = outages
        self._partitions = partitions

    async def fetch(self, job: Job, proxy: str = "") -> Outcome:
        """Spend the lease on robots.txt. If the origin is out of reach, its request has failed."""
        origin = origin_of(job.request.url)
        request = FetchRequest(
            origin + "/robots.txt",
            job.config.harmless_headers,
            MAX_ROBOTS_BYTES,
            ip=job.request.ip,
            verify_tls=job.options.verify_tls,
            proxy=proxy,
            run=job.request.run,
        )
        is_last = job.request.attempts >= self._settings.retries
        try:
            reply = await self._outages.fetch(job, request, is_last=is_last)
        except FetchError as error:
            return self._unreachable(job, error)
        try:
            body = await self._body_of(reply, request)
        except FetchError as error:
            if error.retry:
                trouble = ErrorInfo(kind="robots", message=f"robots.txt: {error.message}")
                return Again(origin=origin_failure(trouble, self._settings))
            # RFC 9309: a file that is not to be had allows everything.
            body = b""
        rules = await self._cache.parse(origin, body) if body else None
        delay = rules.crawl_delay(job.config.user_agent) if rules else 0
        robots = pack_robots(body, delay, self._settings, self._partitions)
        return Again(origin={"answered": True, "robots": robots})

    def _unreachable(self, job: Job, error: FetchError) -> Outcome:
        settings = self._settings
        if news := news_of_new_origin(error, settings):
            # An origin that has never answered gets one request's retries for its whole queue.
            seconds = settings.retry_seconds * (2**settings.retries - 1)
            news["give_up_new"] = min(seconds, settings.give_up_seconds) * 1000
        if error.retry and job.request.attempts < settings.retries:
            return replace(retry(job.request, settings), origin=news)
        return Failed(error.kind, f"{error.message} (asking for robots.txt)", origin=news)

    async def _body_of(self, reply: Reply, request: FetchRequest) -> bytes:
        """Each redirect waits for a permit of the domain that it leads to."""
        first = request
        via: list[str] = []
        cookies: list[Cookie] = []
        while url := redirect_target(reply.status, header_values(reply, b"location"), request.url):
            via.append(request.url)
            cookies += parse_set_cookies(
                header_values(reply, b"set-cookie"), request.url, time.time()
            )
            # The origin's whole queue waits for this file, so a loop is given up early.
            if len(via) > MAX_REDIRECTS or via.count(url) > (2 if cookies else 1):
                break
            cookie = cookie_header(cookies, url, time.time())
            request = first._replace(
                url=url,
                ip=first.ip if host_of(url) == host_of(first.url) else "",
                headers=first.headers | ({b"Cookie": [cookie]} if cookie else {}),
            )
            reply = await self._fetcher.fetch_unqueued(request, self._settings.give_up_seconds)
        if reply.status == 429 or reply.status >= 500:
            raise FetchError("robots", f"the site answers {reply.status}", retry=True)
        if not 200 <= reply.status < 300:
            return b""
        # The rule that matters may be in the missing part. RFC 9309 does allow a limit on size.
        if reply.truncated and len(reply.body) < MAX_ROBOTS_BYTES:
            raise FetchError("robots", "the file is cut short", retry=True)
        return reply.body
