"""Puts the links that the link spider finds into the frontier."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from crawlfleet.crawler.job import LEVEL_STEP, Job
from crawlfleet.crawler.link.files import KnownFiles
from crawlfleet.crawler.link.link_filter import LinkFilter
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Item, Verdict
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.settings import Settings
from crawlfleet.web.document import Link

REMEMBERED_LINKS = 100_000
# Other fetches get a turn after work on this many links of one page.
LINKS_PER_TURN = 5000


@dataclass(frozen=True, slots=True)
class NewLink:
    """A link on its way to the frontier."""

    request: QueuedRequest
    refusal: str | None = None
    """With a reason, the link is counted as skipped instead of being queued."""
    demotion: int = 0
    """How much lower its priority is than that of the page's other links."""


class LinkAdmitter:
    """Admits links in batches, and spares Redis those that this crawler has sent it before."""

    def __init__(self, settings: Settings, store: Store, admission: Admission) -> None:
        self._filter = LinkFilter(settings.link_filter)
        self.files = KnownFiles()
        self._store = store
        self._admission = admission
        self._offered: Recent[int, bool] = Recent(REMEMBERED_LINKS)
        self._outages = 0

    def new_links(self, job: Job, links: list[Link]) -> list[NewLink]:
        """Those of the links on the job's page that Redis may not know yet."""
        depth = job.request.depth + 1
        # Under the order `importance`, Redis counts every link to a page.
        if job.options.order != "importance":
            links = self.not_offered(job, links)
        return [
            NewLink(job.child(Kind.LINK, link.url, depth), self.refusal(job, link.url, link))
            for link in links
        ]

    def refusal(self, job: Job, url: str, link: Link | None = None) -> str | None:
        """The reason not to follow a link that is in scope, if there is one."""
        return "unsafe_link" if job.is_unsafe(url, link) else self._filter.refusal(job, url)

    async def admit_links(self, job: Job, links: Sequence[NewLink]) -> int:
        """Admit a page's links one level below it. Returns how many the crawl had not seen."""
        ranked = job.options.order == "importance"
        unseen = await self.admit(job, links, job.lease.priority - LEVEL_STEP, ranked=ranked)
        for link in links:
            self._offered.put(hash((job.request.run, link.request.url)), True)
        return unseen

    async def admit_assets(self, job: Job, links: Sequence[NewLink]) -> None:
        """They go before the page's links, so a crawl that is cut short has whole pages."""
        options = AdmissionOptions(
            job.request.run,
            job.lease.priority,
            job.options.domain_max_pages,
            follows=True,
            hop=job.lease.capped,
        )
        items = []
        for number, link in enumerate(links, 1):
            if number % LINKS_PER_TURN == 0:
                await asyncio.sleep(0)
            items.append(self._admission.item(link.request, link.refusal))
        await self._admission.admit(options, items)
        for link in links:
            self._offered.put(_asset_key(job, link.request.url, link.request.role), True)

    def has_offered_asset(self, job: Job, url: str, role: str) -> bool:
        return bool(self._offered.get(_asset_key(job, url, role)))

    async def admit(
        self,
        job: Job,
        links: Sequence[NewLink],
        priority: int,
        *,
        capped: bool = True,
        ranked: bool = False,
    ) -> int:
        """Returns how many were queued. With `capped`, they count toward `domain_max_pages`."""
        levels: defaultdict[int, list[Item]] = defaultdict(list)
        for number, link in enumerate(links, 1):
            if number % LINKS_PER_TURN == 0:
                await asyncio.sleep(0)
            levels[link.demotion].append(self._admission.item(link.request, link.refusal))
        cap, queued = job.options.domain_max_pages if capped else 0, 0
        for demotion, items in sorted(levels.items()):
            options = AdmissionOptions(
                job.request.run, priority - demotion, cap, follows=True, ranked=ranked
            )
            verdicts = await self._admission.admit(options, items)
            queued += len(verdicts) - verdicts.count(Verdict.SEEN) - verdicts.count(Verdict.REFUSED)
        return queued

    def not_offered(self, job: Job, links: list[Link]) -> list[Link]:
        if self._outages != self._store.outage.count:
            # A failover may have lost the last writes.
            self._offered, self._outages = Recent(REMEMBERED_LINKS), self._store.outage.count
        run = job.request.run
        by_key = {hash((run, link.url)): link for link in links}
        return [by_key[key] for key in self._offered.lacks(list(by_key))]


def _asset_key(job: Job, url: str, role: str) -> int:
    return hash((job.request.run, url, role == "style"))
