"""Admits the requests that a page, a sitemap or robots.txt leads to."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.plans import referer_for
from crawlfleet.frontier.admission import BATCH, Admission, Terms
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.store import Store
from crawlfleet.utils.settings import Settings
from crawlfleet.web.document import Document
from crawlfleet.web.domains import site_of
from crawlfleet.web.sitemaps import read_sitemap
from crawlfleet.web.urls import host_of, origin_of

REMEMBERED_LINKS = 100_000
MAX_SITEMAP_NESTING = 5
LEVEL_STEP = 10
# One thread, because an lxml parser must stay in the thread that began it.
_SITEMAP_READER = ThreadPoolExecutor(1)


class Follower:
    def __init__(self, settings: Settings, store: Store, admission: Admission) -> None:
        self._settings = settings
        self._store = store
        self._admission = admission
        # Hashes of the links that Redis has confirmed, in two generations to bound the memory.
        self._recent: set[int] = set()
        self._older: set[int] = set()
        self._outages = 0

    async def reason_to_skip(self, job: Job) -> str | None:
        """Why a leased request is no longer worth fetching, if it is not."""
        return None

    async def follow_links(self, job: Job, document: Document, urls: Iterable[str]) -> None:
        parent, plan = job.request, job.plan
        new = self._unknown(parent.run, urls)
        if not new:
            return
        items = []
        for url in new.values():
            link = self._child(job, Kind.LINK, url, parent.depth + 1)
            link.referer = referer_for(parent.url, url)
            items.append(self._admission.item(link))
        priority, cap = job.lease.priority - LEVEL_STEP, plan.options.domain_max_pages
        await self._admission.admit(Terms(parent.run, priority, cap, follows=True), items)
        self._recent.update(new)

    async def find_sitemaps(self, job: Job, named: list[str]) -> None:
        """For a seed: those that its robots.txt names, or else the usual one."""
        await self._admit_sitemaps(job, named or [origin_of(job.request.url) + "/sitemap.xml"], 0)

    async def follow_sitemap(self, job: Job, body: bytes) -> None:
        """What a sitemap lists stands level with the seed, whatever `maxdepth` is."""
        parent, plan = job.request, job.plan
        terms = Terms(parent.run, job.lease.priority, plan.options.domain_max_pages, follows=True)
        entries = read_sitemap(body, parent.url)
        loop = asyncio.get_running_loop()
        while batch := await loop.run_in_executor(_SITEMAP_READER, list, islice(entries, BATCH)):
            sitemaps = [entry.url for entry in batch if entry.is_sitemap]
            await self._admit_sitemaps(job, sitemaps, parent.depth + 1)
            items = [
                self._admission.item(self._child(job, Kind.LISTED, entry.url, 0))
                for entry in batch
                if not entry.is_sitemap and not plan.refusal(entry.url, parent.site)
            ]
            await self._admission.admit(terms, items)

    async def _admit_sitemaps(self, job: Job, urls: list[str], nesting: int) -> None:
        parent, items = job.request, []
        for url in urls:
            sitemap = self._child(job, Kind.SITEMAP, url, nesting)
            sitemap.site = parent.site or site_of(host_of(parent.url))
            refusal = "sitemap_too_deep" if nesting > MAX_SITEMAP_NESTING else None
            if job.plan.scope.seed_refusal(url):
                refusal = "sitemap_out_of_scope"
            items.append(self._admission.item(sitemap, refusal))
        await self._admission.admit(Terms(parent.run, job.lease.priority, follows=True), items)

    def _child(self, job: Job, kind: Kind, url: str, depth: int) -> QueuedRequest:
        parent, plan = job.request, job.plan
        return QueuedRequest(
            kind,
            parent.run,
            parent.options,
            url,
            plan.options.obey_robots,
            depth,
            # A hint is bound to its host, which may be in no DNS for as long as the crawl lasts.
            ip=parent.ip if parent.ip and host_of(url) == host_of(parent.url) else "",
            home=plan.home_after(parent, url),
        )

    def _unknown(self, run: str, urls: Iterable[str]) -> dict[int, str]:
        if self._outages != self._store.outage.count:
            # A failover may have lost the last writes.
            self._recent, self._older, self._outages = set(), set(), self._store.outage.count
        elif len(self._recent) > REMEMBERED_LINKS:
            self._recent, self._older = set(), self._recent
        recent, older = self._recent, self._older
        keys = ((hash((run, url)), url) for url in urls)
        return {key: url for key, url in keys if key not in recent and key not in older}
