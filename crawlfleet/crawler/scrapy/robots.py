"""robots.txt for the downloads that pass no queue, such as those of the media pipelines."""

from scrapy import Request, Spider
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware

from crawlfleet.crawler.scrapy.job_state import CURRENT


class UnqueuedRobotsMiddleware(RobotsTxtMiddleware):
    """Scrapy's own middleware, which ROBOTSTXT_OBEY switches on. The worker checks all the rest."""

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        state = CURRENT.get()
        if state and request is not state.request and state.job.options.obey_robots:
            await super().process_request(request)
