"""What changes in a project's Scrapy settings when its spider runs on the frontier."""

import logging

from scrapy.settings import Settings as ScrapySettings

from crawlfleet.crawler.scheduler import UNTHROTTLED
from crawlfleet.crawler.spiders.components import CrawlMiddleware, SpiderScheduler
from crawlfleet.crawler.spiders.cookies import SharedCookiesMiddleware
from crawlfleet.crawler.spiders.handler import SpiderDownloadHandler
from crawlfleet.crawler.spiders.items import ItemSinkPipeline
from crawlfleet.utils.settings import Settings

logger = logging.getLogger(__name__)

_DONE_BY_US: dict[object, None] = {
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None,
    "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": None,
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": None,
    "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
}
_COMPONENTS: dict[str, dict[object, int | None]] = {
    "DOWNLOADER_MIDDLEWARES": {**_DONE_BY_US, SharedCookiesMiddleware: 700},
    "SPIDER_MIDDLEWARES": {CrawlMiddleware: 0},
    "ITEM_PIPELINES": {ItemSinkPipeline: 10**6},
}
_FORCED: dict[str, object] = {
    **UNTHROTTLED,
    "SCHEDULER": SpiderScheduler,
    "AUTOTHROTTLE_ENABLED": False,
    "DOWNLOAD_SLOTS": {},
    "JOBDIR": None,
}


def adapt_settings(scrapy: ScrapySettings, settings: Settings) -> Settings:
    """Change `scrapy` in place. Returns `settings` with the User-Agent that will be sent."""
    if scrapy.getfloat("DOWNLOAD_DELAY") or scrapy.getbool("AUTOTHROTTLE_ENABLED"):
        logger.warning(
            "DOWNLOAD_DELAY and AutoThrottle do not apply; RATE does, now %s", settings.rate
        )
    scrapy.update(_FORCED, "cmdline")
    for name, components in _COMPONENTS.items():
        scrapy.set(name, {**scrapy.getdict(name), **components}, "cmdline")
    # Any other scheme would let a page make the crawler read a local file.
    handlers = dict.fromkeys(scrapy.getwithbase("DOWNLOAD_HANDLERS"))
    handlers |= dict.fromkeys(("http", "https"), SpiderDownloadHandler)
    scrapy.set("DOWNLOAD_HANDLERS", handlers, "cmdline")
    # The project's own choice of these wins. The two consoles run code for whoever connects.
    defaults = {
        "USER_AGENT": settings.user_agent,
        "RETRY_TIMES": settings.retries,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    scrapy.update(defaults, "addon")
    return settings.model_copy(update={"user_agent": scrapy["USER_AGENT"] or settings.user_agent})
