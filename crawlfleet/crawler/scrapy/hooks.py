"""All that relies on undocumented parts of Scrapy's engine. The spider tests pin each of them."""

from collections.abc import AsyncIterator, Callable
from contextvars import copy_context
from typing import Any

from scrapy import Request
from scrapy.core.engine import ExecutionEngine
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure


def on_request_done(engine: ExecutionEngine, done: Callable[[Request], None]) -> None:
    """Call `done` after a request's callback or errback and all its pipelines, errors included.

    No signal says as much: spider middlewares finish before asynchronous pipelines do.
    """
    enqueue = engine.scraper.enqueue_scrape

    def watched(result: Any, request: Request) -> Deferred[None]:
        return enqueue(result, request).addBoth(lambda _: done(request))

    vars(engine.scraper)["enqueue_scrape"] = watched


def around_requests(
    engine: ExecutionEngine,
    enter: Callable[[Request], None],
    downloaded: Callable[[Request, Any], bool],
) -> None:
    """`enter` may set context variables, which the request's download and scrape then have.

    `downloaded` gets the downloader's response, failure or new request. Unless it returns True,
    the engine does nothing with that.
    """
    download, handle = engine._download, engine._handle_downloader_output

    def entered(step: Callable[[], Any], request: Request) -> Any:
        context = copy_context()
        context.run(enter, request)
        return context.run(step)

    def handled(result: Any, request: Request) -> Any:
        wanted = downloaded(request, result)
        return entered(lambda: handle(result, request), request) if wanted else None

    vars(engine)["_download"] = lambda request: entered(lambda: download(request), request)
    vars(engine)["_handle_downloader_output"] = handled


async def start_outputs(engine: ExecutionEngine) -> AsyncIterator[Any]:
    """What the spider's `start()` yields, through the spider middlewares, once more."""
    outputs = await engine.scraper.spidermw.process_start()
    assert outputs is not None
    return outputs


async def process_item(engine: ExecutionEngine, item: Any) -> None:
    await engine.scraper.start_itemproc_async(item, response=None)


async def call_errback(engine: ExecutionEngine, request: Request, error: Exception) -> None:
    failure = Failure(error)  # type: ignore[no-untyped-call]
    await maybe_deferred_to_future(engine.scraper.enqueue_scrape(failure, request))
