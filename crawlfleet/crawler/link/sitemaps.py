"""Finds a seed's sitemaps, and admits what a sitemap or a feed lists."""

import asyncio
from itertools import islice

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import LinkAdmitter, NewLink
from crawlfleet.crawler.link.files import worth_asking
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import NOTHING_TO_ADD, PageStage, StageResult
from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.domains import site_at
from crawlfleet.web.sitemaps import read_sitemap
from crawlfleet.web.urls import origin_of

MAX_NESTING = 5
MAX_FEED_PAGES = 1000
USUAL_PATH = "/sitemap.xml"


class SitemapSeed(PageStage):
    """Crawls what a seed lists, if that seed proves to be a sitemap, an index or a feed."""

    async def process(self, page: FetchedPage) -> StageResult:
        if not page.is_sitemap:
            return NOTHING_TO_ADD
        job, admitter = page.job, self.runtime.links
        if page.truncated:
            # A sitemap may be larger than a page, so it is fetched again as one.
            await _admit_sitemaps(admitter, job, [job.request.url], 0)
            return NOTHING_TO_ADD
        return StageResult(notes=await follow_sitemap(admitter, job, page.body, truncated=False))


async def find_sitemaps(admitter: LinkAdmitter, job: Job, named: list[str]) -> None:
    """Admit the sitemaps that a seed's robots.txt names, or else the usual one."""
    await _admit_sitemaps(admitter, job, named or [origin_of(job.request.url) + USUAL_PATH], 0)


async def follow_sitemap(
    admitter: LinkAdmitter, job: Job, body: bytes, *, truncated: bool
) -> list[str]:
    """Admit its pages level with the seed, whatever `maxdepth` is. Returns the notes to count."""
    parent, config = job.request, job.config
    site, entries = parent.site or site_at(parent.url), read_sitemap(body, parent.url)
    lists_pages = lists_own_pages = False
    while batch := await asyncio.to_thread(list, islice(entries, BATCH)):
        listed = [entry.url for entry in batch if not entry.is_sitemap]
        lists_pages |= bool(listed)
        # An index lists only sitemaps. Beside pages, a sitemap is the next part of a feed.
        most = MAX_FEED_PAGES if lists_pages else MAX_NESTING
        sitemaps = [entry.url for entry in batch if entry.is_sitemap]
        await _admit_sitemaps(admitter, job, sitemaps, parent.depth + 1, most)
        urls = [
            url
            for url in listed
            if not config.refusal(url, site)
            or (config.may_be_page(url, site) and worth_asking(job, url))
        ]
        lists_own_pages = lists_own_pages or any(
            config.refusal(u, site) != "same_site" for u in listed
        )
        pages = [
            NewLink(job.child(Kind.LISTED, url, 0), admitter.refusal(job, url)) for url in urls
        ]
        await admitter.admit(job, pages, job.lease.priority)
    notes = ["sitemap_cut"] if truncated or entries.stopped else []
    return notes + (["sitemap_of_another_site"] if lists_pages and not lists_own_pages else [])


async def _admit_sitemaps(
    admitter: LinkAdmitter, job: Job, urls: list[str], nesting: int, most: int = MAX_NESTING
) -> None:
    links = []
    for url in urls:
        sitemap = job.child(Kind.SITEMAP, url, nesting)
        sitemap.site = job.request.site or site_at(job.request.url)
        refusal = "sitemap_too_deep" if nesting > most else None
        if job.config.scope.seed_refusal(url):
            refusal = "sitemap_out_of_scope"
        links.append(NewLink(sitemap, refusal))
    await admitter.admit(job, links, job.lease.priority, capped=False)
