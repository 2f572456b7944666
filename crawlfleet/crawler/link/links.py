"""The stage that chooses which of a page's links are offered to the frontier."""

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.files import must_prove_page
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import NOTHING_TO_PREPARE, PageStage, Preparation, StageResult
from crawlfleet.utils.settings import Settings
from crawlfleet.web.document import Link


class FollowLinks(PageStage):
    """Takes the links that are in scope, less those that this crawler has offered before."""

    async def before_fetch(self, job: Job) -> Preparation:
        request = job.request
        if must_prove_page(job) and self.runtime.links.files.is_file(request.run, request.url):
            return Preparation(skip="likely_file")
        return NOTHING_TO_PREPARE

    async def process(self, page: FetchedPage) -> StageResult:
        links = links_to_follow([*page.links, *page.file_links], self.runtime.settings)
        dropped = page.document.links_dropped
        return StageResult(
            links=self.runtime.links.new_links(page.job, links),
            skips={"link_limits": dropped} if dropped else {},
        )


def links_to_follow(links: list[Link], settings: Settings) -> list[Link]:
    return [link for link in links if not link.nofollow] if settings.obey_nofollow else links
