"""With a full frontier, requests wait outside Redis and come back."""

import asyncio

import pytest

from crawlfleet.frontier import admission, store
from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.runs import current_run
from crawlfleet.frontier.store import CLUSTER_PARTITIONS
from tests.support.fleet import command, json_lines
from tests.support.hand_crawler import count_queued
from tests.support.loop_cluster import IDS
from tests.support.processes import wait_for
from tests.support.sites import tree


def seeds(site, count, host="a.test"):
    return [site.url(f"/p/{n}", host) for n in range(count)]


@pytest.fixture
def shares(request):
    """Into how many parts `MAX_QUEUED` is divided."""
    return CLUSTER_PARTITIONS if request.config.getoption("redis_cluster") else 1


@pytest.fixture(autouse=True)
def pages(site):
    site.handler = tree(300, fanout=30)


async def test_links_come_back_and_the_crawl_finishes_once_at_the_end(make_cluster, site):
    cluster = await make_cluster(crawlers=2, max_queued=40)
    await cluster.feed(site.url("/p/0"), maxdepth=-1)
    most = spilled = 0
    while not cluster.of_action("finished"):
        most = max(most, await count_queued(cluster.store))
        spilled = max(spilled, (await cluster.ask("info"))["total_spilled"])
        await asyncio.sleep(0.05)
    assert (await cluster.finished())["total_crawled"] == 300
    assert cluster.paths == sorted(f"/p/{n}" for n in range(300))
    assert spilled
    assert most <= 40


async def test_seeds_come_back_once_each_and_twice_if_fed_twice(make_cluster, site):
    cluster = await make_cluster(crawlers=0, max_queued=50)
    await cluster.feed(seeds(site, 100) * 2)
    info = await cluster.ask("info")
    assert info["total_pending"] <= 50
    assert info["total_pending"] + info["total_spilled"] == 200
    cluster.start_crawler()
    assert (await cluster.finished())["total_crawled"] == 200
    assert len({page["result_id"] for page in cluster.pages}) == len(cluster.pages) == 200


async def test_a_large_slow_domain_does_not_keep_small_ones_out(make_cluster, site, shares):
    cluster = await make_cluster(max_queued=100 * shares)
    await cluster.ask("domain-update", domain="large.test", hits=1, window=3600)
    await cluster.feed(seeds(site, 4 * BATCH, "large.test"), crawlid="large")
    small = [url for n in range(15) for url in seeds(site, 3, f"small{n}.test")]
    assert (await cluster.crawl(small))["total_crawled"] == 45


async def test_a_full_partition_does_not_keep_the_others_waiting(make_cluster, site, monkeypatch):
    monkeypatch.setattr(store, "tags_for", lambda _: store.cluster_tags(4))
    monkeypatch.setattr(admission, "TURN_SECONDS", 0.1)
    cluster = await make_cluster(crawlers=0, max_queued=40)
    hosts = [f"host{n}.test" for n in range(400)]
    crowded = [host for host in hosts if cluster.store.partition_of(host) == 0]
    other = next(host for host in hosts if host not in crowded)
    await cluster.feed([site.url("/p/0", host) for host in crowded], crawlid="stuck")
    await cluster.ask("pause", crawlid="stuck")
    await cluster.feed(seeds(site, 30, other))
    cluster.start_crawler()
    assert (await cluster.finished(seconds=30))["total_crawled"] == 30
    await cluster.ask("resume", crawlid="stuck")
    assert (await cluster.finished("stuck"))["total_crawled"] == len(crowded)


async def test_a_batch_that_keeps_making_way_costs_redis_nothing(make_cluster, site, monkeypatch):
    monkeypatch.setattr(admission, "TURN_SECONDS", 0)
    cluster = await make_cluster(crawlers=0, max_queued=1000)
    turns, put = [], cluster.overflow.put
    monkeypatch.setattr(cluster.overflow, "put", lambda batch: turns.append(1) or put(batch))
    await cluster.feed(seeds(site, 1000))
    await cluster.until(lambda: len(turns) >= 8)
    run = (await current_run(cluster.store, Crawl(**IDS))).id
    spills = f"{cluster.store.tags[cluster.store.home_of(run)]}cf/spills/{run}"
    assert await cluster.redis.hlen(spills) <= 2
    info = await cluster.ask("info")
    assert info["total_pending"] + info["total_spilled"] == 1000


async def test_stop_counts_what_is_spilled_and_frees_the_room(make_cluster, site, tmp_path):
    cluster = await make_cluster(crawlers=0, max_queued=50)
    await cluster.feed(seeds(site, 1200))
    assert (await cluster.ask("stop"))["total_purged"] == 1200
    cluster.start_crawler()
    assert (await cluster.crawl(seeds(site, 60), crawlid="next"))["total_crawled"] == 60
    await cluster.until(lambda: not list((tmp_path / "overflow").iterdir()))
    assert len(cluster.pages) == 60
    assert await count_queued(cluster.store) == 0


async def test_a_redis_out_of_memory_loses_nothing(make_cluster, site, redis_server):
    cluster = await make_cluster()
    await cluster.redis.config_set("maxmemory", 1)
    await cluster.feed(site.url("/p/0"), maxdepth=-1)
    assert (await cluster.ask("info"))["total_spilled"] == 1
    site.handler = tree(300, fanout=30, delay=0.01)
    await cluster.redis.config_set("maxmemory", 0)
    await cluster.until(lambda: cluster.pages)
    await cluster.redis.config_set("maxmemory", 1)

    async def stalled():
        info = await cluster.ask("info")
        return info["total_pending"] + info["total_in_flight"] == 0 and info

    info = await cluster.until(stalled)
    assert info["state"] == "running"
    assert info["total_spilled"]
    await cluster.redis.config_set("maxmemory", 0)
    event = await cluster.finished()
    assert (event["total_crawled"], event["total_failed"]) == (300, 0)


def test_the_excess_waits_in_kafka_even_while_its_monitor_is_killed(make_fleet, site, shares):
    fleet = make_fleet(crawlers=0, max_queued=50 * shares)
    fleet.feed(seeds(site, 300))
    assert fleet.ask("info")["total_spilled"] > 0
    fleet.processes[0].kill()
    fleet.start("crawler")
    wait_for(lambda: len(fleet.pages) >= 40)
    assert not fleet.of_action("finished")
    fleet.start("kafka-monitor")
    assert fleet.finished()["total_crawled"] == len(fleet.pages) == 300


def test_under_crawl_the_excess_waits_in_files(site, redis_installed):
    url = site.url("/p/0", "127.0.0.1")
    done = command("crawl", url, "--rate", "none", env={"CRAWLFLEET_MAX_QUEUED": "40"})
    assert done.returncode == 0, done.stderr
    assert sorted(p["url"] for p in json_lines(done.stdout)) == sorted(
        seeds(site, 300, "127.0.0.1")
    )
