"""What is checked of a Redis at start, and a Redis that comes back empty."""

import json

import pytest
import redis

from crawlfleet.frontier.store import open_store
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.faults import Gated
from tests.support.sites import tree


@pytest.fixture
def admin(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


async def start(redis_server):
    async with open_store(redis_server.url, service=True):
        pass


@pytest.mark.parametrize(
    ("stored", "remedy"),
    [
        ('{"version": 2}', "of format 2, and this release reads format 1; upgrade"),
        ('{"version": 1, "partitions": 16}', "in 16 partitions, not 1"),
        ("something else", "cannot read"),
    ],
)
async def test_another_format_is_refused_and_left_as_it_is(redis_server, admin, stored, remedy):
    admin.set("cf/format", stored)

    with pytest.raises(CrawlfleetError, match=remedy):
        await start(redis_server)
    assert (admin.dbsize(), admin.get("cf/format")) == (1, stored.encode())


@pytest.mark.parametrize("member", [b'{"url": "http://a.test/"}', b"\x80\x02}q\x01."])
async def test_scrapy_clusters_data_is_refused_with_a_pointer(redis_server, admin, member):
    admin.zadd("link:a.test:queue", {member: -1})

    with pytest.raises(CrawlfleetError, match=r"link:a\.test:queue.*crawlfleet import-legacy"):
        await start(redis_server)
    assert admin.dbsize() == 1


async def test_a_redis_that_could_lose_data_is_reported(redis_server, admin, caplog):
    admin.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    await start(redis_server)
    assert "set appendonly yes" in caplog.text
    assert "set maxmemory-policy noeviction" in caplog.text

    caplog.clear()
    admin.config_set("appendonly", "yes", "maxmemory-policy", "noeviction")
    await start(redis_server)
    assert caplog.text == ""


async def test_services_go_on_after_redis_restarts_empty(make_cluster, redis_server, admin, site):
    cluster = await make_cluster()
    site.handler = gate = Gated(30, limit=5)
    await cluster.feed(site.url("/p/0"), maxdepth=-1)
    await cluster.until(lambda: gate.waiting == 2 and len(cluster.pages) == 4)

    redis_server.finish(0)
    redis_server.start()
    gate.limit = 1000
    assert (await cluster.ask())["state"] == "unknown"
    site.handler = tree(30)
    assert (await cluster.crawl(site.url("/p/0"), maxdepth=-1))["total_crawled"] == 30
    assert json.loads(admin.get("cf/format")) == {"version": 1, "partitions": 1}
    assert admin.hget("cf/counters", "queued") == b"0"
