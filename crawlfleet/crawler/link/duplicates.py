"""The stages that mark copies of a page, and take tracking parameters out of its record."""

from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.record import link_entry
from crawlfleet.crawler.link.stage import PageStage, StageResult
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.originals import find_original
from crawlfleet.web.fingerprints import Fingerprinter
from crawlfleet.web.urls import without_login


class Duplicates(PageStage):
    """The first page of a run with some content is the original, and later ones name it."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._tidy = Fingerprinter(runtime.settings.ignored_parameters).tidy

    def applies_to(self, options: Options) -> bool:
        return options.dedupe != "off"

    async def process(self, page: FetchedPage) -> StageResult:
        original = None
        # Pages whose scripts have not run look alike, whatever they would show.
        if page.extracted and page.extracted.text_hash and not page.is_shell:
            original = await find_original(
                self.runtime.store,
                page.job.request.run,
                self._tidy(without_login(page.document.url)),
                page.extracted.text_hash,
                page.extracted.signature,
            )
        return StageResult(
            fields={"duplicate_of": original}, notes=["duplicates"] if original else []
        )


class TidyUrls(PageStage):
    """`response_url`, `requested_url` and `redirect_urls` stay as they were fetched."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._tidy = Fingerprinter(runtime.settings.ignored_parameters).tidy

    def applies_to(self, options: Options) -> bool:
        return bool(options.extract) or options.dedupe != "off"

    async def process(self, page: FetchedPage) -> StageResult:
        source = page.job.request.referer
        return StageResult(
            fields={
                "url": self._tidy(page.document.url),
                "found_on": self._tidy(without_login(source)) if source else None,
                "links": [link_entry(link) | {"url": self._tidy(link.url)} for link in page.links],
            }
        )
