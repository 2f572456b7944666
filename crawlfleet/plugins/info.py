"""The replies to `info`, for one crawl and for one app."""

from crawlfleet.frontier.awaited import awaited_by
from crawlfleet.frontier.backlog import (
    LISTED_DOMAINS,
    DomainBacklog,
    count_distinct_domains,
    describe_domains,
    describe_runs,
    open_runs,
)
from crawlfleet.frontier.call_types import Policy
from crawlfleet.frontier.nodes import crawlers_policy, live_nodes
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.rules import default_policy
from crawlfleet.frontier.run_sizes import RunSize, read_sizes
from crawlfleet.frontier.runs import current_run, read_totals
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.summary import summarise
from crawlfleet.utils.jsonio import Record

# The domains that the reply for an app lists, over all its crawls: a few megabytes of JSON.
LISTED_FOR_AN_APP = 50_000


async def crawl_info(context: Context, crawl: Crawl) -> Record:
    run = await current_run(context.store, crawl)
    totals = await read_totals(context.store, run.id if run else None)
    live = run if run and not run.ended else None
    info = {
        "state": run.state if run else "unknown",
        "total_pending": totals.pending if live else 0,
        "total_domains": totals.domains if live else 0,
        "total_in_flight": totals.in_flight,
        "total_spilled": live.spilled if live else 0,
        "total_crawled": totals.crawled,
        "total_failed": totals.failed,
        "skipped": totals.skipped,
        "skipped_samples": totals.samples,
        **summarise(totals).as_fields(),
        "waiting_for": await awaited_by(context.store, live) if live and not live.closed else [],
        "domains": {},
    }
    if live:
        policy = await _policy(context, crawl.spiderid)
        domains = await describe_domains(context.store, live.id, policy)
        info |= _listing(domains, totals.domains > LISTED_DOMAINS)
        # Scrapy Cluster gives a string here, and a number in the reply for an app.
        info |= {"expires": str(live.expires // 1000)} if live.expires else {}
    return info


async def app_info(context: Context, spiderid: str, appid: str) -> Record:
    """Lists the app's crawls that have work."""
    store, policy = context.store, await _policy(context, spiderid)
    sizes = await read_sizes(store, await open_runs(store, spiderid, appid))
    limit = _domains_for_each(sizes)
    listings = await describe_runs(store, sizes, policy, limit)
    crawls = {
        size.run.crawl.crawlid: {
            "state": size.run.state,
            "total": size.pending,
            "distinct_domains": size.domains,
            **_listing(listings[size.run.id], size.domains > limit),
            **({"expires": size.run.expires // 1000} if size.run.expires else {}),
        }
        for size in sizes
    }
    return {
        "total_crawlids": len(crawls),
        "total_pending": sum(size.pending for size in sizes),
        "total_domains": await count_distinct_domains(store, sizes),
        "crawlids": crawls,
    }


def _domains_for_each(sizes: list[RunSize]) -> int:
    """The most domains that each crawl can list, so that all stay within LISTED_FOR_AN_APP."""
    room, counts = LISTED_FOR_AN_APP, sorted(size.domains for size in sizes)
    for index, count in enumerate(counts):
        share = room // (len(counts) - index)
        if count > share:
            return max(1, min(share, LISTED_DOMAINS))
        room -= count
    return LISTED_DOMAINS


def _listing(domains: dict[str, DomainBacklog], truncated: bool) -> Record:
    listing: Record = {"domains": {name: vars(domain) for name, domain in domains.items()}}
    return listing | ({"domains_truncated": True} if truncated else {})


async def _policy(context: Context, spiderid: str) -> Policy:
    """The default limits are the crawlers' settings, which may not be this service's."""
    nodes = await live_nodes(context.store)
    return crawlers_policy(nodes, spiderid) or default_policy(context.settings, spiderid)
