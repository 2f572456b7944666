"""Shares a crawler's tabs between its pages, and finds out which page has killed the browser."""

import asyncio
import logging
from contextlib import AsyncExitStack

from playwright.async_api import Browser, Error

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.render.browser import Chromium
from crawlfleet.crawler.render.cache import ResourceCache
from crawlfleet.crawler.render.results import Built, RenderError
from crawlfleet.crawler.render.tab import Tab
from crawlfleet.crawler.render.traffic import Traffic
from crawlfleet.crawler.render.visit import Visit
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.net.client import Reply
from crawlfleet.web.domains import site_at

logger = logging.getLogger(__name__)

# A tab that has had no page for this long is closed, with what its crawl has left in it.
IDLE_SECONDS = 30

Owner = tuple[str, int, str]
"""The run, its options and the site that a tab serves."""


class Renderer:
    """Renders up to RENDER_TABS pages at once. Raises UsageError if it finds no browser."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._chromium = Chromium(runtime.settings)
        self._cache = ResourceCache()
        self._size = runtime.settings.render_tabs
        self._places = asyncio.Semaphore(self._size)
        self._taking_all = asyncio.Lock()
        self._busy = 0
        # Oldest first, each with the timer that closes it.
        self._idle: dict[Tab, tuple[Owner, asyncio.TimerHandle]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        await self._chromium.running()

    async def close(self) -> None:
        for tab in list(self._idle):
            self._retire(tab)
        await self._chromium.close()

    async def render(self, job: Job, document: Reply) -> Built:
        """Raises RenderError."""
        async with self._places:
            if built := await self._attempt(job, document):
                return built
        # Any of the pages in the browser may have killed it, so each is tried again alone.
        async with self._taking_all, AsyncExitStack() as places:
            for _ in range(self._size):
                await places.enter_async_context(self._places)
            if built := await self._attempt(job, document):
                return built
        raise RenderError("it crashed the browser twice")

    async def _attempt(self, job: Job, document: Reply) -> Built | None:
        """None if the browser has died."""
        browser = await self._chromium.running()
        owner = job.request.run, job.request.options, site_at(job.request.url)
        traffic = Traffic(self._runtime, job, self._cache)
        tab, built = None, None
        self._busy += 1
        try:
            tab = self._take_idle(owner) or await Tab.open(self._runtime, browser, job)
            self._chromium.tabs_changed = True
            built = await tab.render(Visit(self._runtime.settings, job, document, traffic))
        except (Error, RenderError) as error:
            if await _is_alive(browser):
                raise RenderError(str(error).splitlines()[0]) from None
            logger.warning("the browser has died, and is started again")
        finally:
            self._busy -= 1
            if tab and built and tab.is_usable:
                timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, tab)
                self._idle[tab] = owner, timer
            elif tab:
                self._retire(tab)
        return built

    def _take_idle(self, owner: Owner) -> Tab | None:
        """If no tab of that owner is idle, this makes room for a new one."""
        for tab, (its_owner, timer) in reversed(self._idle.items()):
            if its_owner == owner and tab.is_usable:
                timer.cancel()
                del self._idle[tab]
                return tab
        if self._idle and self._busy + len(self._idle) > self._size:
            self._retire(next(iter(self._idle)))
        return None

    def _retire(self, tab: Tab) -> None:
        if entry := self._idle.pop(tab, None):
            entry[1].cancel()
        task = asyncio.create_task(tab.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)


async def _is_alive(browser: Browser) -> bool:
    """A page hears of the browser's death before `is_connected` does."""
    try:
        await (await browser.new_browser_cdp_session()).detach()
    except Error:
        return False
    return True
