"""Fetches robots.txt for the whole cluster, and reads what any crawler has fetched."""

from collections import OrderedDict
from dataclasses import replace

from crawlfleet.crawler.courier import Courier
from crawlfleet.crawler.fetcher import Fetch, Fetcher
from crawlfleet.crawler.job import Again, Job, Outcome
from crawlfleet.crawler.redirects import MAX_REDIRECTS, redirect_target
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.leases import Lease, pack_robots, read_robots
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.web.robots import MAX_ROBOTS_BYTES, Robots
from crawlfleet.web.urls import host_of, origin_of

# In bytes of robots.txt; each file also counts for a kilobyte.
CACHE_BYTES = 4_000_000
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
        self._cache: OrderedDict[tuple[str, int], tuple[Robots, int]] = OrderedDict()
        self._cached_bytes = 0

    async def rules_for(self, lease: Lease) -> Robots | None:
        """None if they have expired since the lease."""
        if lease.rules is None:
            return NO_RULES
        key = (origin_of(lease.request.url), lease.rules)
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key][0]
        body = await read_robots(self._store, lease.slot.partition, key[0])
        if body is None:
            return None
        robots, size = Robots(body, key[0] + "/robots.txt"), len(body) + 1000
        if key not in self._cache:
            self._cache[key] = (robots, size)
            self._cached_bytes += size
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]
        return robots

    async def refresh(self, job: Job) -> Outcome:
        """Spend the lease on robots.txt. If the origin is out of reach, its request has failed."""
        request, plan = job.request, job.plan
        fetch = Fetch(
            origin_of(request.url) + "/robots.txt",
            plan.harmless_headers,
            MAX_ROBOTS_BYTES,
            hint=request.ip,
            verify_tls=plan.options.verify_tls,
        )
        try:
            reply = await self._fetcher.fetch(job.lease.slot, fetch, judge_origin=False)
        except FetchError as error:
            job.findings = self._fetcher.findings_of(error)
            return job.retry_or_fail(error, self._settings)
        try:
            body = await self._body_of(reply, fetch)
        except FetchError as error:
            if error.retry:
                job.findings = self._fetcher.failure("robots", f"robots.txt: {error.message}")
                return Again()
            # RFC 9309: a file that is not to be had allows everything.
            body = b""
        delay = Robots(body, fetch.url).crawl_delay(plan.user_agent)
        robots = pack_robots(body, delay, self._settings.robots_seconds)
        job.findings = {"answered": True, "robots": robots}
        return Again()

    async def _body_of(self, reply: Reply, fetch: Fetch) -> bytes:
        """Each redirect waits for a slot of the domain that it leads to."""
        for _ in range(MAX_REDIRECTS // 2):
            url = redirect_target(reply, fetch.url)
            if url is None:
                break
            hint = fetch.hint if host_of(url) == host_of(fetch.url) else ""
            fetch, domain = replace(fetch, url=url, hint=hint), self._admission.domain_of(url)
            slot = await self._courier.borrow(domain, self._settings.give_up_seconds)
            if slot is None:
                raise FetchError("robots", f"{domain} is banned or at its limit", retry=True)
            try:
                reply = await self._fetcher.fetch(slot, fetch, judge_origin=False)
            finally:
                self._courier.settle(slot)
        if reply.status == 429 or reply.status >= 500:
            raise FetchError("robots", f"the site answers {reply.status}", retry=True)
        return reply.body if 200 <= reply.status < 300 else b""
