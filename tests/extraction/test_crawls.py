"""Crawls that extract, mark copies and judge change by main content."""

import subprocess
import sys

import psutil
import pytest

from crawlfleet import Client, CrawlfleetError
from crawlfleet.formats.entries import read_entry
from crawlfleet.utils.jsonio import encode
from tests.extraction.pages import article, framed, pdf
from tests.support.loop_cluster import IDS
from tests.support.rest import start_rest
from tests.support.web_server import Response

pytestmark = pytest.mark.documented_rights

ADDED = {"markdown", "text", "metadata", "fields", "duplicate_of", "extraction_error"}


def by_path(pages):
    return {"/" + page["url"].split("/", 3)[3]: page for page in pages}


def warnings(finished):
    return {warning["kind"]: warning for warning in finished["warnings"]}


def extraction_processes():
    children = [c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if "extraction.worker" in " ".join(child.cmdline())]


async def test_each_kind_of_page_gives_what_was_asked_for_or_says_why_not(cluster, site):
    targets = ["/a.pdf", "/cut.pdf", "/notes", "/missing", "/blob"]
    links = "".join(f"<a href={target}>see</a> " for target in targets)
    site.routes = {
        "/": framed(f"{article('bees')}<p>More is to be read in these files: {links}</p>"),
        "/a.pdf": Response(
            pdf("Bees dance", "to talk."), headers={"Content-Type": "application/pdf"}
        ),
        "/cut.pdf": Response(b"%PDF-1.4\n1 0", headers={"Content-Type": "application/pdf"}),
        "/notes": Response("plain\n  notes", headers={"Content-Type": "text/plain"}),
        "/blob": Response(b"\x89PNG\r\n\0", headers={"Content-Type": "image/png"}),
    }
    await cluster.crawl(site.url(), crawlid="plain")
    assert not ADDED & cluster.pages.pop().keys() and not extraction_processes()

    finished = await cluster.crawl(
        site.url(), maxdepth=1, extract=["markdown", "metadata"], keep_body=False
    )
    pages = by_path(cluster.pages)
    assert pages["/"]["markdown"].startswith("# On bees\n")
    assert f"[see]({site.url('/a.pdf')})" in pages["/"]["markdown"]
    assert not {"body", "body_encoding", "text", "fields", "duplicate_of"} & pages["/"].keys()
    assert pages["/a.pdf"]["markdown"] == "Bees dance\nto talk."
    assert pages["/a.pdf"]["metadata"]["published"] == "2024-03-05"
    assert pages["/notes"]["markdown"] == "plain\n  notes"
    assert [pages[path]["markdown"] for path in ("/cut.pdf", "/missing", "/blob")] == [None] * 3
    assert "PDF is damaged" in pages["/cut.pdf"]["extraction_error"]["message"]
    assert {kind: warning["example"] for kind, warning in warnings(finished).items()} == {
        "extraction_failed": site.url("/cut.pdf"),
        "not_extractable": site.url("/blob"),
    }


async def test_a_page_that_takes_too_long_is_delivered_and_harms_no_other(make_cluster, site):
    cluster = await make_cluster(crawlers=0, extract_seconds=0.3, extract_processes=1)
    crawler = cluster.start_crawler()
    site.routes = {"/slow": "<div>" * 200_000 + "<a href=/next>on</a>", "/next": framed(article(1))}
    finished = await cluster.crawl(site.url("/slow"), maxdepth=1, extract=["text"])
    slow, following = cluster.pages
    assert (slow["text"], slow["body"]) == (None, site.routes["/slow"])
    assert slow["extraction_error"]["kind"] == "extraction_timeout"
    assert warnings(finished)["extraction_timeout"]["example"] == site.url("/slow")
    assert following["text"].startswith("On 1\n")

    [process] = extraction_processes()
    process.kill()
    await cluster.crawl(site.url("/next"), crawlid="after", extract=["text"])
    assert cluster.pages[-1]["text"] == following["text"]
    crawler.cancel()
    await cluster.until(lambda: not extraction_processes(), 10)


async def test_two_crawlers_keep_one_of_each_document(make_cluster, site):
    cluster = await make_cluster(crawlers=2, extract_processes=1)
    for n in range(6):
        site.routes[f"/{n}"] = framed(article(n))
        site.routes[f"/{n}/print"] = framed(article(n), footer="Printed today")
        site.routes[f"/{n}/edited"] = framed(article(n) + "<p>Updated on 3 May by Ann.</p>")
    # These share half their text, and pages without text are no copies of each other.
    site.routes |= {f"/half{n}": framed(article("same") + article(f"own{n}")) for n in (1, 2)}
    site.routes |= {f"/empty{n}": "<img src=x.png>" for n in (1, 2)}
    urls = [site.url(path) for path in site.routes]
    for mode, copies in (("exact", 6), ("near", 12)):
        finished = await cluster.crawl(urls, crawlid=mode, dedupe=mode)
        pages = by_path(page for page in cluster.pages if page["crawlid"] == mode)
        originals = {page["url"] for page in pages.values() if not page["duplicate_of"]}
        assert len(originals) == len(urls) - copies
        assert warnings(finished)["duplicates"]["count"] == copies
        for path, page in pages.items():
            if original := page["duplicate_of"]:
                assert original in originals and original.split("/")[3] == path.split("/")[1]


async def test_stored_urls_lose_tracking_parameters_and_the_site_still_gets_them(cluster, site):
    tracked = "/p?utm_source=mail&id=1&fbclid=x"
    site.handler = lambda _: framed(f"<p>Read <a href='{tracked}#top'>this</a> as well.</p>")
    await cluster.crawl(site.url("/?gclid=1"), maxdepth=1, extract=["markdown"])
    first, second = cluster.pages
    assert (second["url"], second["found_on"]) == (site.url("/p?id=1"), site.url("/"))
    assert second["response_url"] == site.url(tracked) == read_entry(encode(second)).fetched_url
    assert first["links"][-1]["url"] == site.url("/p?id=1")
    assert first["markdown"] == f"Read [this]({site.url('/p?id=1#top')}) as well."


async def test_change_is_judged_by_main_content_links_and_fields(cluster, site):
    def serve(day, text="a", link="v1", price=1):
        footer = f"Made on day {day}"
        site.routes = {
            "/same": framed(article("a"), footer),
            "/text": framed(article(text), footer),
            "/link": framed(f"{article('a')}<p>Get it <a href={link}>here</a>.</p>", footer),
            "/field": framed(article("a"), f"{footer} <b>{price}</b>"),
        }

    async def next_pass(**options):
        cluster.pages.clear()
        await cluster.crawl([site.url(path) for path in site.routes], incremental=True, **options)
        return {path: page["change"] for path, page in by_path(cluster.pages).items()}

    options = {"extract": ["text"], "fields": {"price": "footer b"}}
    serve(1)
    await next_pass(**options)
    first = by_path(cluster.pages)["/same"]
    serve(2, text="b", link="v2", price=2)
    assert await next_pass(**options) == {
        "/same": "unchanged",
        **dict.fromkeys(("/text", "/link", "/field"), "changed"),
    }
    same = by_path(cluster.pages)["/same"]
    assert same["last_changed"] == first["timestamp"]
    # An archive must store the new bytes, and may refer to them from then on.
    assert not read_entry(encode(same)).unchanged
    await next_pass(**options)
    again = read_entry(encode(by_path(cluster.pages)["/same"]))
    assert again.unchanged and again.last_changed == read_entry(encode(same)).time
    serve(3)
    assert (await next_pass())["/same"] == "changed"


async def test_a_pass_that_begins_to_extract_is_not_answered_with_304(cluster, site):
    site.handler = lambda request: (
        Response(status=304)
        if "if-none-match" in request.headers
        else Response(framed(article(1)), headers={"ETag": '"1"'})
    )
    for extract in (None, ["text"], ["text"]):
        await cluster.crawl(site.url(), incremental=True, extract=extract)
    assert [(p["status_code"], p["change"], bool(p.get("text"))) for p in cluster.pages] == [
        (200, "new", False),
        (200, "unchanged", True),
        (304, "unchanged", False),
    ]


async def test_only_a_selector_that_never_matched_is_a_warning(cluster, site):
    site.routes = {"/": "<h1>One</h1><i>a</i><i>b</i>", "/2": "<p>two</p>"}
    fields = {"title": "h1::text", "pri{c}e": ".price::text", "tag": "i"}
    finished = await cluster.crawl([site.url(), site.url("/2")], fields=fields)
    assert by_path(cluster.pages)["/"]["fields"] == {"title": "One", "pri{c}e": None, "tag": "a"}
    several, unmatched = finished["warnings"]
    assert several["message"].startswith("1 page on which tag is the first of several")
    assert unmatched["message"].startswith("2 pages on none of which fields.pri{c}e matched")


def test_the_options_work_through_the_client_kafka_and_rest(make_fleet, site):
    fleet = make_fleet()
    rest = start_rest(fleet)
    site.routes["/"] = framed(article("bees"))
    options = {"extract": ["text"], "fields": {"title": "h1"}, "each": "main", "dedupe": "near"}
    options |= {"main_content": "h1", "keep_body": False}
    with Client(**dict(fleet.settings)) as client:
        with pytest.raises(CrawlfleetError, match="neither CSS"):
            client.crawl(site.url(), appid="app", fields={"title": "h1["})
        [page] = client.crawl(site.url(), appid="app", **options).pages(timeout=120)
    assert (page["text"], page["fields"]) == ("On bees", [{"title": "On bees"}])
    request = IDS | {"url": site.url()} | options
    assert "neither CSS" in rest.post("/feed", request | {"each": "main["}).text
    rest.post("/feed", request)
    fleet.finished()
    assert fleet.pages[-1]["fields"] == page["fields"] and "body" not in fleet.pages[-1]
    assert "text" not in fleet.of_action("crawled")[0]


def test_a_crawler_imports_nothing_for_extraction_until_it_is_asked_for():
    code = "import sys, crawlfleet.crawler.service, crawlfleet.cli.crawl; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("selectolax", "pypdfium2", "rensa", "html_to_markdown", "crawlfleet.web.content")
    assert [name for name in modules if name.startswith(heavy)] == []
