"""A crawler process."""

import gc

from crawlfleet.crawler.engine import LinkEngine
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.serving import serve
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.store import Store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of


async def run_crawler(
    settings: Settings, store: Store, sink: Sink, overflow: Overflow, spider: str | None = None
) -> None:
    """Runs the link spider, or the one that `spider` names, until cancelled."""
    if spider:
        # This loads much of Scrapy that the link spider does without.
        from crawlfleet.crawler.spiders.service import run_spider_crawler

        await run_spider_crawler(spider, settings, store, sink, overflow)
        return
    runtime = Runtime(settings, LINK_SPIDER, store, sink, overflow)
    engine = LinkEngine(runtime)
    # What is loaded by now lives for ever, and a page leaves few cycles behind.
    if not gc.get_freeze_count():
        gc.freeze()
    gc.set_threshold(5000, 10, 10)
    await first_of(engine.run(), serve(runtime, engine))
