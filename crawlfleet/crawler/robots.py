"""Fetches robots.txt for the whole cluster, and reads what any crawler has fetched."""

from dataclasses import replace

from crawlfleet.crawler.cookies import cookie_header, with_cookies
from crawlfleet.crawler.courier import Courier
from crawlfleet.crawler.fetcher import Fetch, Fetcher, header_values
from crawlfleet.crawler.job import Again, Job, Outcome
from crawlfleet.crawler.redirects import is_loop, redirect_target
from crawlfleet.crawler.robots_cache import RobotsCache
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.leases import Lease
from crawlfleet.frontier.robots import pack_robots, read_robots
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.web.robots import MAX_ROBOTS_BYTES, Robots
from crawlfleet.web.urls import host_of, origin_of

NO_RULES = Robots(b"", "http://localhost/robots.txt")


class RobotsKeeper:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        admission: Admission,
        courier: Courier,
        fetcher: Fetcher,
    ) -> None:
        self._settings = settings
        self._store = store
        self._admission = admission
        self._courier = courier
        self._fetcher = fetcher
        self._cache = RobotsCache()

    async def rules_for(self, lease: Lease) -> Robots | None:
        """None if they have expired since the lease."""
        if lease.robots_version is None:
            return NO_RULES
        origin = origin_of(lease.request.url)
        if rules := self._cache.get(origin, lease.robots_version):
            return rules
        body = await read_robots(self._store, lease.permit.partition, origin)
        return None if body is None else await self._cache.parse(origin, body, lease.robots_version)

    async def refresh(self, job: Job) -> Outcome:
        """Spend the lease on robots.txt. If the origin is out of reach, its request has failed."""
        request, plan, settings = job.request, job.plan, self._settings
        origin = origin_of(request.url)
        fetch = Fetch(
            origin + "/robots.txt",
            plan.harmless_headers,
            MAX_ROBOTS_BYTES,
            hint=request.ip,
            verify_tls=plan.options.verify_tls,
        )
        try:
            reply = await self._fetcher.fetch(job.lease.permit, fetch, judge_origin=False)
        except FetchError as error:
            job.findings = self._fetcher.findings_of(error)
            if job.findings:
                # An origin that has never answered gets one request's retries for its whole queue.
                seconds = settings.retry_seconds * (2**settings.retries - 1)
                job.findings["give_up_new"] = min(seconds, settings.give_up_seconds) * 1000
            error.message += " (asking for robots.txt)"
            return job.retry_or_fail(error, settings)
        try:
            body = await self._body_of(reply, fetch)
        except FetchError as error:
            if error.retry:
                job.findings = self._fetcher.failure("robots", f"robots.txt: {error.message}")
                return Again()
            # RFC 9309: a file that is not to be had allows everything.
            body = b""
        delay = (await self._cache.parse(origin, body)).crawl_delay(plan.user_agent)
        robots = pack_robots(body, delay, settings.robots_seconds)
        job.findings = {"answered": True, "robots": robots}
        return Again()

    async def _body_of(self, reply: Reply, fetch: Fetch) -> bytes:
        """Each redirect waits for a permit of the domain that it leads to."""
        first = fetch
        via: list[str] = []
        cookies: list[list[str]] = []
        while url := redirect_target(reply, fetch.url):
            via.append(fetch.url)
            cookies = with_cookies(cookies, fetch.url, header_values(reply, b"set-cookie"))
            if is_loop(via, url, has_cookies=bool(cookies)):
                break
            cookie = cookie_header(cookies, url, b"")
            fetch = replace(
                first,
                url=url,
                hint=first.hint if host_of(url) == host_of(first.url) else "",
                headers=first.headers | ({b"Cookie": [cookie]} if cookie else {}),
            )
            domain = self._admission.domain_of(url)
            permit = await self._courier.borrow(domain, self._settings.give_up_seconds)
            if permit is None:
                raise FetchError("robots", f"{domain} is banned or at its limit", retry=True)
            try:
                reply = await self._fetcher.fetch(permit, fetch, judge_origin=False)
            finally:
                self._courier.settle(permit)
        if reply.status == 429 or reply.status >= 500:
            raise FetchError("robots", f"the site answers {reply.status}", retry=True)
        return reply.body if 200 <= reply.status < 300 else b""
