"""One page in a tab: gives the browser the document, waits for the page, and reads it."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.render.requests import BrowserRequest
from crawlfleet.crawler.render.results import Built, Problem, RenderError
from crawlfleet.crawler.render.traffic import Traffic
from crawlfleet.net.client import Reply
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.web.routes import route_of, without_route
from crawlfleet.web.urls import resolve, without_login

WIDTH, HEIGHT = 1280, 800
MAX_SCREENSHOT_HEIGHT = 8000
MAX_RELOADS = 3
# Each screen that is scrolled adds this to the page's time.
SECONDS_PER_SCREEN = 2
# For a page that is done, or out of time, to give its DOM or its picture.
READ_SECONDS = 10
LISTED_LOSSES = 3
# This stops images, fonts and media inside the browser, which costs less than being asked for each.
_NO_PICTURES = b"img-src data: blob:; font-src data:; media-src data: blob:"
# A navigation that is answered with this leaves the page as it is.
_STAY = Reply(204, "", "HTTP/1.1", [])


class Visit:
    """`document` is what the plain fetch of the job's URL has brought."""

    def __init__(self, settings: Settings, job: Job, document: Reply, traffic: Traffic) -> None:
        self.job = job
        self.traffic = traffic
        self._settings = settings
        self._url = without_login(job.request.url)
        self._document = document
        self._loads = 0
        self._status: int | None = None
        self._leads_to: str | None = None
        self._problems: list[Problem] = []

    async def answer_navigation(self, request: BrowserRequest) -> Reply:
        """Another document is a page of its own, and so is left to the frontier."""
        url = resolve(request.url)
        self._loads += 1
        if self._loads == 1:
            return self._for_browser(self._document)
        if url is None or request.method != "GET":
            return _STAY
        if url != without_route(self._url):
            self._leads_to = self._leads_to or url + route_of(request.fragment)
            return _STAY
        reply = await self.traffic.answer(request) if self._loads <= MAX_RELOADS + 1 else None
        if reply is None:
            return _STAY
        if not 300 <= reply.status < 400:
            self._status = reply.status
        return self._for_browser(reply)

    async def run(self, page: Page, session: CDPSession) -> Built:
        """Raises RenderError, or Playwright's Error if the tab or the browser has died."""
        clock, limit = self.traffic.clock, f"RENDER_SECONDS ({self._settings.render_seconds:g})"
        waits_for = Problem("render_timeout", f"it was still busy after {limit}")
        try:
            await clock.limit(page.goto(self._url, wait_until="commit", timeout=0))
            if selector := self.job.options.wait_for:
                busy = waits_for
                waits_for = Problem("wait_for_missing", f"nothing matched wait_for within {limit}")
                await clock.limit(self._call(session, "untilFound", selector))
                waits_for = busy
            await clock.limit(self._until_quiet(session))
            await clock.limit(self._scroll(session))
        except TimeoutError:
            self._problems.append(waits_for)
        try:
            async with asyncio.timeout(min(READ_SECONDS, self._settings.render_seconds)):
                return await self._read(session)
        except TimeoutError:
            raise RenderError(f"its scripts keep the browser busy beyond {limit}") from None

    async def _until_quiet(self, session: CDPSession) -> None:
        clock = self.traffic.clock
        while True:
            await clock.idle.wait()
            events = clock.events
            await self._call(session, "untilQuiet")
            if clock.idle.is_set() and clock.events == events:
                return

    async def _scroll(self, session: CDPSession) -> None:
        if not (screens := self.job.options.scroll):
            return
        for _ in range(screens):
            self.traffic.clock.extend(SECONDS_PER_SCREEN)
            await self._call(session, "scrollOneScreen")
            await self._until_quiet(session)
            if not await self._call(session, "canScroll"):
                return
        self._problems.append(Problem("scroll_limit", f"it goes on after {screens} screens"))

    async def _read(self, session: CDPSession) -> Built:
        most = self._settings.max_body_bytes
        page = await self._call(session, "snapshot", most + 1)
        if not page["location"].startswith("http"):
            raise RenderError(f"the browser shows {page['location'][:100]} in its place")
        body = page["html"].encode()
        # What other sites did not give is mostly advertising, unless the page is empty without it.
        lost = self.traffic.lost + self.traffic.lost_elsewhere * page["blank"]
        missing = self.traffic.missing_scripts
        for loss in sorted(dict.fromkeys(lost), key=missing.__contains__)[:LISTED_LOSSES]:
            message = f"it did not get {loss}"
            self._problems.append(Problem("render_incomplete", message, loss in missing))
        return Built(
            body[:most],
            truncated=len(body) > most,
            location=page["location"],
            status=self._status,
            leads_to=self._leads_to,
            screenshot=await self._screenshot(session, page["height"]),
            problems=self._problems,
        )

    async def _screenshot(self, session: CDPSession, height: int) -> str | None:
        if not self.job.options.screenshot:
            return None
        height = max(HEIGHT, min(height, MAX_SCREENSHOT_HEIGHT))
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1}
        asked = {"clip": clip, "captureBeyondViewport": height > HEIGHT}
        return str((await session.send("Page.captureScreenshot", asked))["data"])

    async def _call(self, session: CDPSession, function: str, *arguments: object) -> Any:
        """Call a function of page.js, once more if the page reloads meanwhile."""
        expression = f"__crawlfleet.{function}(...{json.dumps(arguments)})"
        asked = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        for reloads in range(MAX_RELOADS, -1, -1):
            try:
                reply: Record = await session.send("Runtime.evaluate", asked)
                break
            except Error:
                if self._loads == 1 or not reloads:
                    raise
        if details := reply.get("exceptionDetails"):
            cause = details.get("exception", {}).get("description") or details["text"]
            raise RenderError(f"it cannot be read: {cause.splitlines()[0][:300]}")
        return reply["result"].get("value")

    def _for_browser(self, document: Reply) -> Reply:
        if self.job.options.screenshot:
            return document
        policy = (b"Content-Security-Policy", _NO_PICTURES)
        return replace(document, headers=[*document.headers, policy])
