"""Decides whether a page goes through the browser, and gives the page that comes of it."""

import asyncio
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from crawlfleet.crawler.job import Again, Failed, Job
from crawlfleet.crawler.link.built_page import built_page, document_for_browser
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.link.page_groups import added_texts, group_of
from crawlfleet.crawler.render.results import Problem, RenderError
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.rendering import Verdict, Verdicts
from crawlfleet.frontier.trap_state import DomainCrawl
from crawlfleet.utils.errors import UsageError

# Playwright is an extra, and slow to import.
if TYPE_CHECKING:
    from crawlfleet.crawler.render.renderer import Renderer

# So many pages of a group are rendered before it is taken to gain nothing.
SAMPLES, SAMPLES_OF_SHELLS = 1, 3
# After that, one page in so many is still rendered.
SAMPLE_EVERY = 100


class Rendered(NamedTuple):
    """A page for the stages, whether it went through the browser or not."""

    page: FetchedPage
    problems: list[Problem]
    leads_to: str | None = None
    """The document that its scripts have tried to go to."""


class Rendering:
    """Applies the option `render`. A crawler with no browser leaves such pages to one that has."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._verdicts = Verdicts(runtime.store)
        self._renderer: Renderer | None = None
        self._sampling: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._guests = 0

    async def start(self) -> None:
        """Start the browser now, to learn whether there is one. Raises UsageError."""
        await self._browser().start()

    async def close(self) -> None:
        if self._renderer:
            await self._renderer.close()

    async def apply(self, page: FetchedPage) -> Rendered | Again | Failed:
        if not page.document.html or page.is_sitemap:
            return _plain(page)
        if page.job.options.renders_all or "#" in page.job.request.url:
            return await self._render(page)
        if page.status != 200 and not page.is_shell:
            return _plain(page)
        group = await asyncio.to_thread(group_of, page.document)
        if group is None:
            return _plain(page)
        group, request = f"{page.is_shell} {group}", page.job.request
        crawl = DomainCrawl(request.run, self._runtime.admission.domain_of(request.url))
        verdict = await self._verdicts.read(crawl, group)
        if not verdict.samples and self._runtime.renders:
            # The group's other pages wait for its first, since that may spare them the browser.
            async with self._sampling.setdefault((request.run, group), asyncio.Lock()):
                verdict = await self._verdicts.read(crawl, group)
                if not verdict.samples:
                    return await self._render_and_learn(page, crawl, group, verdict)
        if verdict.adds or not _is_settled(page, verdict) or _is_sample(request.url):
            return await self._render_and_learn(page, crawl, group, verdict)
        return _plain(page)

    async def _render_and_learn(
        self, page: FetchedPage, crawl: DomainCrawl, group: str, before: Verdict
    ) -> Rendered | Again | Failed:
        result = await self._render(page)
        if isinstance(result, Again):
            return result
        if isinstance(result, Failed) or not result.page.rendered:
            # Nothing is known of what it would have added, so the others must each be tried.
            await self._verdicts.record(crawl, group, [], needed=True)
            return result
        built = result.page
        added = await asyncio.to_thread(added_texts, page.document, built.document)
        added += {link.url for link in built.links} - {link.url for link in page.links}
        added += filter(None, [result.leads_to])
        in_doubt = any(page.is_shell or not problem.is_sites_own for problem in result.problems)
        needed = bool(page.is_shell and added) or in_doubt
        after = await self._verdicts.record(crawl, group, added[:100], needed=needed)
        if after.adds and added and not before.adds and _is_settled(page, before):
            message = "rendering has added to it, though pages like it were delivered unrendered"
            result.problems.append(Problem("render_learned_late", message))
        return result._replace(page=_passing_on(built, render=after.adds))

    async def _render(self, page: FetchedPage) -> Rendered | Again | Failed:
        job = page.job
        # A page from the plain queues is rendered here only if that keeps it waiting for little.
        is_guest = not job.lease.permit.renders
        if is_guest and self._guests >= self._runtime.renders:
            return Again(request=replace(job.request, render=True))
        self._guests += is_guest
        try:
            built = await self._browser().render(job, document_for_browser(page))
        except RenderError as error:
            if page.is_shell or "#" in job.request.url:
                return Failed("render", f"the page cannot be rendered: {error}")
            problem = Problem("render_failed", f"it cannot be rendered: {error}")
            return Rendered(page._replace(is_shell=True), [problem])
        finally:
            self._guests -= is_guest
        result = await asyncio.to_thread(built_page, page, built)
        if result.is_shell and not built.problems and not built.leads_to:
            built.problems.append(Problem("render_empty", "its scripts have built nothing"))
        return Rendered(result._replace(is_shell=False), built.problems, built.leads_to)

    def _browser(self) -> "Renderer":
        if self._renderer is None:
            try:
                from crawlfleet.crawler.render.renderer import Renderer
            except ModuleNotFoundError as error:
                raise UsageError(
                    f"rendering needs the extra crawlfleet[render] ({error}); in crawlfleet's "
                    "folder, run `pip install -c constraints.txt '.[render]'`"
                ) from None
            self._renderer = Renderer(self._runtime)
        return self._renderer


def _plain(page: FetchedPage) -> Rendered:
    return Rendered(_passing_on(page, render=False)._replace(is_shell=False), [])


def _passing_on(page: FetchedPage, *, render: bool) -> FetchedPage:
    """The page's links go to the same queues as a request with this `render`."""
    job: Job = page.job
    return page._replace(job=job.with_request(replace(job.request, render=render)))


def _is_settled(page: FetchedPage, verdict: Verdict) -> bool:
    return verdict.samples >= (SAMPLES_OF_SHELLS if page.is_shell else SAMPLES)


def _is_sample(url: str) -> bool:
    """By the URL, so that the renderer that gets the page decides as the crawler before it did."""
    return zlib.crc32(url.encode()) % SAMPLE_EVERY == 0
