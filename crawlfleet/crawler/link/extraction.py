"""The stage that adds a page's main content, metadata and fields to its record."""

from typing import TYPE_CHECKING, Literal

from crawlfleet.crawler.link.page import FetchedPage, last_header
from crawlfleet.crawler.link.stage import PageStage, StageResult
from crawlfleet.frontier.options import Options
from crawlfleet.web.media import Kind
from crawlfleet.web.urls import without_login

# A crawl that extracts nothing imports none of this.
if TYPE_CHECKING:
    from crawlfleet.crawler.extraction.pool import ExtractionPool

_KINDS: dict[Kind, Literal["html", "xhtml", "text"]] = {
    Kind.HTML: "html",
    Kind.XHTML: "xhtml",
    Kind.TEXT: "text",
}


class Extraction(PageStage):
    """What was asked for is null in the record of a page that has no content to give it."""

    _pool: "ExtractionPool | None" = None

    def applies_to(self, options: Options) -> bool:
        return options.reads_content

    async def process(self, page: FetchedPage) -> StageResult:
        from crawlfleet.web.content.model import ExtractionError, Source, Wanted

        options, document = page.job.options, page.document
        blank = dict.fromkeys([*(options.extract or ()), *(["fields"] if options.fields else ())])
        if not 200 <= page.status < 300 or page.is_sitemap:
            return StageResult(fields=blank)
        if document.text is None and not page.body.startswith(b"%PDF-"):
            return StageResult(fields=blank, notes=["not_extractable"] if options.extract else [])
        language = last_header(page.headers, b"Content-Language")
        source = Source(
            _KINDS.get(document.kind, "pdf"),
            without_login(document.url),
            document.encoding or "utf-8",
            language.decode("latin-1") if language else None,
        )
        wanted = Wanted(
            options.extract or [],
            options.main_content,
            options.fields,
            options.each,
            options.dedupe,
            change_hash=options.incremental,
            ignored_parameters=list(self.runtime.settings.ignored_parameters),
        )
        body = page.body if document.text is None else document.text.encode("utf-8", "replace")
        try:
            extracted = await self._started_pool().extract(body, source, wanted)
        except ExtractionError as error:
            problem = {"extraction_error": {"kind": error.kind, "message": str(error)}}
            return StageResult(fields=blank | problem, notes=[error.kind])
        return StageResult(
            fields=blank | extracted.record, notes=extracted.notes, extracted=extracted
        )

    def _started_pool(self) -> "ExtractionPool":
        if self._pool is None:
            from crawlfleet.crawler.extraction.pool import ExtractionPool

            self._pool = ExtractionPool(self.runtime.settings)
            self.runtime.closers.append(self._pool.close)
        return self._pool
