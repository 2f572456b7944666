"""A tab with a browser context of its own, which serves one site of one crawl."""

import asyncio
import contextlib
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.render.cookies import TabCookies
from crawlfleet.crawler.render.requests import BrowserRequest, fulfilment
from crawlfleet.crawler.render.results import Built, RenderError
from crawlfleet.crawler.render.sockets import serve_browser
from crawlfleet.crawler.render.visit import HEIGHT, WIDTH, Visit
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.tasks import cancel_all, first_of, outlive

# The browser and Playwright keep something of every page, until its context is closed.
PAGES_PER_TAB = 100
STEP_SECONDS = 10
_PAGE_SCRIPT = Path(__file__).with_name("page.js").read_text()


class Tab:
    """Every request of its pages is paused in the browser, and answered by the current `Visit`."""

    def __init__(self, runtime: Runtime, page: Page, session: CDPSession) -> None:
        self._runtime = runtime
        self._page = page
        self._session = session
        self._cookies = TabCookies(runtime, session)
        self._frame = ""
        self._visit: Visit | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pages = 0
        self._proxy: asyncio.Server | None = None
        self._ended: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    @classmethod
    async def open(cls, runtime: Runtime, browser: Browser, job: Job) -> Self:
        tab: Self | None = None

        def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if tab:
                tab._on_connection(reader, writer)
            else:
                writer.close()

        proxy = await asyncio.start_server(on_connection, "127.0.0.1", 0)
        try:
            context = await browser.new_context(
                proxy={"server": f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"},
                user_agent=job.config.user_agent,
                viewport={"width": WIDTH, "height": HEIGHT},
                ignore_https_errors=not job.options.verify_tls,
                service_workers="block",
                accept_downloads=False,
                reduced_motion="reduce",
            )
            await context.add_init_script(_PAGE_SCRIPT)
            page = await context.new_page()
            tab = cls(runtime, page, await context.new_cdp_session(page))
            tab._proxy = proxy
            await tab._watch()
        except BaseException:
            proxy.close()
            raise
        return tab

    @property
    def is_usable(self) -> bool:
        return self._pages < PAGES_PER_TAB and not self._ended.done()

    async def render(self, visit: Visit) -> Built:
        """Raises RenderError, or Playwright's Error. After either, the tab must be closed."""
        self._pages += 1
        self._visit = visit
        try:
            return await first_of(self._render(visit), self._raise_at_end())
        finally:
            self._visit = None
            await cancel_all(list(self._tasks))

    async def close(self) -> None:
        if self._proxy:
            self._proxy.close()
        with contextlib.suppress(Error, TimeoutError):
            await asyncio.wait_for(self._page.context.close(), STEP_SECONDS)

    async def _watch(self) -> None:
        limit = f"RENDER_MB ({self._runtime.settings.render_mb})"
        crash = RenderError(f"it crashed its tab, or needed more memory than {limit}")
        self._page.on("crash", lambda _: self._end(crash))
        self._page.on("close", lambda _: self._end(RenderError("its tab was closed")))
        self._page.context.on("page", self._close_window)
        self._session.on("Fetch.requestPaused", self._on_request)
        self._frame = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await self._session.send("Fetch.enable")

    async def _render(self, visit: Visit) -> Built:
        await self._cookies.give(visit.job)
        built = await visit.run(self._page, self._session)
        self._visit = None
        await self._cookies.take(visit.job)
        try:
            # This ends the page's scripts, and makes the next hash route a new document.
            await self._page.goto("about:blank", timeout=STEP_SECONDS * 1000)
        except Error:
            self._pages = PAGES_PER_TAB
        return built

    async def _raise_at_end(self) -> Built:
        raise await outlive(self._ended)

    def _end(self, error: BaseException) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    def _close_window(self, window: Page) -> None:
        self._start(window.close())

    def _on_request(self, event: Record) -> None:
        self._start(self._answer(event))

    async def _answer(self, event: Record) -> None:
        request, visit, reply = BrowserRequest.of(event), self._visit, None
        if visit and request.kind == "Document" and request.frame == self._frame:
            reply = await visit.answer_navigation(request)
        elif visit:
            reply = await visit.traffic.answer(request)
        if reply:
            await self._session.send("Fetch.fulfillRequest", fulfilment(request, reply))
        else:
            failure = {"requestId": request.id, "errorReason": "Aborted"}
            await self._session.send("Fetch.failRequest", failure)

    def _on_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._visit:
            return writer.close()
        serving = serve_browser(reader, writer, self._visit.traffic, self._runtime.client)
        return self._start(serving).add_done_callback(lambda _: writer.close())

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        # The browser refuses the answer to a request that its page has given up.
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Error):
            self._end(error)
