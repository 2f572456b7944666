"""Asks the user's function, LINK_FILTER, about each link that a crawl is about to queue."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crawlfleet.crawler.job import Job
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.loading import load_object
from crawlfleet.web.urls import without_login

logger = logging.getLogger(__name__)

LOGGED_ERRORS = 5


@dataclass(frozen=True, slots=True)
class LinkSource:
    """The page or sitemap that a link was found on."""

    url: str
    depth: int
    appid: str
    crawlid: str
    attrs: dict[str, Any] | None


class LinkFilter:
    """With no `spec` it refuses nothing. Raises UsageError if the function is of no use."""

    def __init__(self, spec: str) -> None:
        self._function = _load(spec) if spec else None
        self._errors = 0

    def refusal(self, job: Job, url: str) -> str | None:
        """The reason to count the link under, if it is not to be followed."""
        if self._function is None:
            return None
        page, crawl = job.request, job.config.crawl
        source = LinkSource(page.url, page.depth, crawl.appid, crawl.crawlid, job.attrs)
        try:
            return None if self._function(url, source) else "link_filter"
        except (Exception, SystemExit):
            self._errors += 1
            if self._errors <= LOGGED_ERRORS:
                logger.exception("LINK_FILTER failed on %r, which is skipped", without_login(url))
            return "link_filter_error"


def _load(spec: str) -> Callable[[str, LinkSource], object]:
    function = load_object(spec, "LINK_FILTER")
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise UsageError(f"LINK_FILTER: {spec} is not a plain function; name one as FILE.py:name")
    try:
        inspect.signature(function).bind("url", "source")
    except (TypeError, ValueError):
        raise UsageError(f"LINK_FILTER: {spec} must take two arguments, url and source") from None
    return function
