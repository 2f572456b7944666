"""When a URL is next visited under `recrawl`."""

from dataclasses import replace

from crawlfleet.crawler.job import Again, Job
from crawlfleet.frontier.requests import Kind


def next_visit(job: Job, *, has_record: bool) -> Again | None:
    """Sooner after a change, later after none.

    The first visit's final URL is the one that is revisited. If that redirects later, it keeps its
    place and the redirect is followed for that visit alone, since it may be a passing one.
    """
    request, limits = job.request, job.plan.options.recrawl
    if not limits or request.kind is Kind.SITEMAP:
        return None
    if request.via if request.visit else not has_record:
        return None
    interval = request.interval * (0.5 if job.change in ("new", "changed") else 1.5)
    interval = max(limits["min_seconds"], min(interval, limits["max_seconds"]))
    fresh = replace(request, attempts=0, chain="", via=None, cookies=None)
    return Again(interval, replace(fresh, visit=request.visit + 1, interval=interval))
