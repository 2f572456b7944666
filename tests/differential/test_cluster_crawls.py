"""A project in a cluster, where Scrapy has no counterpart: each crawl has its own spiders."""

import json
import subprocess
import sys

import pytest

from crawlfleet import Client
from tests.differential.cluster import CRAWLER, Cluster
from tests.differential.harness import Project, witnessed
from tests.differential.sites import SHOP_SPIDER, add_shop
from tests.differential.snippets import WITH_IDLE
from tests.support.processes import wait_for
from tests.support.rest import start_rest

PIPELINE = """
import pathlib, time

class Unique:
    def open_spider(self):
        self.seen = set()

    def process_item(self, item):
        if item["name"] in self.seen:
            raise scrapy.exceptions.DropItem("seen")
        self.seen.add(item["name"])
        return item | {"tag": getattr(self.crawler.spider, "tag", None)}

    def close_spider(self):
        pathlib.Path("closing").touch()
        time.sleep(getattr(self.crawler.spider, "closing_seconds", 0.3))

    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.crawler = crawler
        return pipeline
"""
SETTINGS = {
    "ITEM_PIPELINES": {"shop.code.Unique": 1},
    "FEEDS": {"out/items.json": {"format": "json"}},
}
SHOP = Project(SHOP_SPIDER + PIPELINE, SETTINGS)


@pytest.fixture
def make(make_fleet, both, site):
    add_shop(site)
    return lambda project=SHOP, **settings: Cluster(make_fleet(0, **settings), both, project)


@pytest.mark.quick
def test_each_crawl_has_its_own_spider_which_has_closed_at_finished(make, site):
    cluster = make(max_open_spiders=1)
    cluster.add_crawler()
    cluster.start("one", spider_args={"tag": "red"})
    with Client(**dict(cluster.fleet.settings)) as client:
        crawl = client.crawl(appid="app", crawlid="two", spiderid="case", spider_args={})
        assert len(list(crawl.pages(timeout=60))) == 12

    for crawlid, tag in (("one", "red"), ("two", None)):
        event = cluster.event(crawlid)
        assert (event["reason"], event["total_items"], event["warnings"]) == ("finished", 12, [])
        [feed] = cluster.feeds(crawlid)
        assert [item["tag"] for item in feed] == [tag] * 12
    assert cluster.reasons == ["finished"] * 2
    # With room for one spider, the second crawl waited for the first.
    paths = [request.path for request in site.log if request.path != "/robots.txt"]
    assert len(set(paths[:15])) == 15


def test_plain_urls_of_every_crawl_share_the_long_lived_spider(make, site):
    cluster = make()
    crawler = cluster.add_crawler([*CRAWLER, "-s", "DEPTH_LIMIT=1"])
    for crawlid in ("one", "two"):
        cluster.fleet.feed(site.url("/list/0"), spiderid="case", crawlid=crawlid)
        assert cluster.event(crawlid).get("total_items") == (4 if crawlid == "one" else None)
    cluster.fleet.feed(site.url("/list/0"), spiderid="case", crawlid="own", spider_args={})
    assert cluster.event("own")["total_items"] == 4
    crawler.terminate()
    assert crawler.wait(30) == 0
    assert cluster.reasons == ["finished", "shutdown"]
    assert [len(feed) for feed in cluster.feeds()] == [4, 4]


def test_two_crawlers_write_two_feeds_and_one_may_be_the_add_on(make, site):
    add_shop(site, 80)
    cluster = make(concurrency=1)
    cluster.add_crawler()
    addon = ["-s", f"ADDONS={json.dumps({'crawlfleet.Addon': 0})}", "-a", "tag=given", "-L", "INFO"]
    cluster.add_crawler([sys.executable, "-m", "scrapy", "crawl", "case", *addon])
    cluster.fleet.wait_for_crawlers(2)
    cluster.start("../a b")
    event = cluster.event("../a b")
    feeds = cluster.feeds("___a_b")
    assert {feed[0]["tag"] for feed in feeds} == {"given", None}
    assert sorted(item["price"] for feed in feeds for item in feed) == [*range(80)]
    assert [(w["kind"], w["example"]) for w in event["warnings"]] == [
        ("state_not_shared", "Unique.seen")
    ]


def test_finished_waits_for_a_slow_pipeline_but_not_for_a_dead_crawler(make):
    cluster = make(lease_seconds=3)
    crawler = cluster.add_crawler()
    cluster.start("slow", spider_args={"closing_seconds": 8})
    assert cluster.event("slow")["warnings"] == []
    assert len(cluster.feeds("slow")[0]) == 12

    (cluster.folder / "closing").unlink()
    cluster.start("dead", spider_args={"closing_seconds": 100})
    wait_for((cluster.folder / "closing").exists)
    crawler.kill()
    assert [warning["kind"] for warning in cluster.event("dead")["warnings"]] == ["spider_lost"]


def test_closespider_and_stop_end_one_crawl_and_the_crawler_goes_on(make, site):
    add_shop(site, 400)
    cluster = make(Project(SHOP.code, SETTINGS | {"CLOSESPIDER_ITEMCOUNT": 60}))
    cluster.add_crawler()
    cluster.start("counted")
    assert cluster.event("counted", "stop")["reason"] == "closespider_itemcount"
    assert 60 <= len(cluster.feeds("counted")[0]) < 70

    add_shop(site, 400, delay=0.5)
    cluster.start("stopped")
    wait_for(lambda: any(page["crawlid"] == "stopped" for page in cluster.fleet.pages))
    cluster.fleet.ask("stop", spiderid="case", crawlid="stopped")
    wait_for(lambda: cluster.reasons == ["closespider_itemcount", "stopped"])
    cluster.start("capped", max_pages=3)
    assert cluster.event("capped")["reason"] == "max_pages"
    assert not cluster.fleet.of_action("failed")


def test_a_spider_that_waits_for_more_is_opened_again_when_its_crawler_is_replaced(make):
    waiting = """
    def idle(self):
        import os
        open("idle", "w").close()
        if not os.path.exists("enough"):
            raise scrapy.exceptions.DontCloseSpider
    """
    cluster = make(Project(SHOP_SPIDER + WITH_IDLE + waiting))
    first = cluster.add_crawler()
    cluster.start("waits")
    wait_for((cluster.folder / "idle").exists)
    first.terminate()
    assert first.wait(30) == 0
    assert cluster.fleet.ask(spiderid="case", crawlid="waits")["state"] == "running"
    (cluster.folder / "enough").touch()
    cluster.add_crawler()
    assert cluster.event("waits")["total_crawled"] == 15
    assert sorted(cluster.reasons) == ["finished", "shutdown"]


def test_bad_arguments_fail_their_own_crawl_alone(make):
    init = """
    def __init__(self, shelf):
        self.shelf = shelf
    """
    feeds = {"FEEDS": {"out/%(shelf)s/items.json": {"format": "json"}}}
    cluster = make(Project(SHOP_SPIDER + init, feeds))
    cluster.add_crawler()
    cluster.start("missing")
    cluster.start("path", spider_args={"shelf": "../up"})
    cluster.start("link", spiderid="link", start=False, url="http://a.test/", spider_args={})
    good = {
        "appid": "app",
        "crawlid": "good",
        "spiderid": "case",
        "spider_args": {"shelf": "books"},
    }
    assert start_rest(cluster.fleet).post("/feed", good).status == 200
    assert "'shelf'" in cluster.event("missing", "failed")["error"]["message"]
    assert "must not be a path" in cluster.event("path", "failed")["error"]["message"]
    assert cluster.event("link", "rejected")["error"]["field"] == "spider_args"
    assert [cluster.event(name)["total_failed"] for name in ("missing", "good")] == [1, 0]
    assert len(list(cluster.folder.glob("out/books/items-good-*.json"))) == 1


def test_scrapy_fetch_stays_local_in_a_project_that_has_the_add_on(both, site):
    add_shop(site)
    project = Project(SHOP_SPIDER, {"ADDONS": {"crawlfleet.Addon": 0}})
    folder = both.write(project)
    # Nothing is to be contacted but the site; a failure must not reach any other server.
    env = both.environment(project, folder) | {"CRAWLFLEET_REDIS_URL": f"unix://{folder}/none"}
    fetch = [sys.executable, "-m", "scrapy", "fetch", both.origin + "/product/3"]
    assert b"Product 3" in subprocess.check_output(fetch, cwd=folder, env=env, timeout=60)


def test_a_crawls_stats_count_only_its_own_errors_and_its_spider_is_let_go(make):
    code = """
    def product(self, response):
        if getattr(self, "noisy", False):
            self.logger.error("noise")

    async def start(self):
        import gc
        gc.collect()
        yield {"spiders": len(scrapy.utils.trackref.live_refs[Case])}
        yield scrapy.Request(self.start_urls[0])
    """
    cluster = make(Project(SHOP_SPIDER + code))
    cluster.add_crawler()
    cluster.start("noisy", spider_args={"noisy": True})
    cluster.start("quiet")
    cluster.event("noisy"), cluster.event("quiet")
    closings = [event for event in witnessed(cluster.folder) if "reason" in event]
    assert sorted(c["stats"].get("log_count/ERROR", 0) for c in closings) == [0, 12]
    for number in range(6):
        cluster.start(f"later{number}")
        cluster.event(f"later{number}")
    # The next spider may open while the one before it is still being put away.
    assert [e["item"]["spiders"] for e in witnessed(cluster.folder) if "item" in e][-1] <= 2


def test_a_paused_crawl_gives_up_its_place_and_goes_on_with_a_new_spider(make, site):
    add_shop(site, 40, delay=0.2)
    cluster = make(max_open_spiders=1)
    cluster.add_crawler()
    cluster.start("first")
    wait_for(lambda: cluster.fleet.pages)
    cluster.fleet.ask("pause", spiderid="case", crawlid="first")
    cluster.start("second")
    assert cluster.event("second")["total_items"] == 40
    cluster.fleet.ask("resume", spiderid="case", crawlid="first")
    assert cluster.event("first")["total_items"] == 40
    assert cluster.reasons == ["paused", "finished", "finished"]
    assert sum(map(len, cluster.feeds("first"))) == 40
