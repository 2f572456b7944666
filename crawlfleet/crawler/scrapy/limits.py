"""A project's delays and concurrency, in the form in which the frontier keeps them."""

from typing import Any

from scrapy import Spider
from scrapy.settings import BaseSettings

from crawlfleet.frontier.call_types import DownloadSlot, ProjectLimits
from crawlfleet.utils.errors import UsageError

_NO_LIMIT = 10**9
_ATTRIBUTES = {
    "download_delay": "DOWNLOAD_DELAY",
    "max_concurrent_requests": "CONCURRENT_REQUESTS_PER_DOMAIN",
}


def is_set(settings: BaseSettings, name: str) -> bool:
    """Whether anything has given the setting a value in place of Scrapy's default."""
    return bool(settings.getpriority(name))


def concurrency_in(settings: BaseSettings, name: str) -> int | None:
    """None if the project has set no limit."""
    return settings.getint(name) if is_set(settings, name) and settings.getint(name) > 0 else None


def project_limits(settings: BaseSettings) -> ProjectLimits | None:
    """None if the project sets no limit. Raises UsageError for a value that is no number."""
    try:
        return _read(settings)
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(
            "DOWNLOAD_DELAY, DOWNLOAD_SLOTS, or a setting of concurrency or of AutoThrottle has a "
            f"bad value: {error}"
        ) from None


def with_attributes(settings: BaseSettings, spider: type[Spider]) -> BaseSettings:
    """A copy with the two attributes that Scrapy makes settings of when the spider opens."""
    copy = settings.copy()
    for attribute, name in _ATTRIBUTES.items():
        if isinstance(getattr(spider, attribute, None), int | float):
            copy.set(name, getattr(spider, attribute), "spider")
    return copy


def stricter(one: ProjectLimits, other: ProjectLimits) -> ProjectLimits:
    def slot(name: str | None) -> DownloadSlot:
        a, b = (x["named"].get(name, x["usual"]) if name else x["usual"] for x in (one, other))
        return a | {
            "delay": max(a["delay"], b["delay"]),
            "concurrency": min(a["concurrency"], b["concurrency"]),
        }

    names = [*one["named"], *other["named"]]
    return other | one | {"usual": slot(None), "named": {name: slot(name) for name in names}}


def _read(settings: BaseSettings) -> ProjectLimits | None:
    total = concurrency_in(settings, "CONCURRENT_REQUESTS") or _NO_LIMIT
    usual = {
        "delay": settings.getfloat("DOWNLOAD_DELAY"),
        "jitter": settings.getfloat("DOWNLOAD_DELAY_JITTER")
        * settings.getbool("RANDOMIZE_DOWNLOAD_DELAY"),
        "concurrency": concurrency_in(settings, "CONCURRENT_REQUESTS_PER_IP")
        or concurrency_in(settings, "CONCURRENT_REQUESTS_PER_DOMAIN")
        or _NO_LIMIT,
    }
    limits: ProjectLimits = {}
    target = settings.getfloat("AUTOTHROTTLE_TARGET_CONCURRENCY")
    if settings.getbool("AUTOTHROTTLE_ENABLED") and target > 0:
        most = settings.getfloat("AUTOTHROTTLE_MAX_DELAY")
        limits["auto"] = {"least": usual["delay"] * 1000, "most": most * 1000, "target": target}
        usual["delay"] = max(usual["delay"], settings.getfloat("AUTOTHROTTLE_START_DELAY"))
    named = settings.getdict("DOWNLOAD_SLOTS")
    limits["usual"] = _slot(usual, total)
    limits["named"] = {str(name): _slot(usual | own, total) for name, own in named.items()}
    limited = limits["usual"]["delay"] or limits["usual"]["concurrency"] < _NO_LIMIT
    return limits if limited or named or "auto" in limits else None


def _slot(fields: dict[str, Any], total: int) -> DownloadSlot:
    return {
        "delay": float(fields["delay"]) * 1000,
        "jitter": float(fields["jitter"]) if fields.get("randomize_delay", True) else 0,
        "concurrency": max(1, min(int(fields["concurrency"]), total)),
    }
