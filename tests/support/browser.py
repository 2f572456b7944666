"""Headless Chromium, driven by Playwright."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser, sync_playwright

from tests.support.servers import unavailable

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Beside Playwright's own flags, which turn off the browser's background traffic.
FLAGS = ("--disable-gpu", "--disable-quic", "--no-proxy-server")


def find_chromium(*, headless_shell: bool = False) -> str:
    """From PATH. Only in CI, whose machine is thrown away, is Debian's package installed."""
    names = ("chromium-headless-shell",) if headless_shell else NAMES
    if not _on_path(names) and os.environ.get("CI") == "true" and shutil.which("apt-get"):
        apt = [*([] if os.geteuid() == 0 else ["sudo", "-n"]), "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=False)
        install = ["install", "-y", "--no-install-recommends", names[0]]
        subprocess.run([*apt, "-o", "DPkg::Lock::Timeout=120", *install], check=False)
    return _on_path(names) or unavailable(
        f"no Chromium is on PATH; try `apt-get install {names[0]}`"
    )


@contextmanager
def open_browser(path: str) -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


def _on_path(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(shutil.which, names)), None)
