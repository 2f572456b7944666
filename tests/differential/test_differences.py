"""Each row of the table of differences in docs/spiders.md is something that crawlfleet warns of."""

import re
import signal
import subprocess

import pytest

from tests.differential.cluster import Cluster
from tests.differential.harness import Project, witnessed
from tests.differential.sites import SHOP_SPIDER, add_shop
from tests.differential.snippets import HEAD, LAMBDAS, LOADERS, SHARED_ITEM, WITH_IDLE
from tests.support.fleet import CRAWLFLEET, json_lines
from tests.support.processes import wait_for
from tests.support.servers import CHECKOUT

FEED = {"FEEDS": {"out/items.jsonl": {"format": "jsonl"}}}
WARNED_OF = set()


def warns_of(*texts):
    """Give a test the texts of its rows as `warnings`, and let the table's test find them."""
    WARNED_OF.update(texts)
    return pytest.mark.parametrize("warnings", [texts], ids=[""])


def missing(warnings, said):
    return [text for text in warnings if text not in said]


@pytest.mark.quick
def test_every_row_of_the_table_is_warned_of_in_a_test():
    page = (CHECKOUT / "docs/spiders.md").read_text()
    table = page.partition("| crawlfleet says |\n")[2].partition("\n\n")[0]
    rows = [re.search(r"`([^`]+)` \|$", row)[1] for row in table.splitlines()[1:]]
    assert sorted(rows) == sorted(WARNED_OF)


@warns_of("state_not_shared", "cover only its share")
def test_state_in_several_workers_is_named(both, site, warnings):
    add_shop(site, 60)
    code = """
    count = 0

    def product(self, response):
        self.count += 1
        yield {"count": self.count}

class Writer:
    def open_spider(self):
        self.file, self.fixed = open("out/own.txt", "w"), [1]
    """
    settings = {"ITEM_PIPELINES": {"shop.code.Writer": 1}}
    project = Project(SHOP_SPIDER + code, settings, env={"CRAWLFLEET_CONCURRENCY": "1"})
    said = both.crawlfleet(project, "--workers", "2").stderr
    assert not missing([*warnings, "such as Case.count, Writer.file\n"], said)
    assert missing(warnings, both.crawlfleet(project).stderr) == list(warnings)


@warns_of("use methods of the spider")
@pytest.mark.parametrize(
    ("code", "flags", "named"),
    [
        (LAMBDAS, ["--workers", "2"], "callback must be a method of the spider, not a lambda"),
        (LOADERS, ["--state", "state"], "meta['loader'] is a ItemLoader"),
    ],
    ids=["lambda", "loader"],
)
def test_a_request_that_cannot_be_stored_is_refused(both, site, warnings, code, flags, named):
    add_shop(site)
    run = both.crawlfleet(Project(HEAD + code), *flags)
    assert not missing([*warnings, named, "one worker and no --state"], run.stderr)
    assert [failure["error"]["kind"] for failure in run.failures] == ["spider_error"]


@warns_of("copied_object")
def test_a_shared_object_is_named_if_a_callback_changes_its_copy(both, site, warnings):
    add_shop(site)
    run = both.crawlfleet(Project(HEAD + SHARED_ITEM), "--workers", "2", "--strict")
    assert not missing([*warnings, "cb_kwargs['item'] is shared"], run.stderr)
    assert run.exit_code == 3
    only_read = SHARED_ITEM.replace('item["prices"].append', "print")
    assert missing(warnings, both.crawlfleet(Project(HEAD + only_read), "--workers", "2").stderr)


@warns_of("in another order")
def test_a_crawl_that_closes_with_requests_left_tells_of_their_order(both, site, warnings):
    add_shop(site, 60)
    settings = {"CLOSESPIDER_PAGECOUNT": 2, "DOWNLOAD_DELAY": 0.5}
    run = both.crawlfleet(Project(SHOP_SPIDER, settings))
    assert not missing([*warnings, "'closespider_pagecount', and left"], run.stderr)


def test_a_spider_that_asks_for_nothing_finishes_but_exits_1_and_says_why(both):
    run = both.crawlfleet(Project("class Case(scrapy.Spider): name = 'case'"))
    assert (run.exit_code, run.reasons) == (1, {"finished"})
    assert "the spider gave no item" in run.stderr


@warns_of("resumes with a new spider", "spider_lost")
def test_ctrl_c_closes_the_spider_and_a_kill_is_told_of_on_resuming(both, site, warnings):
    add_shop(site, 60, delay=0.2)
    site.routes["/product/0"].delay = 1000
    project = Project(SHOP_SPIDER, FEED)
    folder = both.write(project)
    options = {"cwd": folder, "env": both.environment(project, folder), "text": True}
    crawl = [*CRAWLFLEET, "crawl", "--spider", "case", "--state", "state", "-o", "records.jsonl"]

    def interrupt(how):
        before = len(witnessed(folder))
        with subprocess.Popen(crawl, **options) as process:
            wait_for(lambda: len(witnessed(folder)) > before + 3)
            process.send_signal(how)
            return process.wait(20)

    assert interrupt(signal.SIGINT) == 130
    *items, closing = witnessed(folder)
    assert closing["reason"] == "shutdown"
    assert len(json_lines((folder / "out/items.jsonl").read_text())) == len(items)
    interrupt(signal.SIGKILL)
    add_shop(site, 60, delay=0)
    said = subprocess.run(crawl, capture_output=True, timeout=60, check=True, **options).stderr
    assert not missing(warnings, said)
    records = json_lines((folder / "records.jsonl").read_text())
    assert len({record["result_id"] for record in records}) == 60


@warns_of("under a name of its own", "spider_idle is not sent")
def test_a_crawler_tells_of_its_feeds_and_of_its_long_lived_spider(
    make_fleet, both, site, warnings
):
    add_shop(site)
    project = Project(SHOP_SPIDER + WITH_IDLE + "    def idle(self): pass", FEED)
    cluster = Cluster(make_fleet(0), both, project)
    cluster.add_crawler()
    cluster.fleet.feed(site.url("/product/1"), spiderid="case")
    cluster.event("job")
    assert not missing(warnings, cluster.fleet.logs())


@warns_of("state_of_other_crawls")
def test_class_attributes_and_globals_that_outlive_a_crawl_are_named(
    make_fleet, both, site, warnings
):
    add_shop(site)
    code = """
NAMES, UNTOUCHED = [], [1]

class Unique:
    seen = set()

    def process_item(self, item):
        self.seen.add(item["name"])
        NAMES.append(item["name"])
        return item
    """
    project = Project(SHOP_SPIDER + code, {"ITEM_PIPELINES": {"shop.code.Unique": 1}})
    cluster = Cluster(make_fleet(0), both, project)
    cluster.add_crawler()
    cluster.start("first")
    assert cluster.event("first")["warnings"] == []
    cluster.start("second")
    [warning] = cluster.event("second")["warnings"]
    assert (warning["kind"], warning["example"]) == (*warnings, "Unique.seen, shop.code.NAMES")


@warns_of(
    *("cannot be written as JSON", "does not apply", "unsupported_url"),
    *("cannot see inside a handler", "is asked in each process"),
)
def test_what_differs_even_with_one_worker_is_told_of(both, site, warnings):
    add_shop(site)
    code = """
    def parse(self, response):
        yield response.follow("/product/1", lambda response: {"raw": b"bytes"})
        yield scrapy.Request("file:///nowhere")

class Filter(scrapy.dupefilters.RFPDupeFilter):
    def request_seen(self, request):
        return False
    """
    handler = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"
    settings = {"JOBDIR": "job", "DUPEFILTER_CLASS": "shop.code.Filter"}
    settings["DOWNLOAD_HANDLERS"] = {"http": handler}
    said = both.crawlfleet(Project("import scrapy.dupefilters" + HEAD + code, settings)).stderr
    assert not missing(warnings, said), said
