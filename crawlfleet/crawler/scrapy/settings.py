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
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy.cookies import NoCookiesMiddleware, SharedCookiesMiddleware
from crawlfleet.crawler.scrapy.downloader import FrontierDownloader
from crawlfleet.crawler.scrapy.duplicates import DuplicateFilter
from crawlfleet.crawler.scrapy.handler import BARE, NO_DECOMPRESSION
from crawlfleet.crawler.scrapy.limits import is_set, project_limits, stricter, with_attributes
from crawlfleet.crawler.scrapy.middlewares import BrowserRedirectMiddleware, CrawlMiddleware
from crawlfleet.crawler.scrapy.payloads import Payloads
from crawlfleet.crawler.scrapy.pipeline import PublishPipeline
from crawlfleet.crawler.scrapy.scheduler import LeasedScheduler
from crawlfleet.crawler.scrapy.unapplied import warn_of_unapplied
from crawlfleet.utils.settings import MIB, Settings

_DOWNLOADER = "scrapy.downloadermiddlewares."
_REDIRECTS = _DOWNLOADER + "redirect.RedirectMiddleware"
_COMPRESSION = _DOWNLOADER + "httpcompression.HttpCompressionMiddleware"
_ROBOTS = _DOWNLOADER + "robotstxt.RobotsTxtMiddleware"

_FORCED: dict[str, object] = {
    "SCHEDULER": LeasedScheduler,
    "JOBDIR": None,
    # A leased request must start at once.
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 2**62,
}
# Scrapy's middlewares that give way to ours of the same job, or to nothing where crawlfleet does
# that job elsewhere.
_REPLACED: dict[str, object] = {
    _REDIRECTS: BrowserRedirectMiddleware,
    _DOWNLOADER + "cookies.CookiesMiddleware": SharedCookiesMiddleware,
    _COMPRESSION: None,
    _ROBOTS: "crawlfleet.crawler.scrapy.robots.UnqueuedRobotsMiddleware",
}
_NO_ROBOTS = "CRAWLFLEET_NO_ROBOTS"
# The settings that say that the project has switched one of these off.
_SWITCHED_OFF = {_COMPRESSION: NO_DECOMPRESSION, _ROBOTS: _NO_ROBOTS}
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
    bare, follows_links = scrapy.getbool(BARE), issubclass(spider, LinkSpider)
    if not bare:
        warn_of_unapplied(scrapy, follows_links=follows_links)
    scrapy.update(_FORCED, "cmdline")
    _replace_middlewares(scrapy)
    _switch_off_handlers(scrapy, bare=bare)
    _add(scrapy, "DOWNLOADER_MIDDLEWARES", {LoginMiddleware: 650})
    _add(scrapy, "ITEM_PIPELINES", {PublishPipeline: 10**6})
    if not bare:
        scrapy.set("DOWNLOADER", FrontierDownloader, "cmdline")
        _add(
            scrapy,
            "EXTENSIONS",
            {DuplicateFilter: 0, Payloads: 0, "scrapy.extensions.throttle.AutoThrottle": None},
        )
        _add(scrapy, "SPIDER_MIDDLEWARES", {CrawlMiddleware: 0})
    # The project's own choice of these wins. The two consoles run code for whoever connects.
    defaults: dict[str, object] = {
        "USER_AGENT": settings.user_agent,
        "RETRY_TIMES": settings.retries,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    defaults |= _download_defaults(settings, follows_links=follows_links)
    if follows_links:
        _add(scrapy, "DOWNLOADER_MIDDLEWARES", _LINK_MIDDLEWARES)
        defaults |= _LINK_DEFAULTS | {"LOG_FORMATTER": _QuietLogFormatter}
    scrapy.update(defaults, "addon")
    return settings.model_copy(update={"user_agent": scrapy["USER_AGENT"] or settings.user_agent})


def apply_project(
    runtime: Runtime, scrapy: ScrapySettings, unopened: type[Spider] | None = None
) -> None:
    """Give the project's settings to what works outside Scrapy: at first, and as a spider opens.

    A process leases for all its spiders at once, so the strictest limits of any of them hold.
    """
    policy = runtime.leases.client.policy
    if limits := project_limits(with_attributes(scrapy, unopened) if unopened else scrapy):
        policy["project"] = stricter(limits, policy.get("project", limits))
    # Scrapy has both off by default. Here they are off only if the project says so.
    for name, option in (
        ("ROBOTSTXT_OBEY", "obey_robots"),
        ("DOWNLOAD_VERIFY_CERTIFICATES", "verify_tls"),
    ):
        if is_set(scrapy, name) and not scrapy.getbool(name):
            runtime.configs.overrides[option] = False
    if scrapy[_NO_ROBOTS]:
        runtime.configs.overrides["obey_robots"] = False


def _download_defaults(settings: Settings, *, follows_links: bool) -> dict[str, object]:
    """A user's spider has Scrapy's limits on time and size, unless ours have been changed."""
    usual = Settings.model_fields
    defaults: dict[str, object] = {}
    if follows_links or settings.fetch_seconds != usual["fetch_seconds"].default:
        defaults["DOWNLOAD_TIMEOUT"] = settings.fetch_seconds
    if settings.max_body_bytes != usual["max_body_bytes"].default:
        defaults["DOWNLOAD_MAXSIZE"] = settings.max_body_bytes
    elif settings.memory_mb and not follows_links:
        defaults["DOWNLOAD_MAXSIZE"] = min(settings.memory_mb // 4 + 1, 1024) * MIB
    return defaults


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
    present = {c if isinstance(c, str) else _path_of(c) for c in changes}
    if not scrapy.getbool(BARE):
        scrapy.update(
            {name: path not in present for path, name in _SWITCHED_OFF.items()}, "cmdline"
        )
    final_places: dict[object, int | None] = dict(places.items()) | changes
    if final_places.get(SharedCookiesMiddleware) is None or not scrapy.getbool("COOKIES_ENABLED"):
        changes[NoCookiesMiddleware] = 0
    _add(scrapy, "DOWNLOADER_MIDDLEWARES", changes)


def _switch_off_handlers(scrapy: ScrapySettings, *, bare: bool) -> None:
    """Scrapy's own would let a page make the crawler read a local file. The project's stay."""
    handlers = scrapy["DOWNLOAD_HANDLERS_BASE"]
    for scheme in list(handlers):
        if bare or scheme != "data":
            del handlers[scheme]
            handlers.set(scheme, None, "cmdline" if bare else "default")


def _add(scrapy: ScrapySettings, name: str, components: dict[Any, Any]) -> None:
    scrapy.set(name, {**scrapy.getdict(name), **components}, "cmdline")


def _path_of(component: Any) -> str:
    return f"{component.__module__}.{component.__qualname__}"
