"""The real scrapy-redis, with its usual settings."""

import json
from dataclasses import replace

import pytest
import redis

from tests.differential.cluster import Cluster
from tests.differential.harness import Project, in_order
from tests.support.processes import wait_for

KEY = "case:start_urls"
CRAWL = {"appid": "scrapy-redis", "crawlid": KEY, "spiderid": "case"}

SPIDER = """
from scrapy_redis.spiders import RedisSpider

class Case(RedisSpider):
    name = "case"
    redis_key = "case:start_urls"

    def parse(self, response):
        yield {"page": response.text, "tag": response.meta.get("tag")}
        yield response.follow("/about")
"""


@pytest.fixture
def server(redis_server, site):
    """The project's own database, beside the cluster's."""
    site.handler = lambda request: request.path
    with redis.from_url(redis_server.url.rpartition("/")[0] + "/5") as client:
        yield client


@pytest.fixture
def project(server, redis_server):
    settings = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 300},
        "REDIS_URL": redis_server.url.rpartition("/")[0] + "/5",
    }
    return Project(SPIDER, settings, needs=["scrapy_redis"])


def entries(origin, numbers):
    """Plain URLs, and JSON with `meta`."""
    return [
        json.dumps({"url": f"{origin}/{n}", "meta": {"tag": n}}) if n % 2 else f"{origin}/{n}"
        for n in numbers
    ]


def expected(numbers):
    items = [{"page": f"/{n}", "tag": n if n % 2 else None} for n in numbers]
    return in_order([*items, {"page": "/about", "tag": None}])


def stored(server):
    return in_order(map(json.loads, server.lrange("case:items", 0, -1)))


@pytest.mark.parametrize("workers", [None, 1, 2])
def test_crawl_fetches_the_pushed_urls_as_scrapy_does(both, project, server, workers):
    server.rpush(KEY, *entries(both.origin, range(40)))
    project = replace(project, arguments=["-s", "MAX_IDLE_TIME_BEFORE_CLOSE=3"])
    result = (
        both.crawlfleet(project, "--workers", str(workers)) if workers else both.scrapy(project)
    )
    assert result.items == stored(server) == expected(range(40)), result.stderr
    assert (result.exit_code, result.reasons, len(result.paths)) == (0, {"finished"}, 41)
    assert not server.exists(KEY)


def test_crawlers_fetch_what_is_pushed_with_no_request_on_kafka(
    make_fleet, both, project, server, site
):
    server.rpush(
        KEY, *entries(both.origin, range(20)), "no URL", *entries(both.origin, range(20, 40))
    )
    cluster = Cluster(fleet := make_fleet(0), both, project)
    cluster.add_crawler(), cluster.add_crawler()
    wait_for(lambda: len(fleet.pages) == 41)
    assert in_order(page["item"] for page in fleet.pages) == stored(server) == expected(range(40))
    assert all(CRAWL.items() <= page.items() for page in fleet.pages)
    [failure] = wait_for(lambda: fleet.of_action("failed"))
    assert "an entry of case:start_urls: ValueError" in failure["error"]["message"]

    cluster.event(KEY)
    server.rpush(KEY, *entries(both.origin, range(40, 1240)))
    wait_for(lambda: len(fleet.pages) == 1241, 120)
    assert [request.path for request in site.log].count("/about") == 1
    assert "spider_idle is not sent" not in fleet.logs()


def test_a_stopped_crawl_leaves_the_key_as_it_is(make_fleet, both, project, server):
    cluster = Cluster(fleet := make_fleet(0), both, project)
    fleet.ask("stop", **CRAWL)
    server.rpush(KEY, *entries(both.origin, range(3)))
    cluster.add_crawler()
    wait_for(lambda: "is not read, since its crawl has been stopped" in fleet.logs())
    assert server.llen(KEY) == 3


def test_a_crawler_reads_a_set_and_ends_when_it_has_been_idle(make_fleet, both, project, server):
    settings = {"REDIS_START_URLS_AS_SET": True, "MAX_IDLE_TIME_BEFORE_CLOSE": 2}
    server.sadd(KEY, *entries(both.origin, range(40)))
    cluster = Cluster(make_fleet(0), both, replace(project, settings=project.settings | settings))
    assert cluster.add_crawler().wait(60) == 0
    assert (stored(server), cluster.reasons) == (expected(range(40)), ["finished"])
