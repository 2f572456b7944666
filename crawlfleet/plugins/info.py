"""The replies to `info`, for one crawl and for one app."""

from dataclasses import asdict

from crawlfleet.frontier.backlog import (
    LISTED_DOMAINS,
    count_distinct_domains,
    describe_domains,
    open_runs,
)
from crawlfleet.frontier.call_types import Policy
from crawlfleet.frontier.nodes import crawlers_policy, live_nodes
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.rules import default_policy
from crawlfleet.frontier.runs import Run, Totals, current_run, read_run, read_totals
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.summary import summarise
from crawlfleet.utils.jsonio import Record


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
        "domains": {},
    }
    if live:
        info |= await _domains(context, live, totals, await _policy(context, crawl.spiderid))
        # Scrapy Cluster gives a string here, and a number in the reply for an app.
        info |= {"expires": str(live.expires // 1000)} if live.expires else {}
    return info


async def app_info(context: Context, spiderid: str, appid: str) -> Record:
    """Lists the app's crawls that have work."""
    store, policy = context.store, await _policy(context, spiderid)
    crawls: dict[str, Record] = {}
    sizes = {}
    for run_id in await open_runs(store, spiderid, appid):
        if run := await read_run(store, run_id):
            totals = await read_totals(store, run_id)
            sizes[run_id] = totals.domains
            crawls[run.crawl.crawlid] = {
                "state": run.state,
                "total": totals.pending,
                "distinct_domains": totals.domains,
                **await _domains(context, run, totals, policy),
                **({"expires": run.expires // 1000} if run.expires else {}),
            }
    return {
        "total_crawlids": len(crawls),
        "total_pending": sum(crawl["total"] for crawl in crawls.values()),
        "total_domains": await count_distinct_domains(store, sizes),
        "crawlids": crawls,
    }


async def _domains(context: Context, run: Run, totals: Totals, policy: Policy) -> Record:
    domains = await describe_domains(context.store, run.id, policy)
    listing: Record = {"domains": {name: asdict(domain) for name, domain in domains.items()}}
    return listing | ({"domains_truncated": True} if totals.domains > LISTED_DOMAINS else {})


async def _policy(context: Context, spiderid: str) -> Policy:
    """The default limits are the crawlers' settings, which may not be this service's."""
    nodes = await live_nodes(context.store)
    return crawlers_policy(nodes, spiderid) or default_policy(context.settings, spiderid)
