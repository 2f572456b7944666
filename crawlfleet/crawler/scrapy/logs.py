"""Applies a project's LOG_* settings. Without any, Scrapy logs only problems and its stats."""

import logging

from scrapy.crawler import Crawler
from scrapy.extensions.logcount import LogCount
from scrapy.settings import Settings as ScrapySettings
from scrapy.utils.log import TopLevelFormatter, configure_logging, log_scrapy_info

from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings

_CHOICES = (
    *("LOG_ENABLED", "LOG_FILE", "LOG_LEVEL", "LOG_FORMAT", "LOG_DATEFORMAT", "LOG_SHORT_NAMES"),
    *("LOG_STDOUT", "LOG_VERSIONS", "LOGSTATS_INTERVAL", "LOG_INSTALL_ROOT_HANDLER"),
)
# Libraries that crawlfleet uses, and whose routine messages do not belong in a project's log.
_OURS = ("kafka", "redis", "asyncio")
_is_ours = logging.Filter("crawlfleet").filter


def start_log_file(scrapy: ScrapySettings) -> None:
    """Empty LOG_FILE unless it is to be appended to. Call it once, however many workers write."""
    if path := scrapy["LOG_FILE"]:
        try:
            open(path, "a" if scrapy.getbool("LOG_FILE_APPEND") else "w").close()
        except OSError as error:
            raise UsageError(f"LOG_FILE: cannot write {path}: {error.strerror}") from None


def configure_project_logs(scrapy: ScrapySettings, settings: Settings, spider: str) -> None:
    """crawlfleet's own messages stay on standard error, and go to LOG_FILE as well."""
    if not any(scrapy.getpriority(name) for name in _CHOICES):
        for name in (spider, "scrapy.statscollectors"):
            logging.getLogger(name).setLevel(settings.log_level)
        return
    ours, own_handlers = logging.getLogger("crawlfleet"), _own_handlers()
    ours.setLevel(ours.getEffectiveLevel())
    for name in _OURS:
        logging.getLogger(name).setLevel(max(logging.root.level, logging.INFO))
    configure_logging({"LOG_INSTALL_ROOT_HANDLER": False, "LOG_STDOUT": scrapy["LOG_STDOUT"]})
    for own in own_handlers:
        own.addFilter(_is_ours)
    if not scrapy.getbool("LOG_INSTALL_ROOT_HANDLER"):
        return
    handler = _project_handler(scrapy)
    if not scrapy["LOG_FILE"]:
        handler.addFilter(lambda record: not _is_ours(record))
        if settings.log_format == "json" and own_handlers:
            handler.setFormatter(own_handlers[0].formatter)
    logging.root.setLevel(logging.NOTSET)
    logging.root.addHandler(handler)
    log_scrapy_info(scrapy)


def count_only_own_messages(crawler: Crawler) -> None:
    """Keep other crawls' messages and our warnings out of an open spider's `log_count` stats."""

    def is_own(record: logging.LogRecord) -> bool:
        of_spider = getattr(record, "spider", crawler.spider) is crawler.spider
        return of_spider and (record.levelno > logging.WARNING or not _is_ours(record))

    if (counter := crawler.get_extension(LogCount)) and counter.handler:
        counter.handler.addFilter(is_own)


def _own_handlers() -> list[logging.Handler]:
    return [handler for handler in logging.root.handlers if handler.name == "crawlfleet"]


def _project_handler(scrapy: ScrapySettings) -> logging.Handler:
    handler: logging.Handler
    if scrapy["LOG_FILE"]:
        handler = logging.FileHandler(scrapy["LOG_FILE"], encoding=scrapy["LOG_ENCODING"])
    else:
        handler = (
            logging.StreamHandler() if scrapy.getbool("LOG_ENABLED") else logging.NullHandler()
        )
    handler.setFormatter(logging.Formatter(scrapy["LOG_FORMAT"], scrapy["LOG_DATEFORMAT"]))
    handler.setLevel(scrapy["LOG_LEVEL"])
    if scrapy.getbool("LOG_SHORT_NAMES"):
        handler.addFilter(TopLevelFormatter(["scrapy"]))
    return handler
