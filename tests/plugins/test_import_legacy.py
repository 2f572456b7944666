"""Taking over a Scrapy Cluster's Redis, which is database 1 of a real server here."""

import json
import pickle
import time
from collections import Counter

import pytest
import redis

from crawlfleet.frontier.adoption import Adoption
from crawlfleet.frontier.runs import read_options
from crawlfleet.plugins.legacy.importer import Importer
from crawlfleet.plugins.legacy.members import read_member
from crawlfleet.plugins.legacy.source import Source
from crawlfleet.utils.redis_client import connect
from tests.support.fleet import command
from tests.support.hand_crawler import HandCrawler, urls_of
from tests.support.loop_cluster import IDS
from tests.support.sites import tree

UNSET = dict.fromkeys(["allowed_domains", "deny_regex", "useragent", "cookie", "attrs"])


def seed(url, **fields):
    return {"url": url, **IDS, "priority": 1, "maxdepth": 0, "expires": 0, "ts": 1} | UNSET | fields


def link(url, parent="http://a.test/", outer=None, **fields):
    request = {"url": url, "callback": "parse", "method": "GET", "headers": {"Referer": [parent]}}
    return request | {"meta": seed(parent, **{"curdepth": 1} | fields)} | (outer or {})


class Legacy(redis.Redis):
    def push(self, *members, queue="link:a.test:queue"):
        self.zadd(queue, {json.dumps(m): -m.get("meta", m)["priority"] for m in members})

    def contents(self):
        return {key: self.dump(key) for key in self.scan_iter()}


@pytest.fixture
def legacy(redis_server):
    with Legacy("127.0.0.1", redis_server.port, db=1) as client:
        client.url = redis_server.url.removesuffix("0") + "1"
        yield client


async def take_over(cluster, legacy, source=Source, **options) -> Counter:
    async with connect(legacy.url) as client:
        adoption = Adoption(cluster.store, cluster.admission)
        importer = Importer(source(client), adoption, print, **{"obey_robots": False} | options)
        await importer.run()
    return +importer.tally.requests


async def test_the_recorded_members_keep_their_priority_depth_and_options(
    idle, hand, legacy, shared_data
):
    recorded = json.loads((shared_data / "scrapy-cluster-messages.json").read_text())
    for entry in recorded["redis_queue_members"].values():
        legacy.zadd(entry["key"], {entry["member"]: entry["score"]})

    assert await take_over(idle, legacy) == {"imported": 2}
    first, second = sorted(await hand.lease(), key=lambda lease: lease.request.url)
    assert urls_of([first, second]) == ["http://site0001.com:21080/", "http://site0002.com:21080/x"]
    assert [(x.priority, x.request.depth) for x in (first, second)] == [(1, 0), (40, 1)]
    crawl, options = await read_options(idle.store, second.request.run, second.request.options)
    assert (crawl.appid, crawl.crawlid) == ("testapp", "depth1")
    assert (options.maxdepth, options.attrs, options.useragent) == (1, {"k": [1, "é"]}, "UA/1.0")


async def test_an_imported_crawl_goes_on_where_it_was(cluster, legacy, site):
    site.handler = tree(200)
    root, shared = site.url("/p/0"), {"maxdepth": 2, "cookie": "c=1", "attrs": {"k": 1}}
    legacy.push(
        link(site.url("/p/1"), root, priority=-9, **shared),
        link(site.url("/p/2", "b.test"), root, priority=-19, curdepth=2, **shared),
    )
    await take_over(cluster, legacy, obey_robots=True)

    assert (await cluster.finished())["total_crawled"] == 8
    pages = {page["url"]: page for page in cluster.pages}
    near, far = pages[site.url("/p/1")], pages[site.url("/p/2", "b.test")]
    assert (near["depth"], near["attrs"], pages[site.url("/p/6")]["depth"]) == (1, {"k": 1}, 2)
    assert near["request_headers"]["Referer"] == [root]
    assert near["request_headers"]["Cookie"] == ["c=1"]
    assert "Cookie" not in far["request_headers"]


async def test_a_repeat_adds_only_what_is_new_in_the_source(idle, hand, legacy):
    twice = [seed("http://a.test/", ts=ts) for ts in (1, 2)]
    legacy.push(*twice, link("http://a.test/1"))
    assert await take_over(idle, legacy) == {"imported": 3}
    leases = await hand.lease()
    assert await hand.follow(leases[0], ["http://a.test/", "http://a.test/1"]) == "SS"
    await hand.settle(*leases)
    await idle.finished()

    legacy.zrem("link:a.test:queue", json.dumps(twice[0]))
    retried = link("http://a.test/", outer={"dont_filter": True}, retry_times=1)
    legacy.push(retried, link("http://a.test/2", priority=90))
    assert await take_over(idle, legacy) == {"imported": 1, "present": 3}
    assert urls_of(await hand.lease()) == ["http://a.test/2"]

    await idle.ask("stop")
    assert await take_over(idle, legacy) == {"stopped": 4}
    await idle.feed("http://a.test/later")
    assert await take_over(idle, legacy) == {"stopped": 4}


async def test_an_interrupted_import_holds_its_crawl_open_for_the_next(idle, hand, legacy):
    class Breaking(Source):
        async def members(self):
            count = 0
            async for member in super().members():
                yield member
                if (count := count + 1) == 600:
                    raise InterruptedError

    for n in range(7):
        urls = [f"http://d{n}.test/{page}" for page in range(50)]
        members = [*map(link, urls), *(seed(url + "s") for url in urls)]
        legacy.push(*members, queue=f"link:d{n}.test:queue")
    with pytest.raises(InterruptedError):
        await take_over(idle, legacy, Breaking)
    await hand.settle(*await hand.lease())
    await idle.crawl([], crawlid="witness", batch={"id": "file", "last": True})
    assert (await idle.ask())["state"] == "running"

    assert await take_over(idle, legacy) == {"imported": 200, "present": 500}
    await hand.settle(*await hand.lease())
    assert (await idle.finished())["total_crawled"] == 700


async def test_stops_and_expiries_are_carried_over(idle, hand, legacy):
    later = int(time.time()) + 1000
    legacy.sadd("link:blacklist", "app||stopped", "app||fed again")
    legacy.mset({"timeout:link:app:a:b": later, "timeout:link:app:late": 5})
    legacy.set("timeout:link:app:empty", 6)
    legacy.push(
        link("http://a.test/1", crawlid="stopped"),
        seed("http://a.test/2", crawlid="fed again"),
        seed("http://a.test/3", crawlid="a:b"),
        seed("http://a.test/4", crawlid="late"),
    )

    assert await take_over(idle, legacy) == {"imported": 2, "stopped": 1, "expired": 1}
    assert await take_over(idle, legacy) == {"present": 2, "stopped": 1, "expired": 1}
    assert (await idle.ask(crawlid="stopped"))["state"] == "stopped"
    assert (await idle.ask(crawlid="a:b"))["expires"] == str(later)
    await idle.until(lambda: len(idle.of_action("expired")) == 2)
    assert {event["crawlid"] for event in idle.of_action("expired")} == {"late", "empty"}
    leases = sorted(await hand.lease(), key=lambda lease: lease.request.url)
    assert [await hand.follow(lease, ["http://b.test/"]) for lease in leases] == ["R", "A"]


async def test_a_request_of_another_spider_keeps_its_callback_body_and_meta(make_cluster, legacy):
    cluster = await make_cluster(crawlers=0)
    posts = [{"callback": "parse_item", "method": "POST", "body": body} for body in ("p=1", "p=2")]
    members = [link("http://a.test/", outer=post, spiderid="shop", shelf=7) for post in posts]
    legacy.push(*members, queue="shop:a.test:queue")

    assert await take_over(cluster, legacy) == {"imported": 2}
    leases = await HandCrawler(cluster.store, cluster.admission, "shop").lease()
    shared = {"headers": {"Referer": ["http://a.test/"]}, "meta": {"shelf": 7}}
    payloads = sorted((lease.request.payload for lease in leases), key=lambda p: p["body"])
    assert payloads == [post | shared for post in posts]


def test_odd_but_sound_members_are_read():
    member = link("a.test/x", "http://a.test/a b", cookie={"c": 1, "d": "2"}, curdepth=None)
    read = read_member(json.dumps(member).encode(), float("-inf"), obey_robots=True)

    request = read.entry.request
    assert (request.url, request.referer) == ("http://a.test/x", "http://a.test/a%20b")
    assert (read.origin.options.cookie, read.entry.priority) == ("c=1; d=2", 10**9)


def test_the_command_names_bad_members_and_only_reads_the_source(legacy, redis_server, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    legacy.push(seed("http://a.test/"), link("http://a.test/1"), link("javascript:void(0)"))
    legacy.push(seed("http://a.test/", cookie="hunter2\n"), seed("http://a.test/", appid=None))
    legacy.zadd("link:b.test:queue", {pickle.dumps(Marker()): -1, "[1]": -2, '{"meta": 1}': -3})
    legacy.set("some:other:queue", "no sorted set")
    before = legacy.contents()

    env = {"CRAWLFLEET_REDIS_URL": redis_server.url}
    result = command("import-legacy", legacy.url, env=env)
    assert result.returncode == 1
    assert "Imported 2 requests (6 unreadable); 1 open crawl, 0 stopped" in result.stderr
    assert result.stderr.count("link:a.test:queue") == result.stderr.count("link:b.test:queue") == 3
    assert "it is pickled" in result.stderr and "hunter2" not in result.stderr
    assert not (tmp_path / "unpickled").exists()
    assert legacy.contents() == before


def test_the_command_refuses_its_own_database_under_any_name(legacy):
    env = {"CRAWLFLEET_REDIS_URL": legacy.url.replace("127.0.0.1", "localhost")}
    result = command("import-legacy", legacy.url, env=env)

    assert result.returncode == 2
    assert "the source is the database that crawlfleet uses" in result.stderr
    assert legacy.dbsize() == 0
