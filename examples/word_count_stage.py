"""A page stage that counts the words of a page's paragraphs."""

from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import NOTHING_TO_ADD, PageStage, StageResult


class WordCount(PageStage):
    """Adds `words` to the record of each HTML page."""

    needs_dom = True

    async def process(self, page: FetchedPage) -> StageResult:
        if page.dom is None:
            return NOTHING_TO_ADD
        text = " ".join(page.dom.css("p ::text").getall())
        return StageResult(fields={"words": len(text.split())})
