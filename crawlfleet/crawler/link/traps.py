"""Trap defence: ends the crawl of pages that bring nothing new and lead only to more such pages.

A page is *stale* if it brings nothing new. A link is *doubted* if it was found on a stale page, or
on one of a pattern whose latest pages were all stale. Only doubted links are ever refused, so
whatever a sound page lists is fetched.
"""

from dataclasses import dataclass
from functools import partial

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import NewLink
from crawlfleet.crawler.link.novelty import Novelty
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import NOTHING_TO_PREPARE, PageStage, Preparation, StageResult
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.accounts import Account, Accounts, Book, Entry
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.web.shapes import patterns_of, repeats_segments, template_of

# In stale pages.
PATTERN_ALLOWANCE = 500
TEMPLATE_ALLOWANCE = 600
BARE_ALLOWANCE = 400
GAIN_PER_NEW_PAGE = 3
STALE_STREAK = 3


@dataclass(frozen=True, slots=True)
class Reading:
    """What came of reading a page, which stands for `pages` of its kind."""

    new: bool
    pages: int
    template: str
    allowance: int
    dead_end: bool


class TrapDefence(PageStage):
    """Keeps the accounts of each domain's patterns and templates, and refuses links by them."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._admission = runtime.admission
        self._accounts = Accounts(runtime.store)
        self._novelty = Novelty(runtime.store)

    def applies_to(self, options: Options) -> bool:
        return options.trap_defence

    async def before_fetch(self, job: Job) -> Preparation:
        reason = await self.reason_to_skip(job.request)
        return Preparation(skip=reason) if reason else NOTHING_TO_PREPARE

    async def process(self, page: FetchedPage) -> StageResult:
        request = page.job.request
        if not page.job.config.follows_from(request):
            return StageResult()
        reading = await self.read(page, leads_on=bool(page.new_links))
        links = [
            NewLink(link.request, link.refusal or self.vet(request, reading, link.request))
            for link in page.new_links
        ]
        return StageResult(links=links, after_admission=partial(self.enter, request, reading))

    async def reason_to_skip(self, request: QueuedRequest) -> str | None:
        if not _is_subject(request):
            return None
        book = self._book(request)
        if not request.stale_template and not (
            self._novelty.is_large(book) and self._doubt(book, request)
        ):
            return None
        await self._refresh(book, request)
        return self._refusal(book, request)

    async def read(self, page: FetchedPage, *, leads_on: bool) -> Reading | None:
        """None for most pages: those of small domains, and those that the sampling passes over."""
        request, document = page.job.request, page.document
        if not _is_subject(request):
            return None
        book = self._book(request)
        if not request.stale_template and not self._novelty.is_large(book):
            return None
        # "Not modified", or a site that is down or refuses us, says nothing of the page.
        if page.status >= 300 and page.status not in (404, 410) and not document.links:
            return None
        patterns = patterns_of(request.url)
        pace = self._novelty.pace_of(book, patterns[0], request.stale_template, leads_on=leads_on)
        if pace is None or not (pages := pace.take()):
            return None
        sources = patterns_of(request.referer) if request.referer else ("",)
        new = await self._novelty.is_new(book, document, page.body, patterns[-1] == sources[-1])
        pace.note(new=new)
        sheets = template_of(document)
        return Reading(
            new=new,
            pages=pages,
            template=book.name("template " + sheets),
            allowance=TEMPLATE_ALLOWANCE if sheets else BARE_ALLOWANCE,
            dead_end=not document.links and patterns[0] == sources[0],
        )

    def vet(
        self, parent: QueuedRequest, reading: Reading | None, link: QueuedRequest
    ) -> str | None:
        """Why not to queue a link, if there is a reason. Sets the link's `doubt`."""
        if repeats_segments(link.url):
            return "trap_repeating_path"
        if reading is None or reading.new or (book := self._book(link)) != self._book(parent):
            return None
        link.stale_template = reading.template
        return self._refusal(book, link)

    async def enter(self, request: QueuedRequest, reading: Reading | None, queued: int) -> None:
        """Enter a page in the accounts, once `queued` of its links have proved to be unseen."""
        book = self._book(request)
        self._novelty.count_links(book, queued + 1)
        if reading is None:
            return
        if not reading.new:
            await self._refresh(book, request)
        own, doubt = self._names(book, request.url), self._doubt(book, request)
        if reading.new:
            change = template_change = GAIN_PER_NEW_PAGE * reading.pages
        else:
            # A notice of maintenance in place of a catalogue's pages must not close the catalogue.
            change = -1 if doubt and not reading.dead_end else 0
            # A second copy of a site is stale too, but few of its pages lead anywhere unseen.
            template_change = change if queued or self._streak(book, own) else 0
        entries = [
            Entry(name, change, PATTERN_ALLOWANCE, not reading.new, reading.template)
            for name in own
        ]
        # No pattern will ever answer for a stale page that is the first of its own.
        stray = queued and not (reading.new or doubt or self._found(book, own))
        entries.append(Entry(reading.template, -1 if stray else 0, reading.allowance))
        if doubt:
            entries.append(Entry(doubt, template_change))
        # A listing with no text of its own lives on what it leads to.
        sources = [name for name in self._names(book, request.referer) if name not in own]
        entries += [Entry(name, change if reading.new else None) for name in sources]
        await self._accounts.post(book, entries)

    def _refusal(self, book: Book, link: QueuedRequest) -> str | None:
        doubt = self._doubt(book, link)
        if not doubt:
            return None
        accounts = self._found(book, self._names(book, link.url))
        for account in accounts:
            if account.gain > 0:
                return None
            if account.spent:
                return "trap_pattern"
        # A template covers much of a site, so either the page or the pattern must itself be stale.
        if link.stale_template or any(account.gain < 0 for account in accounts):
            template = self._accounts.get(book, doubt)
            if template and template.spent:
                return "trap_template"
        return None

    def _doubt(self, book: Book, link: QueuedRequest) -> str:
        """The account of the template that a doubted link was found on; else nothing."""
        if link.stale_template:
            return link.stale_template
        source = self._streak(book, self._names(book, link.referer))
        return source.template if source else ""

    def _streak(self, book: Book, names: list[str]) -> Account | None:
        """The narrowest of these accounts, if its latest pages were all stale."""
        accounts = self._found(book, names)
        return accounts[0] if accounts and accounts[0].stale >= STALE_STREAK else None

    async def _refresh(self, book: Book, link: QueuedRequest) -> None:
        names = [*self._names(book, link.url), *self._names(book, link.referer)]
        await self._accounts.refresh(book, [*names, self._doubt(book, link)])

    def _found(self, book: Book, names: list[str]) -> list[Account]:
        return [account for name in names if (account := self._accounts.get(book, name))]

    def _names(self, book: Book, url: str) -> list[str]:
        return [book.name(pattern) for pattern in patterns_of(url)] if url else []

    def _book(self, request: QueuedRequest) -> Book:
        return Book(request.run, self._admission.domain_of(request.url))


def _is_subject(request: QueuedRequest) -> bool:
    """Seeds, what sitemaps list, spiders' own requests and revisits are exempt."""
    return request.kind is Kind.LINK and not request.visit
