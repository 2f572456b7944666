"""The item pipeline that makes a page safe to settle: links in Redis, the record in the sink."""

from crawlfleet.crawler.job import Delivered
from crawlfleet.crawler.link_spider import Page
from crawlfleet.crawler.runtime import Component


class DeliveryPipeline(Component):
    async def process_item(self, item: Page) -> Page:
        runtime, job = self.runtime, item.job
        await runtime.follower.follow_links(job, item.document, item.to_follow)
        await runtime.sink.page(item.record)
        dropped = item.document.links_dropped
        job.outcome = Delivered({"link_limits": dropped} if dropped else {})
        status = str(item.record["status_code"])
        runtime.presence.count("spider", status, job.plan.crawl.spiderid)
        runtime.presence.count("machine", status, runtime.presence.node.host)
        return item
