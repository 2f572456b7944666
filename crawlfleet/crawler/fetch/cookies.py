"""The cookies of a crawl: one jar for each site, shared by all crawlers and used by all spiders."""

import time
from collections import OrderedDict
from collections.abc import Sequence

from crawlfleet.crawler.job import Job
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.cookies import Jar, jar_name, update_jar
from crawlfleet.frontier.store import Store
from crawlfleet.web.cookies import Cookie, cookie_header
from crawlfleet.web.domains import site_at

CACHE_BYTES = 16_000_000
# What a cookie costs in memory beside its text.
_COOKIE_BYTES = 400
_NO_JAR = Jar()


class CookieStore:
    """Keeps copies of the jars in Redis.

    A lease says which version of its site's jar is the latest. So a jar is read only after another
    crawler has changed it, and a site that sets no cookie costs no call.
    """

    def __init__(self, store: Store, admission: Admission) -> None:
        self._store = store
        self._admission = admission
        self._jars: OrderedDict[tuple[str, str], Jar] = OrderedDict()
        self._bytes = 0

    async def cookies_for(self, job: Job, url: str, label: object = None) -> list[Cookie]:
        """All of the site's cookies: those that came with the crawl request, and then the jar's."""
        if job.config.lacks_tls(job.request, url):
            # Whatever the jar has by now may stand for the credentials that the crawl was given.
            return []
        site = site_at(url)
        name, given = jar_name(site, label), job.config.given_cookies.get(site, ())
        jar = self._jars.get((job.request.run, name), _NO_JAR)
        # The lease's version is that of this jar only if the jar is named as its queue is.
        known = name == self._admission.domain_of(job.request.url)
        if not known or job.config.rereads_cookies or jar.version < job.lease.jar_version:
            jar = await self._update(job, name, ())
        return [*given, *jar.cookies]

    async def header_for(self, job: Job, url: str, label: object = None) -> bytes:
        cookies = await self.cookies_for(job, url, label)
        return cookie_header(cookies, url, time.time()) if cookies else b""

    async def changes_among(
        self, job: Job, url: str, cookies: Sequence[Cookie], label: object = None
    ) -> list[Cookie]:
        """Many sites repeat their cookies in every response, which need not be stored again."""
        had = {cookie.identity: cookie for cookie in await self.cookies_for(job, url, label)}
        latest, now = {cookie.identity: cookie for cookie in cookies}, time.time()
        return [new for new in latest.values() if _differs(had.get(new.identity), new, now)]

    async def keep(
        self, job: Job, site: str, cookies: Sequence[Cookie], label: object = None
    ) -> None:
        if cookies:
            await self._update(job, jar_name(site, label), cookies)

    async def _update(self, job: Job, name: str, changes: Sequence[Cookie]) -> Jar:
        key = (job.request.run, name)
        jar = await update_jar(self._store, *key, changes)
        # Replies to calls that were made at the same time may come in any order.
        cached = self._jars.pop(key, _NO_JAR)
        jar = cached if cached.version > jar.version else jar
        if jar.version:
            self._jars[key] = jar
        self._bytes += _size(jar) - _size(cached)
        while self._bytes > CACHE_BYTES:
            self._bytes -= _size(self._jars.popitem(last=False)[1])
        return jar


def _differs(old: Cookie | None, new: Cookie, now: float) -> bool:
    if old is None or old.has_expired(now):
        return not new.has_expired(now)
    if (
        old.expires
        and new.expires
        and now + 0.9 * (new.expires - now) <= old.expires <= new.expires
    ):
        # Its life was extended by less than a tenth, so storing that can wait.
        new = new._replace(expires=old.expires)
    return old != new


def _size(jar: Jar) -> int:
    return sum(len(c.name) + len(c.value) + len(c.path) + _COOKIE_BYTES for c in jar.cookies)
