"""The page stage of trap defence. docs/traps.md explains its rules.

A page is *stale* if it shows nothing new. A link is *doubtful* if it was found on a stale page, or
is a view of its page. Doubtful links are fetched last, and only they are ever skipped: once many
pages like them have been stale.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import LINKS_PER_TURN, NewLink
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import (
    NOTHING_TO_ADD,
    NOTHING_TO_PREPARE,
    PageStage,
    Preparation,
    StageResult,
)
from crawlfleet.crawler.link.traps.budgets import Assessment, Budgets
from crawlfleet.crawler.link.traps.novelty import Finding, Novelty
from crawlfleet.crawler.link.traps.order import Rank, demotion
from crawlfleet.crawler.link.traps.sampling import Sample, Sampler
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.trap_state import DomainCrawl, Scores
from crawlfleet.web.fingerprints import Fingerprinter
from crawlfleet.web.shapes import differ_by_numbers, patterns_of, repeats_segments, template_of
from crawlfleet.web.views import ViewFinder, has_numbers

# A page with more new links than this, views apart, is no step in a series.
MOST_LINKS_IN_SERIES = 5


class TrapDefence(PageStage):
    """Examines pages, postpones their doubtful links, and skips those whose budget is spent."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._scores = Scores(runtime.store)
        self._novelty = Novelty(runtime.store)
        self._sampler = Sampler()
        self._tidy = Fingerprinter(runtime.settings.ignored_parameters).without_ignored

    def applies_to(self, options: Options) -> bool:
        return options.trap_defence

    async def before_fetch(self, job: Job) -> Preparation:
        request = job.request
        # The target of a redirect may be a real page, whatever the link to it looked like.
        if not _is_doubtful(request) or request.via:
            return NOTHING_TO_PREPARE
        crawl = self._crawl_of(request)
        if not self._is_watched(crawl, request):
            return NOTHING_TO_PREPARE
        budgets = Budgets(self._scores, crawl)
        await budgets.load([request])
        return Preparation(skip=budgets.reason_to_skip(request))

    async def process(self, page: FetchedPage) -> StageResult:
        request = page.job.request
        # A page that an ordinary link led to, and that leads nowhere new, is no part of a trap.
        if not (page.new_links or _is_doubtful(request)):
            return NOTHING_TO_ADD
        if not page.job.config.follows_from(request):
            return NOTHING_TO_ADD
        crawl = self._crawl_of(request)
        assessment = await self._assess(crawl, page)
        links = await self._place_links(crawl, page, assessment) if page.new_links else []
        record = partial(self._record, crawl, request, assessment, links)
        return StageResult(links=links, after_admission=record)

    async def _assess(self, crawl: DomainCrawl, page: FetchedPage) -> Assessment | None:
        """None for most pages: those of small domains, and those that the sampling passes over."""
        request, document = page.job.request, page.document
        if not self._is_watched(crawl, request):
            return None
        # "Not modified", or a site that is down or refuses us, says nothing of the page.
        if page.status >= 300 and page.status not in (404, 410) and not document.links:
            return None
        views = ViewFinder(document, tidy=self._tidy)
        view_count = sum(bool(views.kind_of(link.request.url)) for link in page.new_links)
        patterns = patterns_of(request.url)
        # A view could not be found to be stale unless the text of its page was known.
        always = view_count or _is_doubtful(request)
        sample = Sample() if always else self._sampler.sample_for(crawl, patterns[0])
        if not (pages := sample.take()):
            return None
        sources = patterns_of(request.referer) if request.referer else ("",)
        same_pattern = patterns[-1].rstrip("?") == sources[-1].rstrip("?")
        unwanted_view = _is_unwanted_view(page)
        finding = Finding.NEW_CONTENT
        if not sample.keeps_being_new or not await self._novelty.start_is_new(
            crawl, document, from_same_pattern=same_pattern
        ):
            finding = await self._novelty.examine(
                crawl, document, page.body, from_same_pattern=same_pattern, only_prose=unwanted_view
            )
        template = "" if finding is Finding.NEW_CONTENT else template_of(document)
        if finding is Finding.NEW_FIGURES:
            only_sorts = request.view and not has_numbers(request.view)
            if only_sorts or not await Budgets(self._scores, crawl).figures_count(template):
                finding = Finding.STALE
        sample.note(new=finding is not Finding.STALE)
        few_links = len(page.new_links) - view_count <= MOST_LINKS_IN_SERIES
        return Assessment(
            finding,
            pages,
            template,
            in_series=few_links and differ_by_numbers(request.url, request.referer),
            dead_end=not document.links and (patterns[0] == sources[0] or not document.html),
            unwanted_view=unwanted_view and not has_numbers(request.view),
        )

    async def _place_links(
        self, crawl: DomainCrawl, page: FetchedPage, assessment: Assessment | None
    ) -> list[NewLink]:
        """The page's new links, each with its place in the queue or its reason to be skipped."""
        stale = assessment if assessment and assessment.stale else None
        budgets = Budgets(self._scores, crawl)
        requests = self._mark_links(crawl, budgets, page, stale)
        if stale:
            await budgets.load(request for request in requests if request.stale_template)
        demotions = [demotion(page.job, rank) for rank in Rank]
        links = []
        for link, request in zip(page.new_links, requests, strict=True):
            refusal, rank = link.refusal, Rank.ORDINARY
            if repeats_segments(request.url):
                refusal = refusal or "trap_repeating_path"
            if request.stale_template:
                refusal, rank = refusal or budgets.reason_to_skip(request), budgets.rank(request)
            if request.view or request.nofollow:
                rank = Rank.VIEW if request.view else Rank.UNPROMISING
            links.append(NewLink(request, refusal, link.demotion + demotions[rank]))
            if len(links) % LINKS_PER_TURN == 0:
                await asyncio.sleep(0)
        return links

    def _mark_links(
        self, crawl: DomainCrawl, budgets: Budgets, page: FetchedPage, stale: Assessment | None
    ) -> list[QueuedRequest]:
        """The requests of the page's new links, with what makes each doubtful."""
        # A view with content of its own has turned out to be a page.
        is_view = stale or _is_unwanted_view(page)
        views = ViewFinder(page.document, page.job.request.view if is_view else "", self._tidy)
        nofollow = {link.url for link in page.document.links if link.nofollow}
        if len(nofollow) == len(page.document.links):
            # That speaks of the page, and not of any one link. A wiki says it of recent pages.
            nofollow.clear()
        requests = []
        for link in page.new_links:
            request = link.request
            view, marked = views.kind_of(request.url), request.url in nofollow
            if view or marked:
                request = replace(request, view=view, nofollow=marked)
            if stale and self._crawl_of(request) == crawl:
                template = budgets.template_name(stale, for_view=bool(view))
                request = replace(request, stale_template=template)
            requests.append(request)
        return requests

    async def _record(
        self,
        crawl: DomainCrawl,
        request: QueuedRequest,
        assessment: Assessment | None,
        links: Sequence[NewLink],
        unseen: int,
    ) -> None:
        self._sampler.count_pages(crawl, unseen + 1)
        if assessment:
            leads_on = unseen or any(link.refusal == "trap_repeating_path" for link in links)
            onward = [link.request for link in links] if leads_on else []
            await Budgets(self._scores, crawl).record(request, assessment, onward)

    def _is_watched(self, crawl: DomainCrawl, request: QueuedRequest) -> bool:
        """Seeds, what sitemaps list, revisits and the pages of a small domain are left alone."""
        if request.kind is not Kind.LINK or request.visit:
            return False
        return bool(request.stale_template) or self._sampler.is_large(crawl, request)

    def _crawl_of(self, request: QueuedRequest) -> DomainCrawl:
        return DomainCrawl(request.run, self.runtime.admission.domain_of(request.url))


def _is_doubtful(request: QueuedRequest) -> bool:
    return bool(request.stale_template or request.view)


def _is_unwanted_view(page: FetchedPage) -> bool:
    """Whether the site says of a view that it is no page in its own right."""
    request = page.job.request
    if not request.view:
        return False
    if canonical := page.document.canonical():
        return canonical != request.url
    return request.nofollow or page.document.noindex
