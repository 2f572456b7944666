"""Puts the links that the link spider finds into the frontier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crawlfleet.crawler.config import referer_for
from crawlfleet.crawler.job import LEVEL_STEP, Job
from crawlfleet.crawler.link.link_filter import LinkFilter
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Item, Verdict
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.settings import Settings

REMEMBERED_LINKS = 100_000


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
        self._store = store
        self._admission = admission
        self._offered: Recent[int, bool] = Recent(REMEMBERED_LINKS)
        self._outages = 0

    def new_links(self, job: Job, urls: Iterable[str]) -> list[NewLink]:
        """A link for each URL of the job's page that Redis may not know yet."""
        parent, links = job.request, []
        # Under the order `importance`, Redis counts every link to a page.
        for url in urls if job.options.order == "importance" else self._not_offered(job, urls):
            request = job.child(Kind.LINK, url, parent.depth + 1)
            request.referer = referer_for(parent.url, url)
            links.append(self.checked(job, request))
        return links

    def checked(self, job: Job, request: QueuedRequest) -> NewLink:
        """The request as a link, refused if LINK_FILTER says so."""
        return NewLink(request, self._filter.refusal(job, request.url))

    async def admit_links(self, job: Job, links: Sequence[NewLink]) -> int:
        """Admit a page's links one level below it. Returns how many the crawl had not seen."""
        ranked = job.options.order == "importance"
        unseen = await self.admit(job, links, job.lease.priority - LEVEL_STEP, ranked=ranked)
        for link in links:
            self._offered.put(hash((job.request.run, link.request.url)), True)
        return unseen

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
        for link in links:
            levels[link.demotion].append(self._admission.item(link.request, link.refusal))
        cap, queued = job.options.domain_max_pages if capped else 0, 0
        for demotion, items in sorted(levels.items()):
            options = AdmissionOptions(
                job.request.run, priority - demotion, cap, follows=True, ranked=ranked
            )
            verdicts = await self._admission.admit(options, items)
            queued += len(verdicts) - verdicts.count(Verdict.SEEN) - verdicts.count(Verdict.REFUSED)
        return queued

    def _not_offered(self, job: Job, urls: Iterable[str]) -> list[str]:
        if self._outages != self._store.outage.count:
            # A failover may have lost the last writes.
            self._offered, self._outages = Recent(REMEMBERED_LINKS), self._store.outage.count
        run, offered = job.request.run, self._offered.get
        return [url for url in urls if not offered(hash((run, url)))]
