"""FEEDS, `-a`, `-s`, the LOG_* settings and the stats."""

import gzip

import pytest

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop
from tests.support.fleet import json_lines

MANY = 60
# One worker alone cannot then use both of the domain's places.
SHARING = {"CRAWLFLEET_CONCURRENCY": "1"}


def test_feeds_of_every_format_have_every_item(both, site):
    add_shop(site, MANY)
    feeds = {f"out/%(name)s.{kind}": {"format": kind} for kind in ("json", "csv", "jsonl")}
    feeds["out/names.json"] = {"format": "json", "fields": ["name"], "overwrite": True}
    scrapy, _, two = both.agree(Project(SHOP_SPIDER, {"FEEDS": feeds}, env=SHARING))
    assert [len(rows) for rows in scrapy.files.values()] == [MANY] * 4
    assert all(closing["stats"]["item_scraped_count"] < MANY for closing in two.closings)


def test_a_feed_keeps_item_classes_and_their_serializers(both, site):
    add_shop(site, MANY)
    code = """
    def product(self, response):
        price = int(response.css("b::text").get())
        yield Priced(price=price) if price % 2 else {"even": price}

class Priced(scrapy.Item):
    price = scrapy.Field(serializer=lambda price: f"{price} EUR")
    """
    feeds = {"out/odd.csv": {"format": "csv", "item_classes": ["shop.code.Priced"]}}
    scrapy, *_ = both.agree(Project(SHOP_SPIDER + code, {"FEEDS": feeds}, env=SHARING))
    assert len(scrapy.files["odd.csv"]) == MANY / 2
    assert scrapy.files["odd.csv"][0] == {"price": "1 EUR"}


def test_a_compressed_feed_in_batches_has_the_same_batches(both, site):
    add_shop(site, MANY)
    options = {"format": "jsonlines", "batch_item_count": 25}
    options["postprocessing"] = ["scrapy.extensions.postprocessing.GzipPlugin"]
    project = Project(SHOP_SPIDER, {"FEEDS": {"out/%(batch_id)d.gz": options}}, env=SHARING)
    for run in both.agree(project, ignore=["files"]):
        batches = [json_lines(gzip.decompress(run.files[f"{n}.gz"]).decode()) for n in (1, 2, 3)]
        assert [len(batch) for batch in batches] == [25, 25, 10]
        assert sorted(item["price"] for batch in batches for item in batch) == [*range(MANY)]


@pytest.mark.quick
def test_arguments_and_settings_come_from_the_command_line(both, site):
    add_shop(site)
    code = """
    def __init__(self, page, **others):
        super().__init__(page=page, **others)
        self.start_urls = [f"{SITE}/list/{page}"]

    def product(self, response):
        yield {"url": response.url, "tag": self.tag, "shop": self.settings["SHOP"]}
    """
    flags = ["-a", "page=2", "-a", "tag=a=b", "-s", "SHOP=given"]
    flags += ["-s", 'FEEDS={"out/%(page)s.json": {"format": "json"}}']
    scrapy, _ = both.agree(Project(SHOP_SPIDER + code, {"SHOP": "own"}, flags, shared=False))
    assert [(item["tag"], item["shop"]) for item in scrapy.files["2.json"]] == [
        ("a=b", "given")
    ] * 4


def test_log_file_gets_the_projects_messages_in_its_format(both, site):
    add_shop(site)
    code = """
    def product(self, response):
        import logging
        self.logger.debug("too fine")
        self.logger.info("by the spider")
        logging.getLogger(__name__).info("by the module")
        print("printed")
        yield {"url": response.url}
    """
    settings = {"LOG_FILE": "crawl.log", "LOG_LEVEL": "INFO", "LOG_STDOUT": True}
    settings |= {"LOG_FORMAT": "<%(name)s> %(message)s", "LOG_FILE_APPEND": False}
    project = Project(SHOP_SPIDER + code, settings, files={"crawl.log": "stale\n"})
    for run in both.agree(project):
        log = (run.folder / "crawl.log").read_text()
        lines = ["<case> by the spider", "<shop.code> by the module", "<stdout> printed"]
        assert [log.count(line) for line in lines] == [PRODUCTS] * 3
        assert "'finish_reason': 'finished'" in log
        assert not any(text in log for text in ("stale", "too fine"))
        assert "by the spider" not in run.stderr


def test_the_closing_stats_and_an_item_count_are_shown(both, site):
    add_shop(site)
    scrapy, *ours = both.agree(Project(SHOP_SPIDER))
    names = ["item_scraped_count", "response_received_count", "downloader/request_count"]
    names += ["downloader/response_status_count/200", "scheduler/enqueued", "scheduler/dequeued"]
    assert [scrapy.stat(name) for name in names] == [12, 15, 15, 15, 15, 15]
    for run in ours:
        assert [run.stat(name) for name in names] == [12, 15, 15, 15, 15, 15]
        assert "Dumping Scrapy stats" in run.stderr
        assert "12 items, 0 failed" in run.stderr


def test_log_enabled_false_silences_scrapy(both, site):
    add_shop(site)
    scrapy, ours = both.agree(Project(SHOP_SPIDER, {"LOG_ENABLED": False}, shared=False))
    assert scrapy.stderr == ""
    assert [line.split()[0] for line in ours.stderr.splitlines()] == ["Wrote", "Pages"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-a", "secret"], "bad -a (number 1): write it as NAME=VALUE"),
        (["-s", "FEEDS=items.json"], "takes a JSON object"),
        (["-s", "LOG_FILE=no/such/folder.log"], "LOG_FILE: cannot write"),
        (["-s", "LOG_LEVEL=LOUD"], "bad LOG_ setting"),
        (["-s", 'ITEM_PIPELINES={"no.Such": 1}'], "cannot start: ModuleNotFoundError"),
        (["--spider", "cas"], "this project's spiders are case"),
        (["--spider", "", "-a", "a=1", "--urls", "scrapy.cfg"], "name one with --spider"),
    ],
)
def test_a_bad_flag_is_a_usage_error_that_names_the_cause(both, flags, cause):
    run = both.crawlfleet(Project(SHOP_SPIDER), *flags)
    assert (run.exit_code, "Traceback" in run.stderr, run.log) == (2, False, [])
    assert cause in run.stderr
