"""The Scrapy settings that cannot take effect here. A project that changes one is told so."""

import logging
from functools import cache

from scrapy.settings import BaseSettings, default_settings

logger = logging.getLogger(__name__)


def _each(names: str, remedy: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), remedy)


UNAPPLIED = {
    **_each(
        "SCHEDULER SCHEDULER_DEBUG SCHEDULER_DISK_QUEUE SCHEDULER_MEMORY_QUEUE "
        "SCHEDULER_PRIORITY_QUEUE SCHEDULER_START_DISK_QUEUE SCHEDULER_START_MEMORY_QUEUE",
        "requests wait in crawlfleet's queues, oldest first; Request.priority changes their order",
    ),
    **_each(
        "REDIRECT_PRIORITY_ADJUST RETRY_PRIORITY_ADJUST",
        "a redirect or retry keeps its request's priority; CRAWLFLEET_RETRY_SECONDS delays a retry",
    ),
    **_each(
        "SCHEDULER_PERSIST SCHEDULER_FLUSH_ON_START SCHEDULER_IDLE_BEFORE_CLOSE "
        "SCHEDULER_QUEUE_CLASS SCHEDULER_QUEUE_KEY SCHEDULER_DUPEFILTER_KEY SCHEDULER_SERIALIZER",
        "crawlfleet's queues and seen set replace scrapy-redis's; a cluster keeps them for "
        "RETENTION_SECONDS, and `crawl` with --state DIR",
    ),
    "JOBDIR": "use `crawl --state DIR`; a cluster keeps its crawls in Redis",
    "DOWNLOADER": "the limits need crawlfleet's own; move the code to a handler or a middleware",
    "DOWNLOAD_HANDLERS_BASE": "name the handlers in DOWNLOAD_HANDLERS",
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": "CRAWLFLEET_MEMORY_MB bounds the responses in memory",
    "CONCURRENT_REQUESTS_PER_IP": "it holds by host; CRAWLFLEET_ADDRESS_RATE limits an address",
    "AUTOTHROTTLE_DEBUG": "the delay is kept in Redis; each response's meta has download_latency",
    **_each(
        "ROBOTSTXT_PARSER ROBOTSTXT_USER_AGENT",
        "crawlfleet's own parser reads robots.txt, for USER_AGENT or the request's useragent",
    ),
    **_each(
        "DNSCACHE_ENABLED DNSCACHE_SIZE DNS_RESOLVER DNS_TIMEOUT TWISTED_DNS_RESOLVER",
        "crawlfleet resolves and caches names itself; see CRAWLFLEET_DNS_SERVERS",
    ),
    **_each(
        "ASYNCIO_EVENT_LOOP TWISTED_REACTOR TWISTED_REACTOR_ENABLED",
        "crawlfleet runs Twisted's asyncio reactor on its own loop; remove the setting",
    ),
    **_each(
        "FTP_PASSIVE_MODE FTP_USER FTP_PASSWORD",
        "only http and https are crawled; fetch from FTP in a pipeline",
    ),
}
# Scrapy's own HTTP handlers read these, and so do those that are built on them.
ONLY_WITH_HANDLERS = _each(
    "DOWNLOAD_BIND_ADDRESS DOWNLOAD_TLS_MAX_VERSION DOWNLOAD_TLS_MIN_VERSION "
    "DOWNLOADER_CLIENTCONTEXTFACTORY DOWNLOADER_CLIENT_TLS_CIPHERS DOWNLOADER_CLIENT_TLS_METHOD "
    "DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING HTTP2_MAX_FRAME_SIZE HTTPX_HTTP2_ENABLED",
    "crawlfleet's HTTP client fetches; name Scrapy's handler in DOWNLOAD_HANDLERS to use that",
)
# Both consoles run code for whoever connects, so they are on only if the project says so.
ONLY_IF_ENABLED = {
    name: f"{prefix}_ENABLED"
    for prefix in ("TELNETCONSOLE", "REMOTE_CONTROL")
    for name in dir(default_settings)
    if name.startswith(prefix) and not name.endswith("_ENABLED")
}
NOT_FOR_LINKS = {
    **_each(
        "DUPEFILTER_CLASS DUPEFILTER_DEBUG REQUEST_FINGERPRINTER_CLASS",
        "the link spider has its own duplicate filter; see CRAWLFLEET_IGNORED_PARAMETERS",
    ),
    **_each(
        "DEPTH_LIMIT DEPTH_PRIORITY URLLENGTH_LIMIT "
        "REFERER_ENABLED REFERRER_POLICY REFERRER_POLICIES",
        "the link spider's links pass no spider middleware; use --depth, --exclude or -H",
    ),
    **_each(
        "COMPRESSION_ENABLED DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_WARNSIZE",
        "the link spider decompresses every page, and marks one that was cut as `truncated`",
    ),
}


def unapplied(settings: BaseSettings, *, follows_links: bool) -> dict[str, str]:
    """The remedy for each setting that the project has changed in vain."""
    remedies = UNAPPLIED | (NOT_FOR_LINKS if follows_links else {})
    if not any(settings.getdict("DOWNLOAD_HANDLERS").values()):
        remedies |= ONLY_WITH_HANDLERS
    for name, switch in ONLY_IF_ENABLED.items():
        if not settings.getpriority(switch):
            remedies[name] = f"that console is off here unless {switch} is set"
    return {name: remedy for name, remedy in remedies.items() if _is_changed(settings, name)}


def warn_of_unapplied(settings: BaseSettings, *, follows_links: bool) -> None:
    for name, remedy in unapplied(settings, follows_links=follows_links).items():
        warn_once(f"the Scrapy setting {name} does not apply: {remedy}")


@cache
def warn_once(message: str) -> None:
    """Once in a process, which may open its spider for many crawls."""
    logger.warning("%s", message)


def _is_changed(settings: BaseSettings, name: str) -> bool:
    if not settings.getpriority(name):
        return False
    value, usual = settings[name], vars(default_settings).get(name, 0)
    if isinstance(value, BaseSettings):
        value = dict(value)
    # A value from the command line is text.
    return bool(value != usual and value != str(usual))
