"""Once crawls end and their retention passes, Redis is back to a fixed handful of keys."""

import re
import socket
import time

from tests.support.hand_crawler import NO_ROBOTS, HandCrawler, count_queued
from tests.support.sites import tree
from tests.support.web_server import Response

LASTING = re.compile(r"(\{\d+\})?cf/(format|counters|outbox|nodes|(tallies|latest)/\w+)")
# The longest that a cache is kept here: a failing origin, for some minutes past its last retry.
CACHE_SECONDS = 3700


async def assert_cleaned(cluster):
    """What is not one of the handful is gone, or is a cache that Redis itself will delete."""
    leftovers = []

    async def clean():
        keys = [key.decode() async for key in cluster.redis.scan_iter(count=1000)]
        lives = {key: await cluster.redis.ttl(key) for key in keys if not LASTING.fullmatch(key)}
        leftovers[:] = [k for k, life in lives.items() if life == -1 or life > CACHE_SECONDS]
        return not leftovers

    try:
        await cluster.until(clean, 30)
    finally:
        assert leftovers == []
    assert await count_queued(cluster.store) == 0
    for tag in cluster.store.tags:
        assert await cluster.redis.xlen(tag + "cf/outbox") == 0
    assert (await cluster.ask())["state"] == "unknown"


async def test_crawls_that_finish_leave_nothing(partitions, make_cluster, site, dns):
    cluster = await make_cluster(retention_seconds=0.3, robots_seconds=1, give_up_seconds=0.1)
    site.handler = tree(20)
    site.routes["/robots.txt"] = Response("User-agent: *\nDisallow: /p/3")
    dns.records["gone.test"] = []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        failing = [site.url(host="gone.test"), f"http://c.test:{deaf.getsockname()[1]}/"]
        await cluster.feed(failing, crawlid="failed", **NO_ROBOTS)
        await cluster.feed(site.url("/p/0", "b.test"), crawlid="capped", maxdepth=-1, max_pages=4)
        await cluster.crawl(site.url("/p/0"), maxdepth=-1, domain_max_pages=12)
        assert (await cluster.finished("failed"))["total_failed"] == 2
    await cluster.finished("capped")

    await assert_cleaned(cluster)


async def test_crawls_that_are_cut_short_leave_nothing(partitions, make_cluster):
    cluster = await make_cluster(crawlers=0, retention_seconds=0.3)
    hand = HandCrawler(cluster.store, cluster.admission)
    urls = [f"http://d{n % 5}.test/{n}" for n in range(1500)]
    await cluster.feed(urls, crawlid="paused", **NO_ROBOTS)
    await cluster.ask("pause", crawlid="paused")
    assert await hand.lease() == []
    await cluster.feed(urls, **NO_ROBOTS)
    late, returned, delayed = await hand.lease(3)
    await hand.settle(delayed, again=500)
    await cluster.feed(urls, crawlid="expired", expires=int(time.time()) + 1)
    await cluster.feed(urls, crawlid="unserved", spiderid="nobody")

    for crawlid in ("job", "paused", "never fed"):
        await cluster.ask("stop", crawlid=crawlid)
    await cluster.ask("stop", crawlid="unserved", spiderid="nobody")
    await cluster.ask("pause", crawlid="only paused")

    async def forgotten():
        return (await cluster.ask())["state"] == "unknown"

    await cluster.until(forgotten)
    await hand.follow(late, ["http://new.test/"])
    await hand.settle(late)
    await hand.settle(returned, again=0)
    await cluster.until(lambda: cluster.of_action("expired"))
    await assert_cleaned(cluster)


async def test_crawls_that_spilled_leave_nothing(partitions, make_cluster, site):
    cluster = await make_cluster(crawlers=0, retention_seconds=0.3, robots_seconds=1, max_queued=64)
    site.handler = tree(100)
    urls = [site.url(f"/p/{n}", f"d{n % 10}.test") for n in range(100)]
    await cluster.feed(urls, crawlid="stopped")
    await cluster.feed(urls)
    assert (await cluster.ask())["total_spilled"] > 0

    assert (await cluster.ask("stop", crawlid="stopped"))["total_purged"] > 0
    cluster.start_crawler()
    assert (await cluster.finished())["total_crawled"] == 100
    await assert_cleaned(cluster)


async def test_an_open_crawl_outlasts_the_retention(partitions, make_cluster):
    cluster = await make_cluster(crawlers=0, retention_seconds=0.1)
    await cluster.feed("http://a.test/")
    await cluster.ask("pause")
    await cluster.ask("stop", crawlid="witness")

    async def forgotten():
        return (await cluster.ask(crawlid="witness"))["state"] == "unknown"

    await cluster.until(forgotten)
    assert (await cluster.ask())["total_pending"] == 1
