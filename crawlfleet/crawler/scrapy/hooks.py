"""All that relies on undocumented parts of Scrapy's engine. The spider tests pin each of them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import copy_context
from typing import Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers  # type: ignore[import-untyped]
from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import _schedule_coro, aiter_errback, iter_errback, maybe_deferred_to_future
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

# A callback that yields many requests never waits, so other tasks get a turn this often.
_OUTPUTS_PER_TURN = 50


def on_request_done(engine: ExecutionEngine, done: Callable[[Request], None]) -> None:
    """Call `done` after a request's callback or errback and all its pipelines, errors included.

    No signal says as much: spider middlewares finish before asynchronous pipelines do.
    """
    enqueue = engine.scraper.enqueue_scrape

    def watched(result: Any, request: Request) -> Deferred[None]:
        return enqueue(result, request).addBoth(lambda _: done(request))

    vars(engine.scraper)["enqueue_scrape"] = watched


def take_outputs(engine: ExecutionEngine, at_once: int, enter_item: Callable[[], None]) -> None:
    """Handle a callback's outputs in their order, with up to `at_once` items in the pipelines.

    Scrapy starts a queue and `at_once` tasks for every response. Here an item has a task, or with
    `at_once` of 1 none at all. `enter_item` may set context variables for that task.
    """
    scraper = engine.scraper
    process = scraper._process_spidermw_output_async

    async def handle(outputs: Any, request: Request, response: Response | Failure) -> None:
        guard = aiter_errback if isinstance(outputs, AsyncIterator) else iter_errback
        guarded = guard(outputs, scraper.handle_spider_error, request, response)
        count, tasks = 0, set[asyncio.Task[None]]()
        async for output in as_async_generator(guarded):
            if at_once <= 1 or output is None or isinstance(output, Request):
                await process(output, response)
                count += 1
                if count % _OUTPUTS_PER_TURN == 0:
                    await asyncio.sleep(0)
                continue
            (context := copy_context()).run(enter_item)
            tasks.add(task := asyncio.create_task(process(output, response), context=context))
            task.add_done_callback(tasks.discard)
            # The pipelines start on the item before the callback goes on, and may change it.
            await asyncio.sleep(0)
            if len(tasks) >= at_once:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if tasks:
            await asyncio.wait(tasks)

    vars(scraper)["handle_spider_output_async"] = handle


def pipelines(engine: ExecutionEngine) -> Sequence[Any]:
    return getattr(engine.scraper.itemproc, "middlewares", ())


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


def announce(engine: ExecutionEngine, request: Request) -> bool:
    """Send `request_scheduled`. False if a receiver, such as the offsite filter, refuses it."""
    results = engine.signals.send_catch_log(
        signals.request_scheduled, request=request, spider=engine.spider, dont_log=IgnoreRequest
    )
    return not any(
        isinstance(result, Failure) and isinstance(result.value, IgnoreRequest)
        for _, result in results
    )


def crawl_announced(engine: ExecutionEngine, request: Request) -> None:
    """`engine.crawl`, for a request that has had its `request_scheduled`."""
    assert engine._slot is not None
    engine._slot.scheduler.enqueue_request(request)
    engine._slot.nextcall.schedule()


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


def is_running(crawler: Crawler) -> bool:
    return crawler._engine is not None and crawler._engine.running


def is_busy(engine: ExecutionEngine) -> bool:
    """Whether a download, a callback or an item is under way."""
    slot = engine.scraper.slot
    return bool(engine.downloader.active) or not (slot and slot.is_idle())


def has_receivers(crawler: Crawler, signal: object) -> bool:
    return any(True for _ in liveReceivers(getAllReceivers(crawler, signal)))


def replace_closing(
    engine: ExecutionEngine, close: Callable[[str], Awaitable[None]]
) -> Callable[..., Awaitable[None]]:
    """Have `close` called by whoever closes the spider. Returns the engine's own way to do it."""
    own = engine.close_spider_async

    async def closing(*, reason: str = "cancelled") -> None:
        await asyncio.shield(close(reason))

    vars(engine)["close_spider_async"] = closing
    return own


def close_soon(engine: ExecutionEngine, reason: str) -> None:
    _schedule_coro(engine.close_spider_async(reason=reason))


def cancellable_downloads(engine: ExecutionEngine) -> Callable[[], None]:
    """Returns a function that cancels the downloads under way, which closing would wait for."""
    download, under_way = engine._download, set[Deferred[Any]]()

    def tracked(request: Request) -> Deferred[Any]:
        def ended(result: Any) -> Any:
            under_way.discard(deferred)
            return result

        under_way.add(deferred := download(request))
        return deferred.addBoth(ended)

    def cancel() -> None:
        for deferred in list(under_way):
            deferred.cancel()

    vars(engine)["_download"] = tracked
    return cancel


def report_start_error(engine: ExecutionEngine, error: Exception) -> None:
    """Signal and count an error in `start()`, as the engine does when it reads that itself."""
    failure = Failure(error)  # type: ignore[no-untyped-call]
    engine.signals.send_catch_log(
        signals.spider_error, failure=failure, response=None, spider=engine.spider
    )
    for name in ("count", type(error).__name__):
        engine.crawler.stats.inc_value(f"spider_exceptions/{name}")
