"""Finds a seed's sitemaps, and admits what they list."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import LinkAdmitter, NewLink
from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.domains import site_at
from crawlfleet.web.sitemaps import read_sitemap
from crawlfleet.web.urls import origin_of

MAX_NESTING = 5
# There is one thread, because an lxml parser must stay in the thread that began it.
_READER = ThreadPoolExecutor(1)


async def find_sitemaps(admitter: LinkAdmitter, job: Job, named: list[str]) -> None:
    """Admit the sitemaps that a seed's robots.txt names, or else the usual one."""
    await _admit_sitemaps(admitter, job, named or [origin_of(job.request.url) + "/sitemap.xml"], 0)


async def follow_sitemap(admitter: LinkAdmitter, job: Job, body: bytes) -> None:
    """The pages that a sitemap lists are level with the seed, whatever `maxdepth` is."""
    parent, entries = job.request, read_sitemap(body, job.request.url)
    loop = asyncio.get_running_loop()
    while batch := await loop.run_in_executor(_READER, list, islice(entries, BATCH)):
        sitemaps = [entry.url for entry in batch if entry.is_sitemap]
        await _admit_sitemaps(admitter, job, sitemaps, parent.depth + 1)
        pages = [
            admitter.checked(job, job.child(Kind.LISTED, entry.url, 0))
            for entry in batch
            if not entry.is_sitemap and not job.config.refusal(entry.url, parent.site)
        ]
        await admitter.admit(job, pages, job.lease.priority)


async def _admit_sitemaps(admitter: LinkAdmitter, job: Job, urls: list[str], nesting: int) -> None:
    links = []
    for url in urls:
        sitemap = job.child(Kind.SITEMAP, url, nesting)
        sitemap.site = job.request.site or site_at(job.request.url)
        refusal = "sitemap_too_deep" if nesting > MAX_NESTING else None
        if job.config.scope.seed_refusal(url):
            refusal = "sitemap_out_of_scope"
        links.append(NewLink(sitemap, refusal))
    await admitter.admit(job, links, job.lease.priority, capped=False)
