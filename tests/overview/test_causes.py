"""What the overview lists, and that it names each usual cause of a stall."""

from dataclasses import replace

import pytest

from crawlfleet.frontier import latest, survey
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.overview.activity import read_activity
from crawlfleet.overview.causes import find_causes
from tests.support.sites import tree
from tests.support.web_server import Response


async def look(cluster):
    return await read_activity(cluster.settings, cluster.store)


async def causes(cluster):
    return {cause.kind: cause for cause in find_causes(await look(cluster))}


async def cause(cluster, kind):
    async def found():
        return (await causes(cluster)).get(kind)

    return await cluster.until(found)


async def test_a_crawl_for_a_spider_that_no_crawler_runs_waits_and_says_why(cluster, site):
    await cluster.feed(site.url(), spiderid="my spider")
    found = await cause(cluster, "no_crawler")
    assert found.stalls and "spider my spider," in found.message
    (crawl,) = (await look(cluster)).crawls
    assert (crawl.state, crawl.pending) == ("running", 1)

    async def cleared():
        return "no_crawler" not in await causes(cluster)

    await cluster.ask("stop", spiderid="my spider")
    await cluster.until(cleared)


async def test_a_missing_monitor_is_named(cluster):
    await cluster.ask()
    assert "`crawlfleet kafka-monitor`" in (await cause(cluster, "no_monitor")).message


@pytest.mark.parametrize(
    ("action", "fields", "kind", "stalls", "named"),
    [
        ("blacklist-update", {"domain": "a.test"}, "banned", True, "a.test"),
        ("domain-update", {"domain": "a.test", "rate": "1/600"}, "domain_rule", False, "1/600"),
        ("pause", {}, "paused", True, "job"),
        ("info", {}, "default", False, "a.test (1/60)"),
    ],
)
async def test_what_holds_a_domain_is_named(
    make_cluster, site, action, fields, kind, stalls, named
):
    cluster = await make_cluster(rate="1/60")
    await cluster.feed([site.url(f"/{n}") for n in range(3)])
    await cluster.ask(action, **fields)
    found = await cause(cluster, kind)
    assert found.stalls == stalls and named in found.message
    assert [row.reason for row in (await look(cluster)).domains] == [kind]


@pytest.mark.parametrize(
    ("headers", "kind"), [({}, "back_off"), ({"Retry-After": "100"}, "retry_after")]
)
async def test_a_site_that_pushes_back_is_named(cluster, site, headers, kind):
    site.handler = lambda _: Response(status=429, headers=headers)
    await cluster.feed([site.url(f"/{n}") for n in range(50)], obey_robots=False)
    assert "a.test" in (await cause(cluster, kind)).message


async def test_a_full_frontier_and_a_crawlers_budget_are_named(make_cluster):
    cluster = await make_cluster(crawlers=0, max_queued=10)
    await cluster.feed([f"http://{n}.test/" for n in range(30)])
    spilled = 30 - (await look(cluster)).queued
    assert f"{spilled} more requests" in (await cause(cluster, "frontier_full")).message
    heartbeat = Heartbeat(cluster.store, "crawler", "link")
    heartbeat.node = replace(heartbeat.node, held_back="MEMORY_MB")
    await heartbeat.report()
    assert "MEMORY_MB" in (await cause(cluster, "budget")).message


async def test_an_ended_crawl_and_its_latest_results_are_listed_in_bounded_space(cluster, site):
    site.handler = tree(40)
    await cluster.crawl([site.url("/p/0"), "http://10.0.0.1/"], maxdepth=-1)

    async def all_reported():
        activity = await look(cluster)
        counted = activity.statuses.get("200", {}).get("lifetime") == 40
        return counted and sum(activity.latest.pace) * latest.STEP_SECONDS > 39.9 and activity

    activity = await cluster.until(all_reported)
    (crawl,) = activity.crawls
    assert (crawl.state, crawl.open, crawl.crawled, crawl.failed) == ("finished", False, 40, 1)
    assert len(activity.latest.pages) == latest.KEPT
    (failure,) = activity.latest.failures
    assert (failure.url, failure.outcome) == ("http://10.0.0.1/", "private_address")
    assert await cluster.redis.ttl(cluster.store.tags[0] + "cf/latest/pages") > 0


async def test_of_many_crawls_some_are_listed_with_the_newest_and_all_are_counted(make_cluster):
    cluster = await make_cluster(crawlers=0)
    await cluster.feed("http://a.test/", crawlid="y", spiderid="unlisted")
    for number in range(120):
        await cluster.feed([f"http://{n}.test/" for n in range(8)], crawlid=str(number))
    await cluster.feed("http://a.test/", crawlid="z")
    activity = await look(cluster)
    assert (activity.open_crawls, activity.queued) == (122, 962)
    assert len(activity.crawls) == survey.MOST and "z" in {c.crawlid for c in activity.crawls}
    assert "unlisted" in (await cause(cluster, "no_crawler")).message
