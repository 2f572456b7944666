"""Finds, starts and watches the one Chromium of a crawler."""

import asyncio
import contextlib
import logging
import os
import platform
import shlex
import shutil
import sys
from typing import NoReturn

import psutil
from playwright.async_api import Browser, Error, Playwright, async_playwright

from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import MIB, Settings
from crawlfleet.utils.tasks import cancel_all

logger = logging.getLogger(__name__)

# The headless shell comes first, since the whole browser needs two or three times its CPU.
PROGRAMS = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"),
)
FLAGS = (
    # The browser can reach nothing by itself: this proxy does not exist, and no name is looked up.
    # Each tab has a proxy of its own, for WebSockets.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    # The requests of a frame in another process would not be seen. A tab has one site's data only.
    "--disable-site-isolation-trials",
)
MEMORY_CHECK_SECONDS = 0.25
CLOSE_SECONDS = 2


class Chromium:
    """Starts the browser when it is first needed, and again whenever it has died.

    It is tied to this process by a pipe, and exits when that closes, however this process ends.
    """

    def __init__(self, settings: Settings) -> None:
        self._program = _find_program(settings.browser)
        self._most_bytes = settings.render_mb * MIB
        # Chromium refuses to run its sandbox as root.
        self._sandbox = os.geteuid() != 0
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._watching: list[asyncio.Task[NoReturn]] = []
        self._lock = asyncio.Lock()
        self.tabs_changed = False
        """Set it when a tab may have got a new process, so that its memory is watched."""

    async def running(self) -> Browser:
        """Raises UsageError if no browser can be started."""
        async with self._lock:
            if not (self._browser and self._browser.is_connected()):
                await self.close()
                self._playwright = await async_playwright().start()
                self._browser = await self._launch(self._playwright)
                self._watching = [asyncio.create_task(self._watch_memory(self._browser))]
            return self._browser

    async def close(self) -> None:
        await cancel_all(self._watching)
        playwright, self._playwright, self._browser = self._playwright, None, None
        if playwright:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(playwright.stop(), CLOSE_SECONDS)

    async def _launch(self, playwright: Playwright) -> Browser:
        try:
            return await playwright.chromium.launch(
                executable_path=self._program,
                args=FLAGS,
                chromium_sandbox=self._sandbox,
                handle_sigint=False,
            )
        except Error as error:
            if "Executable doesn't exist" in error.message:
                raise UsageError(f"rendering needs a browser; {_how_to_get_one()}") from None
            if not self._sandbox or "sandbox" not in error.message.lower():
                cause = error.message.splitlines()[0]
                name = self._program or "Playwright's browser"
                raise UsageError(f"cannot start {name}: {cause}") from None
        logger.warning(
            "Chromium's sandbox cannot run here, so pages are rendered without it; allow user "
            "namespaces, or install Debian's chromium-sandbox"
        )
        self._sandbox = False
        return await self._launch(playwright)

    async def _watch_memory(self, browser: Browser) -> NoReturn:
        """Kill the process of a page that exceeds RENDER_MB. Its tab then reports a crash."""
        processes: list[psutil.Process] = []
        session = None
        while True:
            await asyncio.sleep(MEMORY_CHECK_SECONDS)
            with contextlib.suppress(Error, psutil.Error):
                session = session or await browser.new_browser_cdp_session()
                if self.tabs_changed:
                    listed = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
                    processes = [psutil.Process(p["id"]) for p in listed if p["type"] == "renderer"]
                    self.tabs_changed = False
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    if process.memory_info().rss > self._most_bytes:
                        process.kill()


def _find_program(named: str) -> str | None:
    """None leaves the choice to Playwright, which may have downloaded a browser of its own."""
    if not named:
        return next(filter(None, map(shutil.which, PROGRAMS)), None)
    if path := shutil.which(named):
        return path
    raise UsageError(f"BROWSER is {named!r}, which is no program that can be run")


def _how_to_get_one() -> str:
    with contextlib.suppress(OSError):
        if platform.freedesktop_os_release()["ID"] == "debian":
            return "get it with `apt-get install chromium-headless-shell`"
    command = [sys.executable, "-m", "playwright", "install", "--with-deps", "--only-shell"]
    return f"get it with `{shlex.join(command)} chromium`"
