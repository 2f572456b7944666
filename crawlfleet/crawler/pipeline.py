"""The item pipeline that makes a page safe to settle: links in Redis, the record in the sink."""

from typing import Self

from scrapy.crawler import Crawler

from crawlfleet.crawler.job import Delivered
from crawlfleet.crawler.link_spider import Page
from crawlfleet.crawler.runtime import Runtime, runtime_of


class DeliveryPipeline:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(runtime_of(crawler))

    async def process_item(self, item: Page) -> Page:
        runtime, job = self._runtime, item.job
        incremental = job.plan.options.incremental
        found = runtime.revisits.compare(job, item.record, item.headers) if incremental else None
        refused = await runtime.follower.follow_links(job, item.document, item.to_follow)
        if incremental:
            await runtime.revisits.revisit(job)
        await runtime.sink.page(item.record)
        if found:
            await runtime.revisits.remember(
                job, found, [u for u in item.to_follow if u not in refused]
            )
        dropped = item.document.links_dropped
        job.outcome = Delivered({"link_limits": dropped} if dropped else {})
        runtime.heartbeat.note_page(item.record)
        return item
