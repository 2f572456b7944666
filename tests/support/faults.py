"""Faults for a Fleet, and what tests look at afterwards."""

import asyncio
import contextlib
import os
import re
import signal
import time

from tests.support.fleet import Fleet
from tests.support.sites import tree

NOISE = re.compile(r"Traceback| ERROR |never (retrieved|awaited)|was destroyed|Warning:|ignored in")


class Gated:
    """A handler for a tree of pages, which answers only the first `limit` requests for now."""

    def __init__(self, pages: int, limit: float) -> None:
        self.limit, self.waiting = limit, 0
        self._tree, self._served = tree(pages, fanout=10), 0

    async def __call__(self, request):
        self.waiting += 1
        while self._served >= self.limit:
            await asyncio.sleep(0.02)
        self._served += 1
        self.waiting -= 1
        return self._tree(request)


@contextlib.contextmanager
def frozen(process):
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


def assert_sigterm_ends(*processes) -> None:
    deadline = time.monotonic() + 5
    for process in processes:
        process.terminate()
    assert {process.wait(deadline - time.monotonic()) for process in processes} == {0}


def logged(fleet: Fleet, text: str) -> list[int]:
    """How often each process has logged it, in the order of their start."""
    return [path.read_text().count(text) for path in sorted(fleet.directory.glob("*.log"))]


def assert_whole(fleet: Fleet, pages: int) -> None:
    """The crawl finishes with every page under one id, and no service has complained."""
    finished = fleet.finished()
    assert (finished["total_crawled"], finished["total_failed"]) == (pages, 0)
    assert len({page["url"] for page in fleet.pages}) == pages
    assert len({page["result_id"] for page in fleet.pages}) == pages
    assert not NOISE.search(fleet.logs())
