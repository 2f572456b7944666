"""When a URL is next visited under `recrawl`."""

from dataclasses import replace

from crawlfleet.crawler.job import Again, Delivered, Failed, Job, Outcome, Skipped
from crawlfleet.frontier.requests import Kind


def next_visit(job: Job, outcome: Outcome) -> Again | None:
    """The next visit comes sooner after a change, and later after none.

    The first visit's final URL is the one that is revisited. If that redirects later, the
    redirect is followed for that visit alone, since it may be temporary.
    """
    request, limits = job.request, job.options.recrawl
    if not limits or request.kind is Kind.SITEMAP or outcome == Skipped("max_pages"):
        return None
    if request.via if request.visit else not isinstance(outcome, Delivered | Failed):
        return None
    changed = isinstance(outcome, Delivered) and {"change/new", "change/changed"} & {*outcome.notes}
    interval = request.interval * (0.5 if changed else 1.5)
    interval = max(limits["min_seconds"], min(interval, limits["max_seconds"]))
    fresh = replace(request, attempts=0, logins=0, chain="", via=None, cookies=None, seen_urls=None)
    fresh.statuses = None
    fresh.late_lapse = fresh.first_has_record = False
    return Again(interval, replace(fresh, visit=request.visit + 1, interval=interval))
