"""Each option is declared once. Run this file to rewrite their table in docs/requests.md."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from crawlfleet.frontier.options import DECLARED, Options
from crawlfleet.plugins.crawl import CrawlPlugin

PAGE = Path(__file__).parents[2] / "docs" / "requests.md"
TABLE = re.compile(r"(?<=\| Option \| Default \| Meaning \|\n\|---\|---\|---\|\n)(?:\|.*\n)*")


def table() -> str:
    defaults = {
        f.name: "" if f.default is None else f"`{json.dumps(f.default)}`" for f in fields(Options)
    }
    return "".join(
        f"| `{name}` | {defaults[name]} | {d.meaning} |\n" for name, d in DECLARED.items()
    )


def test_the_page_lists_every_option_with_its_default_and_meaning():
    assert TABLE.search(PAGE.read_text())[0] == table()


def test_the_page_names_every_other_field_of_a_crawl_request():
    crawl_section = PAGE.read_text().partition("## Action")[0]
    assert [
        name for name in CrawlPlugin.schema["properties"] if f"`{name}`" not in crawl_section
    ] == []


async def store_from_a_later_release(cluster, site, **later):
    await cluster.feed(site.url(), maxdepth=1)
    [key] = [key async for key in cluster.redis.scan_iter("*cf/options/*")]
    await cluster.redis.hset(key, 0, json.dumps({"maxdepth": 1} | later))
    return key


@pytest.mark.parametrize("later", [{"teleport": True}, {"order": "by_colour"}])
async def test_an_unknown_option_is_a_failure_and_never_ignored(make_cluster, site, later, caplog):
    cluster = await make_cluster(crawlers=0, give_up_seconds=0.2)
    await store_from_a_later_release(cluster, site, **later)
    cluster.start_crawler()
    await cluster.finished()
    [failure] = cluster.failures
    [name] = later
    assert failure["error"]["kind"] == "unknown_option"
    assert name in failure["error"]["message"] and name in caplog.text
    assert (cluster.pages, site.log) == ([], [])


async def test_a_request_with_an_unknown_option_waits_for_a_crawler_that_knows_it(
    make_cluster, site, caplog
):
    cluster = await make_cluster(crawlers=0)
    key = await store_from_a_later_release(cluster, site, teleport=True)
    old = cluster.start_crawler()
    await cluster.until(lambda: "teleport" in caplog.text)
    old.cancel()
    await cluster.redis.hset(key, 0, "{}")
    cluster.start_crawler()
    assert (await cluster.finished())["total_crawled"] == 1


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(lambda _: table(), PAGE.read_text()))
