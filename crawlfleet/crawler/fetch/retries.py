"""A retry goes back through the frontier after a delay, so that it keeps every limit."""

from dataclasses import replace

from crawlfleet.crawler.job import Again
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.utils.settings import Settings

LONGEST_DELAY = 3600


def retry(request: QueuedRequest, settings: Settings) -> Again:
    """The request's next attempt. The delay doubles with each one."""
    seconds = min(settings.retry_seconds * 2.0 ** min(request.attempts, 30), LONGEST_DELAY)
    return Again(seconds, replace(request, attempts=request.attempts + 1))
