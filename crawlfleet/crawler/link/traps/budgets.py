"""The rules by which pages change scores, and by which scores make a link be skipped.

Each group of pages (a URL pattern, a template, a kind of view) has a score. A stale page lowers
it and a new page raises it. The group's *budget* is how far below zero its score may fall.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crawlfleet.crawler.link.traps.novelty import Finding
from crawlfleet.crawler.link.traps.order import Rank
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.trap_state import DomainCrawl, ScoreChange, Scores
from crawlfleet.web.shapes import patterns_of

# In stale pages.
PATTERN_BUDGET = 950
TEMPLATE_BUDGET = 600
SERIES_BUDGET = 3000
# Of a template's budget, this much is spent only on pages that doubtful links led to.
TEMPLATE_RESERVE = 150
# The views of a view multiply, so fewer of each kind are tried.
UNWANTED_VIEWS = 8
UNWANTED_VIEWS_OF_STALE_PAGES = 2
# In pages whose numbers alone are new, since a site can compute those for ever.
FIGURES_BUDGET = 10_000
POINTS_PER_NEW_PAGE = 3
STALE_IN_A_ROW = 3
# Of the links of one page, the scores of only so many patterns are read.
MOST_PATTERNS_READ = 200

# All of a domain's series ("previous day", "next page") share one score, in place of a template's.
SERIES = "series"


@dataclass(frozen=True, slots=True)
class Assessment:
    """What came of examining a page."""

    finding: Finding
    pages: int
    """How many pages it stands for, with those that the sampling passed over."""
    template: str
    in_series: bool
    """It differs only by a number or date from the page that linked to it, and has few links."""
    dead_end: bool
    """It has no links, and has the pattern of the page that linked to it or is no HTML."""
    unwanted_view: bool
    """It is a view that the site does not want to have indexed."""

    @property
    def stale(self) -> bool:
        return self.finding is Finding.STALE


class Budgets:
    """Applies the rules to the scores of one domain in one crawl."""

    def __init__(self, scores: Scores, crawl: DomainCrawl) -> None:
        self._scores = scores
        self._crawl = crawl

    async def load(self, links: Iterable[QueuedRequest]) -> None:
        """Read the scores that bear on these links. The methods that are not async need that."""
        names: set[str] = set()
        for link in links:
            names.update(self._patterns(link.url), [self._template(link), self._view(link)])
            if len(names) >= MOST_PATTERNS_READ:
                break
        await self._scores.refresh(self._crawl, names)

    def reason_to_skip(self, link: QueuedRequest) -> str | None:
        """Only a view, or a link that was found on a stale page, ever has one."""
        if link.view and self._points(self._view(link)) <= -PATTERN_BUDGET:
            return "trap_pattern"
        if not link.stale_template or (link.view and self._points(self._view(link)) > 0):
            return None
        for points in map(self._points, self._patterns(link.url)):
            if points > 0:
                return None
            if points <= -PATTERN_BUDGET:
                return "trap_pattern"
        budget = SERIES_BUDGET if link.stale_template == SERIES else TEMPLATE_BUDGET
        return "trap_template" if self._points(self._template(link)) <= -budget else None

    def rank(self, link: QueuedRequest) -> Rank:
        """Of a link that was found on a stale page."""
        score = self._scores.get(self._crawl, self._patterns(link.url)[0])
        promising = score.points > 0 or score.stale_in_a_row < STALE_IN_A_ROW
        return Rank.PROMISING if promising else Rank.UNPROMISING

    def template_name(self, page: Assessment, *, for_view: bool) -> str:
        """The score that a link on this stale page counts against.

        Views have one of their own, so that sorting links cannot use up that of their folders.
        """
        if page.in_series and not for_view:
            return SERIES
        return self._crawl.digest(f"{'views' if for_view else 'pages'} of {page.template}")

    async def figures_count(self, template: str) -> bool:
        """Whether new numbers still make a page of this template new."""
        await self._scores.refresh(self._crawl, [self._figures(template)])
        return self._points(self._figures(template)) > -FIGURES_BUDGET

    async def record(
        self, request: QueuedRequest, page: Assessment, onward: Sequence[QueuedRequest]
    ) -> None:
        """Change the scores for a page. `onward` is empty if all its links had been seen."""
        if page.stale:
            changes = self._for_stale_page(request, page, onward)
        else:
            changes = self._for_new_page(request, page)
        await self._scores.change(self._crawl, changes)

    def _for_new_page(self, request: QueuedRequest, page: Assessment) -> list[ScoreChange]:
        points, own = POINTS_PER_NEW_PAGE * page.pages, self._own_patterns(request)
        # A calendar's grid now and then has numbers in a new order, which must not undo the rest.
        forgives = page.finding is Finding.NEW_CONTENT
        changes = [ScoreChange(name, points, from_zero=forgives, stale=False) for name in own]
        # The linking page's pattern gains too, so that a listing with no text is not taken for a
        # trap. The pattern of a view's page is no business of the view's.
        others = [self._view(request)] if request.view else self._patterns(request.referer)
        changes += [
            ScoreChange(name, points, from_zero=forgives) for name in others if name not in own
        ]
        if request.stale_template:
            in_series = forgives and request.stale_template == SERIES
            changes.append(ScoreChange(self._template(request), points, from_zero=in_series))
        if page.finding is Finding.NEW_FIGURES:
            changes.append(ScoreChange(self._figures(page.template), -page.pages))
        return changes

    def _for_stale_page(
        self, request: QueuedRequest, page: Assessment, onward: Sequence[QueuedRequest]
    ) -> list[ScoreChange]:
        own, changes = self._own_patterns(request), []
        if request.view:
            tries = UNWANTED_VIEWS_OF_STALE_PAGES if request.stale_template else UNWANTED_VIEWS
            cost = math.ceil(PATTERN_BUDGET / tries) if page.unwanted_view else 1
            changes.append(ScoreChange(self._view(request), -cost))
        # A notice of maintenance in place of a catalogue's pages must not close the catalogue.
        points = -1 if request.stale_template and (request.view or not page.dead_end) else 0
        if points and (payer := self._fruitful_pattern(onward, own)):
            # A page that leads on to a pattern with points to spare takes its point from there.
            changes.append(ScoreChange(payer, points))
            points = 0
        changes += [ScoreChange(name, points, stale=True) for name in own]
        # A second copy of a site is stale too, but few of its pages lead anywhere unseen.
        repeats = self._scores.get(self._crawl, own[0]).stale_in_a_row >= STALE_IN_A_ROW
        if points and (onward or repeats):
            changes.append(ScoreChange(self._template(request), points))
        elif onward and not (request.stale_template or request.view or page.in_series):
            template = self.template_name(page, for_view=False)
            if self._points(template) > TEMPLATE_RESERVE - TEMPLATE_BUDGET:
                changes.append(ScoreChange(template, -1))
        return changes

    def _fruitful_pattern(self, links: Sequence[QueuedRequest], own: list[str]) -> str | None:
        names = (self._patterns(link.url)[0] for link in links if not link.view)
        return next((name for name in names if name not in own and self._points(name) > 0), None)

    def _points(self, name: str) -> int:
        return self._scores.get(self._crawl, name).points

    def _own_patterns(self, request: QueuedRequest) -> list[str]:
        """Those of the URL that was linked to, since it is links that are skipped."""
        return self._patterns(request.first_url)

    def _patterns(self, url: str) -> list[str]:
        return [self._crawl.digest(pattern) for pattern in patterns_of(url)] if url else []

    def _template(self, link: QueuedRequest) -> str:
        return self._crawl.digest(SERIES) if link.stale_template == SERIES else link.stale_template

    def _view(self, link: QueuedRequest) -> str:
        return self._crawl.digest("view " + link.view) if link.view else ""

    def _figures(self, template: str) -> str:
        return self._crawl.digest("figures of " + template)
