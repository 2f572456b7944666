"""All that relies on undocumented parts of Scrapy; tests/crawler/test_engine_hooks.py pins it."""

from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.core.engine import ExecutionEngine
from twisted.internet.defer import Deferred


def on_request_done(engine: ExecutionEngine, done: Callable[[Request], None]) -> None:
    """Call `done` after a request's callback or errback and all its pipelines, errors included.

    No signal says as much: spider middlewares finish before asynchronous pipelines do.
    """
    enqueue = engine.scraper.enqueue_scrape

    def watched(result: Any, request: Request) -> Deferred[None]:
        def finished(passed: Any) -> Any:
            done(request)
            return passed

        return enqueue(result, request).addBoth(finished)

    vars(engine.scraper)["enqueue_scrape"] = watched
