"""Admits the requests that a page, a sitemap or robots.txt leads to."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from crawlfleet.crawler.job import Job, child_of
from crawlfleet.crawler.link_filter import LinkFilter
from crawlfleet.crawler.plans import referer_for
from crawlfleet.crawler.traps import TrapDefence
from crawlfleet.frontier.admission import BATCH, Admission, AdmissionOptions, Verdict
from crawlfleet.frontier.requests import Kind
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.settings import Settings
from crawlfleet.web.document import Document
from crawlfleet.web.domains import site_at
from crawlfleet.web.sitemaps import read_sitemap
from crawlfleet.web.urls import origin_of

REMEMBERED_LINKS = 100_000
MAX_SITEMAP_NESTING = 5
LEVEL_STEP = 10
# One thread, because an lxml parser must stay in the thread that began it.
_SITEMAP_READER = ThreadPoolExecutor(1)


class Follower:
    def __init__(self, settings: Settings, store: Store, admission: Admission) -> None:
        self._filter = LinkFilter(settings.link_filter)
        self._traps = TrapDefence(store, admission)
        self._store = store
        self._admission = admission
        # Hashes of the links that Redis has confirmed.
        self._known: Recent[int, bool] = Recent(REMEMBERED_LINKS)
        self._outages = 0

    async def reason_to_skip(self, job: Job) -> str | None:
        """Why a leased request is no longer worth fetching, if it is not."""
        if not job.plan.options.trap_defence:
            return None
        return await self._traps.reason_to_skip(job.request)

    async def follow_links(self, job: Job, document: Document, urls: Iterable[str]) -> set[str]:
        """Returns those that the link filter or trap defence refused."""
        parent, options = job.request, job.plan.options
        # Redis counts a page's in-links from the links that it has seen before.
        ranked = options.order == "importance"
        new = dict(enumerate(urls)) if ranked else self._unknown(parent.run, urls)
        reading = None
        if options.trap_defence:
            reading = await self._traps.read(job, document, leads_on=bool(new))
        items, refused = [], set()
        for url in new.values():
            link = child_of(job, Kind.LINK, url, parent.depth + 1)
            link.referer = referer_for(parent.url, url)
            refusal = self._filter.refusal(job, url)
            if options.trap_defence and not refusal:
                refusal = self._traps.vet(parent, reading, link)
            items.append(self._admission.item(link, refusal))
            if refusal:
                refused.add(url)
        priority, cap = job.lease.priority - LEVEL_STEP, options.domain_max_pages
        terms = AdmissionOptions(parent.run, priority, cap, follows=True, ranked=ranked)
        verdicts = await self._admission.admit(terms, items)
        for key in () if ranked else new:
            self._known.put(key, True)
        if options.trap_defence and job.plan.follows_from(parent):
            queued = len(verdicts) - verdicts.count(Verdict.SEEN) - verdicts.count(Verdict.REFUSED)
            await self._traps.enter(parent, reading, queued)
        return refused

    async def follow_remembered(self, job: Job, depths: dict[str, int]) -> None:
        """For a seed: what earlier passes found from it. Depth 0 came from a sitemap."""
        levels = defaultdict(list)
        for url, depth in depths.items():
            link = child_of(job, Kind.LINK if depth else Kind.LISTED, url, depth)
            levels[depth].append(self._admission.item(link, self._filter.refusal(job, url)))
        run, cap = job.request.run, job.plan.options.domain_max_pages
        for depth, items in sorted(levels.items()):
            priority = job.lease.priority - LEVEL_STEP * depth
            await self._admission.admit(AdmissionOptions(run, priority, cap, follows=True), items)

    async def find_sitemaps(self, job: Job, named: list[str]) -> None:
        """For a seed: those that its robots.txt names, or else the usual one."""
        await self._admit_sitemaps(job, named or [origin_of(job.request.url) + "/sitemap.xml"], 0)

    async def follow_sitemap(self, job: Job, body: bytes) -> None:
        """What a sitemap lists stands level with the seed, whatever `maxdepth` is."""
        parent, plan = job.request, job.plan
        terms = AdmissionOptions(
            parent.run, job.lease.priority, plan.options.domain_max_pages, follows=True
        )
        entries = read_sitemap(body, parent.url)
        loop = asyncio.get_running_loop()
        while batch := await loop.run_in_executor(_SITEMAP_READER, list, islice(entries, BATCH)):
            sitemaps = [entry.url for entry in batch if entry.is_sitemap]
            await self._admit_sitemaps(job, sitemaps, parent.depth + 1)
            items = [
                self._admission.item(
                    child_of(job, Kind.LISTED, entry.url, 0), self._filter.refusal(job, entry.url)
                )
                for entry in batch
                if not entry.is_sitemap and not plan.refusal(entry.url, parent.site)
            ]
            await self._admission.admit(terms, items)

    async def _admit_sitemaps(self, job: Job, urls: list[str], nesting: int) -> None:
        parent, items = job.request, []
        for url in urls:
            sitemap = child_of(job, Kind.SITEMAP, url, nesting)
            sitemap.site = parent.site or site_at(parent.url)
            refusal = "sitemap_too_deep" if nesting > MAX_SITEMAP_NESTING else None
            if job.plan.scope.seed_refusal(url):
                refusal = "sitemap_out_of_scope"
            items.append(self._admission.item(sitemap, refusal))
        await self._admission.admit(
            AdmissionOptions(parent.run, job.lease.priority, follows=True), items
        )

    def _unknown(self, run: str, urls: Iterable[str]) -> dict[int, str]:
        if self._outages != self._store.outage.count:
            # A failover may have lost the last writes.
            self._known, self._outages = Recent(REMEMBERED_LINKS), self._store.outage.count
        known = self._known.get
        return {key: url for url in urls if not known(key := hash((run, url)))}
