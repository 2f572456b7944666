"""The stage of the options `assets` and `check_links`, which fetch what a page points to.

An *asset* is a request whose reply gets a record, and whose links are not followed. Under
`check_links`, so is a link that the crawl does not follow.
"""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import NewLink
from crawlfleet.crawler.link.links import links_to_follow
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.stage import PageStage, Preparation, StageResult
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.document import Link
from crawlfleet.web.domains import site_at

# A crawl with neither option imports none of this.
if TYPE_CHECKING:
    from crawlfleet.web.references import Reference, References

# How many style sheets may lie between a page and an asset.
MAX_NESTING = 5
# A longer text is read in a thread.
_LONG_TEXT = 32 * 1024


class Assets(PageStage):
    """Admits a page's assets and a style sheet's, and lists what a link check is to look up."""

    takes_assets = True

    def applies_to(self, options: Options) -> bool:
        return options.assets or options.check_links

    async def before_fetch(self, job: Job) -> Preparation:
        """A 304 would not show what the page points to, which may have changed."""
        return Preparation(needs_body=job.request.role in ("", "style") or job.options.check_links)

    async def process(self, page: FetchedPage) -> StageResult:
        job, request = page.job, page.job.request
        fields: Record = {"asset": request.role} if request.kind is Kind.ASSET else {}
        if not 200 <= page.status < 300 or not page.document.text:
            return StageResult(fields=fields)
        if len(page.document.text) > _LONG_TEXT:
            found = await asyncio.to_thread(_read, page)
        else:
            found = _read(page)
        if found is None:
            return StageResult(fields=fields)
        # An asset that is HTML is read only for its anchors.
        is_source = request.kind is not Kind.ASSET or not page.document.html
        wanted = [r for r in found.found if is_source and _is_wanted(job, r)]
        if job.options.check_links:
            fields |= _listed(page, found, wanted)
        links = self._to_fetch(page, wanted)
        return StageResult(
            fields=fields,
            skips={"link_limits": found.dropped} if found.dropped and is_source else {},
            after_admission=partial(self._admit, job, links),
        )

    def _to_fetch(self, page: FetchedPage, references: "list[Reference]") -> list[NewLink]:
        job, admitter = page.job, self.runtime.links
        followed = {
            link.url
            for link in links_to_follow([*page.links, *page.file_links], self.runtime.settings)
        }
        followed -= {link.request.url for link in page.new_links if link.refusal}
        followed.add(job.request.url)
        nesting = job.request.depth + 1 if job.request.kind is Kind.ASSET else 0
        links: dict[str, NewLink] = {}
        for url, role, _, text, _, is_valid in references:
            if not is_valid or (role == "link" and url in followed):
                continue
            if (url in links and role != "style") or admitter.has_offered_asset(job, url, role):
                continue
            refusal = admitter.refusal(job, url, Link.with_text(url, text))
            if nesting > MAX_NESTING:
                refusal = refusal or "asset_too_deep"
            links[url] = NewLink(job.asset(url, role, nesting), refusal)
        return list(links.values())

    async def _admit(self, job: Job, links: list[NewLink], _unseen: int) -> None:
        await self.runtime.links.admit_assets(job, links)


def _read(page: FetchedPage) -> "References | None":
    from crawlfleet.web.references import page_references, sheet_references

    request, options = page.job.request, page.job.options
    if page.document.html:
        if request.kind is Kind.ASSET and not options.check_links:
            return None
        return page_references(page.document, with_links=options.check_links)
    # A link check is not concerned with what another site's style sheet lacks.
    if request.role == "style" and (options.assets or _is_own_sheet(page)):
        return sheet_references(page.document)
    return None


def _is_own_sheet(page: FetchedPage) -> bool:
    return site_at(page.document.url) == site_at(page.job.request.referer)


def _is_wanted(job: Job, reference: "Reference") -> bool:
    if reference.is_lazy and not job.options.assets:
        return False
    return not job.config.scope.denies_by_regex(reference.url)


def _listed(page: FetchedPage, found: "References", wanted: "list[Reference]") -> Record:
    """`anchors` is absent where a browser may well find others."""
    references = [
        {"url": r.url, "fragment": r.fragment, "role": r.role, "text": r.text}
        | ({} if r.is_valid else {"invalid": True})
        for r in wanted
        if not r.is_lazy
    ]
    knows_anchors = page.document.html and not page.truncated and not found.refreshes
    return {"references": references} | ({"anchors": found.anchors} if knows_anchors else {})
