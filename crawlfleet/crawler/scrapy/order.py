"""The priority in the frontier of a request that a user's spider has made."""

from scrapy import Request, Spider

from crawlfleet.crawler.job import LEVEL_STEP
from crawlfleet.crawler.scrapy.job_state import JobState

_PRIORITY_RANGE = 10**9


def priority_of(state: JobState, child: Request, spider: Spider) -> int:
    """Call it once for each request, in the order in which they were made."""
    job = state.job
    if _has_scrapys_order(state, child):
        # Each of Scrapy's priorities has a second, lower place for the start requests that wait.
        priority = 2 * child.priority + (0 if _waits_for_others(state, child, spider) else 1)
    else:
        priority = job.lease.priority + child.priority
        if state.request is not None:
            priority -= state.request.priority + LEVEL_STEP
    return max(-_PRIORITY_RANGE, min(priority, _PRIORITY_RANGE))


def _has_scrapys_order(state: JobState, child: Request) -> bool:
    """Otherwise the priority sinks at each level, as other crawls and `maxdepth` need it to."""
    runtime = state.runtime
    from_start = "curdepth" not in child.meta and not runtime.follows_links
    return runtime.only_spider and from_start and state.job.options.maxdepth < 0


def _waits_for_others(state: JobState, child: Request, spider: Spider) -> bool:
    """Scrapy fills its downloader with start requests, and then sends one only if no other waits.

    So the pages that a long or endless `start()` leads to do not wait for its end.
    """
    if state.request is not None or not child.meta.get("is_start_request"):
        return False
    state.start_requests += 1
    return state.start_requests > spider.settings.getint("CONCURRENT_REQUESTS")
