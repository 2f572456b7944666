"""Slow hosts leave room for the others. Here a slow host does not answer until the test lets it."""

import asyncio
import threading

import pytest

from tests.support.access_log import most_at_once
from tests.support.hand_crawler import NO_ROBOTS
from tests.support.web_server import Response


@pytest.fixture
def gate(site):
    """Pages of hosts whose name starts with `slow` are answered once this is set."""
    event = threading.Event()

    async def answer(request):
        while request.host.startswith("slow") and not event.is_set():
            await asyncio.sleep(0.1)
        return "ok"

    site.handler, site.routes["/robots.txt"] = answer, Response(status=404)
    return event


def urls(site, hosts, pages):
    return [site.url(f"/{n}", host) for n in range(pages) for host in hosts]


def slow(count):
    return [f"slow{n}.test" for n in range(count)]


def hanging(site):
    return sum(request.host.startswith("slow") and not request.done for request in site.log)


@pytest.mark.parametrize(("hosts", "pages"), [(100, 2), (200, 1)])
async def test_slow_hosts_take_nearly_all_slots_and_a_later_host_is_still_served(
    partitions, make_cluster, site, gate, hosts, pages
):
    cluster = await make_cluster()
    await cluster.feed(urls(site, slow(hosts), pages), crawlid="slow")
    await cluster.until(lambda: hanging(site) >= 126)

    assert (await cluster.crawl(urls(site, ["a.test"], 20)))["total_crawled"] == 20
    gate.set()
    assert (await cluster.finished("slow"))["total_crawled"] == hosts * pages
    assert most_at_once(site.log) <= 128


async def test_new_hosts_that_turn_out_slow_leave_a_slot_to_a_quick_one(make_cluster, site, gate):
    cluster = await make_cluster(concurrency=8)
    await cluster.ask("domain-update", domain="a.test", rate="20/1")
    await cluster.feed(urls(site, ["a.test"], 25))
    await cluster.until(lambda: len(cluster.pages) >= 2)
    await cluster.feed(urls(site, slow(100), 1), crawlid="slow", **NO_ROBOTS)

    assert (await cluster.finished())["total_crawled"] == 25
    # With no other work left, they get that slot too.
    await cluster.until(lambda: hanging(site) == 8)


async def test_a_slow_host_gets_its_share_beside_a_quick_one_that_could_use_every_slot(
    make_cluster, site, gate
):
    cluster = await make_cluster(concurrency=8, domain_concurrency=100)
    site.routes["/busy"] = Response("ok", delay=0.2)
    await cluster.feed([site.url(f"/busy?{n}") for n in range(2000)], **NO_ROBOTS)
    await cluster.until(lambda: cluster.pages)
    await cluster.feed(urls(site, slow(2), 50), crawlid="slow", **NO_ROBOTS)

    await cluster.until(lambda: hanging(site) >= 4)
    pages = len(cluster.pages)
    await cluster.until(lambda: len(cluster.pages) >= pages + 20)
    assert hanging(site) <= 6
    assert len(cluster.pages) < 1000


async def test_one_slow_page_does_not_put_a_quick_host_behind_the_slow_ones(
    make_cluster, site, gate
):
    cluster = await make_cluster(concurrency=8)
    site.routes["/heavy"] = Response("ok", delay=2.1)
    await cluster.ask("domain-update", domain="a.test", concurrency=1)
    await cluster.feed([site.url(path) for path in ("/0", "/heavy", "/1", "/2")])
    await cluster.until(lambda: cluster.pages)
    await cluster.feed(urls(site, slow(6), 3), crawlid="slow")

    assert (await cluster.finished())["total_crawled"] == 4
