"""Asks for something that is known to have worked, to find out whose fault a failure is."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.fetch.fetcher import Fetcher
from crawlfleet.crawler.fetch.robots_cache import StoredRules
from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.outages.attempts import Attempt
from crawlfleet.crawler.outages.evidence import Route
from crawlfleet.crawler.outages.gateways import is_from_cache, turns_stranger_away, uncached
from crawlfleet.crawler.outages.news import trouble_in
from crawlfleet.frontier.latest import read_latest
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import origin_of

# How long a check waits for its domain's limits: at the failing site, and at another one.
SITE_SECONDS, OTHER_SITE_SECONDS = 60.0, 2.0
# A check needs only the reply's status.
CHECK_BYTES = 16 * 1024
KNOWN_SITES = 3
# A site that gave another crawler a page this recently is taken to be up.
FRESH_SECONDS = 5.0


class Checks:
    """Each check is a GET that keeps its domain's limits, and is first sent with no credentials."""

    def __init__(
        self, settings: Settings, store: Store, fetcher: Fetcher, robots: StoredRules
    ) -> None:
        self._store = store
        self._fetcher = fetcher
        self._robots = robots
        self._retry_seconds = settings.retry_seconds
        # The origins that answered last, each with the address that its seed gave.
        self._known: deque[tuple[str, str]] = deque(maxlen=KNOWN_SITES)
        self.answer_seconds = 1.5 * min(settings.retry_seconds, 1)
        """At the default rate of one request a second, a site's next answer comes this soon."""

    def note_answer(self, attempt: Attempt, sent_at: float) -> None:
        attempt.evidence.note_answer(sent_at)
        if route := attempt.route:
            route.note_answer(sent_at)
            route.failures_in_a_row = 0
            if (known := (attempt.site.origin, attempt.request.ip)) not in self._known:
                self._known.appendleft(known)

    async def site_fails(self, attempt: Attempt, good_url: str) -> bool:
        """Whether the site has answered nothing since the attempt, and fails on `good_url` too."""

        async def check_fails() -> bool:
            result = await self.ask_site(attempt, good_url, attempt.request.proxy)
            if isinstance(result, Reply) and not trouble_in(result):
                self.note_answer(attempt, time.monotonic())
            return bool(result and trouble_in(result))

        return await attempt.evidence.failed_since(
            attempt.sent_at, self.answer_seconds, check_fails
        )

    async def network_fails(self, attempt: Attempt, route: Route, *, doubted: bool) -> bool:
        """Whether other sites fail on the attempt's route too. If `doubted`, they did before."""
        # If the network has worked at any time since the request's first attempt, then one of its
        # attempts failed without that excuse.
        span = self._retry_seconds * (2 ** min(attempt.job.request.attempts, 6) - 1)
        if doubted or route.last_check_failed:
            span = 0
        elif not attempt.is_last:
            span = max(span, 3 * self._retry_seconds)
        check_fails = partial(self._known_sites_fail, attempt, route)
        return await route.failed_since(attempt.sent_at - span, self.answer_seconds, check_fails)

    async def ask_site(self, attempt: Attempt, url: str, proxy: str) -> Reply | FetchError | None:
        """None if the limits allow no request in time."""
        job, site = attempt.job, attempt.site
        ask = partial(self._ask, attempt, ip=attempt.request.ip, proxy=proxy, seconds=SITE_SECONDS)
        if url == site.robots_url or not await self._is_allowed(job, url):
            return await ask(site.robots_url)
        result, headers = await ask(url), None
        # A gateway that guards or caches the page answers even while its server is down.
        signed = site.signed_page
        if signed and signed.run == job.request.run and _is(turns_stranger_away, result):
            url, headers = signed.url, signed.headers
            result = await ask(url, headers=headers)
        if _is(is_from_cache, result) and await self._is_allowed(job, fresh := uncached(url)):
            result = await ask(fresh, headers=headers)
        return result

    async def _is_allowed(self, job: Job, url: str) -> bool:
        if not job.options.obey_robots:
            return True
        rules = await self._robots.rules_for(job.lease)
        return bool(rules and rules.allows(url, job.config.user_agent))

    async def _known_sites_fail(self, attempt: Attempt, route: Route) -> bool:
        pages = (await read_latest(self._store)).pages
        delivered = {origin_of(page.url): page.time for page in reversed(pages)}
        own, proxy = dict(self._known), attempt.request.proxy
        known = [o for o in own | dict.fromkeys(delivered) if o != attempt.site.origin]
        signs = 0
        for origin in known[:KNOWN_SITES]:
            url, ip = origin + "/robots.txt", own.get(origin, "")
            result = await self._ask(attempt, url, ip, proxy, OTHER_SITE_SECONDS)
            if isinstance(result, Reply) and not (proxy and trouble_in(result)):
                route.note_answer(time.monotonic())
                return False
            if result and trouble_in(result):
                # One site that refuses may be down by itself, unless it answers other crawlers.
                refuses = isinstance(result, Reply) or result.refused
                is_fresh = time.time() - delivered.get(origin, 0) < FRESH_SECONDS
                signs += 1 if refuses and (origin in own or not is_fresh) else 2
        return signs >= 2

    async def _ask(
        self,
        attempt: Attempt,
        url: str,
        ip: str,
        proxy: str,
        seconds: float,
        headers: Headers | None = None,
    ) -> Reply | FetchError | None:
        # A cache in front of the site would answer even while the site is down.
        headers = (headers or attempt.job.config.harmless_headers) | {
            b"Cache-Control": [b"no-cache"]
        }
        verify = attempt.request.verify_tls
        request = FetchRequest(url, headers, CHECK_BYTES, ip=ip, verify_tls=verify, proxy=proxy)
        request = request._replace(run=attempt.job.request.run)
        try:
            return await self._fetcher.fetch_check(request, seconds)
        except FetchError as error:
            return error


def _is(test: Callable[[Reply], bool], result: Reply | FetchError | None) -> bool:
    return isinstance(result, Reply) and not trouble_in(result) and test(result)
