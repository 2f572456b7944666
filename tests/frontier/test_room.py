"""The room under MAX_QUEUED and ROBOTS_MB: who may take it, and that it is counted in bytes."""

import base64
import random
import socket

import pytest

from crawlfleet.frontier import admission, robots
from tests.support.hand_crawler import NO_ROBOTS, HandCrawler, count_queued, urls_of
from tests.support.web_server import Response

ROOM = 1000


@pytest.fixture(autouse=True)
def one_partition(request):
    if request.config.getoption("redis_cluster", False):
        pytest.skip("the counts are those of one partition")


@pytest.fixture
async def small(make_cluster):
    return await make_cluster(crawlers=0, max_queued=ROOM)


def spread(name, count):
    return [f"http://{name}{n}.test/" for n in range(count)]


def on(host, count, length=0):
    return [f"http://{host}/{n}/".ljust(length, "x") for n in range(count)]


async def pending(cluster, crawlid):
    return (await cluster.ask(crawlid=crawlid))["total_pending"]


async def test_a_paused_crawl_gets_none_of_the_reserved_room(small):
    await small.ask("pause", crawlid="paused")
    await small.feed(on("a.test", 900), crawlid="paused", **NO_ROBOTS)
    assert await HandCrawler(small.store, small.admission).lease() == []
    await small.feed(on("a.test", 200) + spread("p", 200), crawlid="paused", **NO_ROBOTS)
    await small.feed(spread("other", 50))

    assert (await pending(small, "paused"), await pending(small, "job")) == (900, 50)


async def test_a_crawl_of_many_domains_leaves_room_in_case_it_is_paused(small):
    await small.feed(spread("p", 1500), crawlid="broad")
    await small.feed(spread("other", 10))

    assert (await pending(small, "broad"), await pending(small, "job")) == (950, 10)


async def test_a_small_crawl_gets_in_beside_a_large_one_on_its_domain(small):
    await small.feed(on("a.test", 1500), crawlid="large")
    await small.feed(on("a.test", 3))

    assert await pending(small, "job") == 3


async def test_banned_and_held_domains_get_none_of_the_reserved_room(small):
    await small.feed(on("a.test", 900), crawlid="large")
    await small.ask("blacklist-update", domain="banned.test")
    await small.ask("domain-update", domain="held.test", hits=10, window=1, scale=0)
    await small.feed(on("www.banned.test", 5) + on("held.test", 5) + on("free.test", 5))

    assert list((await small.ask())["domains"]) == ["free.test"]


async def test_a_failing_site_gets_only_the_request_that_probes_it(make_cluster):
    cluster = await make_cluster(max_queued=ROOM)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"down.test:{deaf.getsockname()[1]}"
        await cluster.feed(on("a.test", 900), crawlid="large", spiderid="nobody")
        await cluster.crawl(on(host, 1), crawlid="first", **NO_ROBOTS)
        await cluster.feed(on(host, 8), spiderid="nobody")

        assert (await cluster.ask(spiderid="nobody"))["total_pending"] == 1


async def test_a_paused_crawls_overflow_makes_way_at_once(make_cluster, site, monkeypatch):
    monkeypatch.setattr(admission, "TURN_SECONDS", 3600)
    site.handler = lambda _: "ok"
    cluster = await make_cluster(max_queued=ROOM)
    await cluster.ask("pause", crawlid="paused")
    urls = [site.url(f"/{n}", f"p{n % 300}.test") for n in range(5000)]
    await cluster.feed(urls, crawlid="paused")

    assert (await cluster.crawl([site.url(f"/{n}") for n in range(40)]))["total_crawled"] == 40
    info = await cluster.ask(crawlid="paused")
    assert (info["total_pending"], info["total_spilled"]) == (900, 4100)


async def test_long_requests_count_by_their_bytes_and_all_come_back(small):
    hand, urls = HandCrawler(small.store, small.admission), on("a.test", 70, 8000)
    await small.feed(urls, crawlid="long", **NO_ROBOTS)
    await small.feed(spread("other", 10), **NO_ROBOTS)
    assert (await pending(small, "long"), await pending(small, "job")) == (ROOM * 9 // 320, 10)

    await small.ask("stop")
    fetched = []

    async def has_all():
        await hand.settle(*await hand.lease(1), again=0)
        leases = await hand.lease()
        await hand.settle(*leases)
        fetched.extend(urls_of(leases))
        return small.of_action("finished", crawlid="long")

    await small.until(has_all)
    assert sorted(fetched) == sorted(urls)
    assert await count_queued(small.store) == 0
    assert await small.redis.hget("cf/counters", "extra") is None


async def test_a_stop_frees_the_room_of_long_requests(small):
    await small.feed(on("a.test", 20, 8000))
    await small.ask("stop")

    async def is_free():
        return await small.redis.hmget("cf/counters", "queued", "extra") == [b"0", None]

    assert await small.until(is_free)


async def test_large_attrs_of_many_requests_are_not_kept_and_reach_every_page(make_cluster, site):
    site.handler = lambda request: f'<a href="{request.path}/link">on</a>'
    cluster = await make_cluster(crawlers=0)
    for n in range(120):
        seed = {"url": site.url(f"/{n}"), "attrs": {"own": n}}
        await cluster.feed([seed], maxdepth=1, attrs={"own": None, "text": f"{n:01000}"})
    [options] = await cluster.redis.keys("cf/options/*")
    assert await cluster.redis.hlen(options) == 2 * 101

    cluster.start_crawler()
    assert (await cluster.finished())["total_crawled"] == 240
    for page in cluster.pages:
        n = int(page["url"].split("/")[3])
        assert page["attrs"] == {"own": n, "text": f"{n:01000}"}


async def test_robots_txt_that_finds_no_room_is_fetched_again_and_obeyed(
    make_cluster, site, monkeypatch
):
    monkeypatch.setattr(robots, "MIB", 25_000)
    noise = base64.b64encode(random.Random(1).randbytes(7000)).decode()
    site.handler = lambda _: "ok"
    site.routes["/robots.txt"] = Response(f"# {noise}\nUser-agent: *\nDisallow: /private")
    cluster = await make_cluster(robots_mb=1, rate="50/1")
    hosts = [f"h{n}.test" for n in range(3)]

    for crawlid in ("first", "second"):
        urls = [site.url(path, host) for host in hosts for path in ("/open", "/private")]
        event = await cluster.crawl(urls, crawlid=crawlid)
        assert (event["total_crawled"], event["total_failed"]) == (3, 3)
        origins = await cluster.redis.keys("cf/origin/*")
        assert 0 < sum([await cluster.redis.hstrlen(key, "rules") for key in origins]) <= 25_000
    paths = [request.path for request in site.log]
    assert "/private" not in paths
    assert paths.count("/robots.txt") > 3
