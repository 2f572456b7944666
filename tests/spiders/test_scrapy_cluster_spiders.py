"""A spider that was written for Scrapy Cluster finds the request's fields in `response.meta`."""

import json

from tests.support.fleet import command, json_lines
from tests.support.replies import links, redirect

SPIDER = """
import scrapy
from scrapy.linkextractors import LinkExtractor

FIELDS = "appid crawlid spiderid attrs curdepth maxdepth priority expires cookie useragent".split()

class Wandering(scrapy.Spider):
    name = "wandering"

    def parse(self, response):
        meta = response.meta
        yield {"page": response.url[-1], **{name: meta[name] for name in FIELDS}}
        if meta["curdepth"] < meta["maxdepth"]:
            extractor = LinkExtractor(
                allow_domains=meta["allowed_domains"],
                allow=meta["allow_regex"],
                deny=meta["deny_regex"],
                deny_extensions=meta["deny_extensions"],
            )
            for link in extractor.extract_links(response):
                yield scrapy.Request(link.url, meta={"curdepth": meta["curdepth"] + 1})
"""


def test_the_fields_reach_every_page_of_the_crawl(site, tmp_path):
    site.routes = {"/a": links("/moved", "/denied"), "/moved": redirect("/b"), "/b": links("/c")}
    (tmp_path / "wandering.py").write_text(SPIDER)
    given = {"attrs": {"k": [1]}, "maxdepth": 1, "expires": 4 * 10**9, "cookie": "a=1"}
    request = json.dumps(given | {"priority": 50, "deny_regex": ["denied"]})
    arguments = [site.url("/a", "127.0.0.1"), "--spider", "wandering.py", "--request", request]
    done = command("crawl", *arguments, "--rate", "none", cwd=tmp_path)

    records = json_lines(done.stdout)
    assert len(records) == 2, done.stderr
    shared = given | {name: records[0][name] for name in ("appid", "crawlid")}
    shared |= {"spiderid": "wandering", "useragent": None}
    assert [record["item"] for record in records] == [
        shared | {"page": "a", "curdepth": 0, "priority": 50},
        shared | {"page": "b", "curdepth": 1, "priority": 40},
    ]
