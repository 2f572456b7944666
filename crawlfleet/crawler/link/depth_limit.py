"""The stage that notices links which `maxdepth` leaves unfollowed, so that the crawl can say so."""

import asyncio

from crawlfleet.crawler.link.links import links_to_follow
from crawlfleet.crawler.link.page import LARGE_BODY, FetchedPage, with_all_links
from crawlfleet.crawler.link.stage import NOTHING_TO_ADD, PageStage, StageResult
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.too_deep import note_too_deep
from crawlfleet.utils.recent import Recent


class DepthLimit(PageStage):
    """Reads the links of pages at the limit, until Redis knows enough of them for a warning."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._enough: Recent[str, bool] = Recent(10_000)

    def applies_to(self, options: Options) -> bool:
        return options.maxdepth >= 0

    async def process(self, page: FetchedPage) -> StageResult:
        job, runtime, run = page.job, self.runtime, page.job.request.run
        if job.config.follows_from(job.request) or not page.document.html or self._enough.get(run):
            return NOTHING_TO_ADD
        if len(page.body) > LARGE_BODY:
            page = await asyncio.to_thread(with_all_links, page)
        else:
            page = with_all_links(page)
        links = runtime.links.not_offered(job, links_to_follow(page.links, runtime.settings))
        urls = [link.url for link in links if not job.is_unsafe(link.url, link)]
        if not await note_too_deep(runtime.store, runtime.admission, run, urls):
            self._enough.put(run, True)
        return NOTHING_TO_ADD
