"""The Scrapy settings under which a spider runs on the frontier."""

import logging
from typing import Any

from scrapy import Spider
from scrapy.logformatter import LogFormatter
from scrapy.settings import Settings as ScrapySettings

from crawlfleet.crawler.link.dead_ends import DeadEndMiddleware
from crawlfleet.crawler.link.page_redirects import PageRedirectMiddleware
from crawlfleet.crawler.link.spider import LinkSpider
from crawlfleet.crawler.login.middleware import LoginMiddleware
from crawlfleet.crawler.scrapy.cookies import NoCookiesMiddleware, SharedCookiesMiddleware
from crawlfleet.crawler.scrapy.handler import BARE, PROJECT_HANDLERS, DownloadHandler
from crawlfleet.crawler.scrapy.middlewares import BrowserRedirectMiddleware, CrawlMiddleware
from crawlfleet.crawler.scrapy.pipeline import PublishPipeline
from crawlfleet.crawler.scrapy.scheduler import LeasedScheduler
from crawlfleet.utils.settings import Settings

logger = logging.getLogger(__name__)

_DOWNLOADER = "scrapy.downloadermiddlewares."
_REDIRECTS = _DOWNLOADER + "redirect.RedirectMiddleware"

_FORCED: dict[str, object] = {
    "SCHEDULER": LeasedScheduler,
    "JOBDIR": None,
    # The frontier keeps the limits, and a leased request must start at once.
    "CONCURRENT_REQUESTS": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 2**62,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 2**62,
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "AUTOTHROTTLE_ENABLED": False,
    # `hooks.take_outputs_in_turn` handles a response's items one by one, in their order.
    "CONCURRENT_ITEMS": 1,
}
# Scrapy's middlewares that give way to ours of the same job, or to nothing where crawlfleet does
# that job elsewhere.
_REPLACED: dict[str, object] = {
    _REDIRECTS: BrowserRedirectMiddleware,
    _DOWNLOADER + "cookies.CookiesMiddleware": SharedCookiesMiddleware,
    _DOWNLOADER + "httpcompression.HttpCompressionMiddleware": None,
    _DOWNLOADER + "httpproxy.HttpProxyMiddleware": None,
    _DOWNLOADER + "robotstxt.RobotsTxtMiddleware": None,
}
# A response passes the higher numbers first: cookies (700), login (650), HTTP redirects (600),
# redirecting pages (580), retries (550), and then dead ends.
_LINK_MIDDLEWARES = {PageRedirectMiddleware: 580, DeadEndMiddleware: 540}
# The link spider makes a page of any status, and reads refreshes and sets referers by itself.
_LINK_DEFAULTS: dict[str, object] = {
    "HTTPERROR_ALLOW_ALL": True,
    "METAREFRESH_ENABLED": False,
    "RETRY_GIVE_UP_LOG_LEVEL": "DEBUG",
}


class _QuietLogFormatter(LogFormatter):
    """Logs only errors in code. The rest is in the records, and Scrapy would print pages."""

    def _nothing(self, *_: Any, **__: Any) -> Any:
        return None

    crawled = scraped = dropped = _nothing

    def download_error(self, *_: Any, **__: Any) -> Any:
        return {"level": logging.NOTSET, "msg": "", "args": {}}

    item_error = download_error


def adapt_settings(scrapy: ScrapySettings, spider: type[Spider], settings: Settings) -> Settings:
    """Change `scrapy` in place. Returns `settings` with the User-Agent that will be sent."""
    if scrapy.getfloat("DOWNLOAD_DELAY") or scrapy.getbool("AUTOTHROTTLE_ENABLED"):
        logger.warning(
            "DOWNLOAD_DELAY and AutoThrottle do not apply; RATE does, now %s", settings.rate
        )
    scrapy.update(_FORCED, "cmdline")
    _replace_middlewares(scrapy)
    _replace_handlers(scrapy)
    _add(scrapy, "DOWNLOADER_MIDDLEWARES", {LoginMiddleware: 650})
    _add(scrapy, "ITEM_PIPELINES", {PublishPipeline: 10**6})
    if not scrapy.getbool(BARE):
        _add(scrapy, "SPIDER_MIDDLEWARES", {CrawlMiddleware: 0})
    # The project's own choice of these wins. The two consoles run code for whoever connects.
    defaults: dict[str, object] = {
        "USER_AGENT": settings.user_agent,
        "RETRY_TIMES": settings.retries,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    if issubclass(spider, LinkSpider):
        _add(scrapy, "DOWNLOADER_MIDDLEWARES", _LINK_MIDDLEWARES)
        defaults |= _LINK_DEFAULTS | {"LOG_FORMATTER": _QuietLogFormatter}
    scrapy.update(defaults, "addon")
    return settings.model_copy(update={"user_agent": scrapy["USER_AGENT"] or settings.user_agent})


def _replace_middlewares(scrapy: ScrapySettings) -> None:
    """Ours takes the place of Scrapy's, so it is off where a project has switched that off."""
    places = scrapy.get_component_priority_dict_with_base("DOWNLOADER_MIDDLEWARES")
    changes: dict[object, int | None] = {}
    for component, place in places.items():
        path = component if isinstance(component, str) else _path_of(component)
        if path in _REPLACED:
            changes[component] = None
            if ours := _REPLACED[path]:
                changes[ours] = place
    final_places: dict[object, int | None] = dict(places.items()) | changes
    if final_places.get(SharedCookiesMiddleware) is None or not scrapy.getbool("COOKIES_ENABLED"):
        changes[NoCookiesMiddleware] = 0
    _add(scrapy, "DOWNLOADER_MIDDLEWARES", changes)


def _replace_handlers(scrapy: ScrapySettings) -> None:
    own = scrapy.getdict("DOWNLOAD_HANDLERS")
    schemes = ("http", "https")
    scrapy.set(PROJECT_HANDLERS, {s: own[s] for s in schemes if own.get(s)}, "cmdline")
    # Any other scheme would let a page make the crawler read a local file.
    handlers = dict.fromkeys(scrapy.getwithbase("DOWNLOAD_HANDLERS"))
    scrapy.set("DOWNLOAD_HANDLERS", handlers | dict.fromkeys(schemes, DownloadHandler), "cmdline")


def _add(scrapy: ScrapySettings, name: str, components: dict[Any, Any]) -> None:
    scrapy.set(name, {**scrapy.getdict(name), **components}, "cmdline")


def _path_of(component: Any) -> str:
    return f"{component.__module__}.{component.__qualname__}"
