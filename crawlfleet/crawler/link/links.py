"""The stage that chooses which of a page's links are offered to the frontier."""

from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import PageStage, StageResult
from crawlfleet.utils.settings import Settings


class FollowLinks(PageStage):
    """Takes the links that are in scope, less those that this crawler has offered before."""

    async def process(self, page: FetchedPage) -> StageResult:
        urls = urls_to_follow(page, self.runtime.settings)
        dropped = page.document.links_dropped
        return StageResult(
            links=self.runtime.links.new_links(page.job, urls),
            skips={"link_limits": dropped} if dropped else {},
        )


def urls_to_follow(page: FetchedPage, settings: Settings) -> list[str]:
    if settings.obey_nofollow:
        return [link.url for link in page.links if not link.nofollow]
    return [link.url for link in page.links]
