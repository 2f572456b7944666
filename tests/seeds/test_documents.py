"""Seed files that are sitemaps, bookmarks, Markdown or results, and columns that become attrs."""

import gzip
import json
import random

import pytest

from crawlfleet.client.batching import Batcher
from crawlfleet.formats.entries import Note
from crawlfleet.formats.warc import warc_records
from crawlfleet.seeds import reader
from crawlfleet.seeds.reader import BadLine, Seed, SeedFileError, read_seeds

A = "http://a.test"
IDS = {"appid": "a", "crawlid": "c", "result_id": "r"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="seeds"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_seeds(str(path)))

    return read


def paths(entries):
    """A seed as its path, and a bad line as its number."""
    return [e.line if isinstance(e, BadLine) else e.url.removeprefix(A) for e in entries]


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"<urlset>\n<url><loc>{A}/1</loc></url>\n<url><loc>/2</loc></url></urlset>", ["/1", 3]),
        (f"<sitemapindex><sitemap><loc>{A}/s.xml</loc></sitemap></sitemapindex>", ["/s.xml"]),
        (f'<?xml version="1.0"?><feed xml:base="{A}"><entry><link href="1"/></feed>', ["/1"]),
        (f"<rss><item><link>{A}/1</link></item>\n<item><link>{A}/cu", ["/1", 2]),
    ],
)
def test_a_sitemap_or_feed_gives_its_entries(read, content, expected, pack):
    assert paths(read(pack(content))) == expected


def test_bookmarks_that_are_no_web_pages_are_passed_over_with_a_note(read, caplog):
    entries = read(
        "<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<TITLE>Bookmarks</TITLE><DL><p>\n"
        f'<DT><A HREF="{A}/?a&amp;b&copy=1" ICON_URI="{A}/icon">{A}/text</A>\n'
        '<DT><A HREF="javascript:go()">x</A>\n<DT><A HREF="place:sort=8">y</A>\n'
        f'<DT><A HREF="{A}/2">2</A><DT><A HREF="{A}/2#again">2</A></DL>'
    )
    assert entries == [Seed(3, A + "/?a&b&copy=1"), Seed(6, A + "/2")]
    assert "line 4: a javascript: link" in caplog.text and "line 5: a place: link" in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f'# Links\n\n- [a]({A}/1 "title")\n- <{A}/2>\n- {A}/3\n', ["/1", "/2", "/3"]),
        (f"[1]({A}/A_(b)) and ({A}/C_(d)), or **{A}/e**.", ["/A_(b)", "/C_(d)", "/e"]),
        (
            f"[{A}/text]({A}/1), {A}/__init__.py, _{A}/2_ {A}/3_",
            ["/1", "/__init__.py", "/2", "/3_"],
        ),
        (f"[a][x] ![b][y]\n\n[x]: {A}/1\n[y]: {A}/i.png\n[z]: {A}/2", ["/1", "/2"]),
        (f"[![badge]({A}/i.png)]({A}/1) <img src='{A}/i'> <a href='{A}/2'>b</a>", ["/1", "/2"]),
        (f"|Name|URL|\n|---|---|\n|a|{A}/1|\n|b|[b]({A}/2)|", ["/1", "/2"]),
        (f"[a]({A}/1)\n[b](docs/b.md) [c](#c) [d](mailto:me@a.test) [a]({A}/1)", ["/1", 2]),
        (f"[a]({A}/1)\n```\ncurl {A}/no\n{A}/2\n```\n<!-- {A}/no -->", ["/1", "/2"]),
    ],
)
@pytest.mark.parametrize("name", ["links.md", "links"])
def test_markdown_gives_its_links(read, content, expected, name):
    assert paths(read(content, name)) == expected


def test_the_name_alone_can_make_a_file_markdown(read, monkeypatch):
    assert paths(read(f"See {A}/1, then {A}/2.", "notes.MD")) == ["/1", "/2"]
    assert paths(read("- a.test\n", "hosts.md")) == ["/"]
    monkeypatch.setattr(reader, "MAX_MARKDOWN", 5)
    with pytest.raises(SeedFileError, match="split it"):
        read(A, "long.md")


@pytest.mark.parametrize(
    "content",
    [
        f"url,note\n{A}/1,[a]({A}/no)\n",
        f"note,url\n[a]({A}/no),{A}/1\n",
        f'{A}/1,"see\n[a]({A}/no)"\n',
        f"# from [a]({A}/no)\n{A}/1\n",
    ],
)
def test_a_markdown_link_in_a_cell_or_comment_does_not_make_a_list_markdown(read, content):
    assert paths(read(content)) == ["/1"]


@pytest.mark.parametrize("size", [1, 100_000])
def test_results_give_their_own_urls_and_attrs_once(read, size):
    records = [
        IDS | {"url": A + "/1", "attrs": {"n": 1}, "body": "x" * size, "links": [{"url": A}]},
        *[IDS | {"url": A + "/2", "attrs": None, "item": {"url": A}}] * 2,
        IDS | {"url": None, "item": {}},
        IDS | {"action": "failed", "url": A + "/3"},
    ]
    entries = read(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    assert entries == [Seed(1, A + "/1", None, {"n": 1}), Seed(2, A + "/2"), Seed(5, A + "/3")]


def test_an_archive_that_is_cut_short_is_an_error(read):
    padding = random.Random(1).randbytes(100_000).hex()
    record = json.dumps(IDS | {"url": A + "/1", "item": padding}).encode()
    archive = warc_records(Note("item", record, A + "/1"))
    assert paths(read(archive * 2)) == ["/1"]
    with pytest.raises(SeedFileError, match="cannot read"):
        read(archive + archive[:-100])


@pytest.mark.parametrize(
    ("content", "attrs"),
    [
        ("url,sku\na.test,007\n", {"sku": "007"}),
        ("url,ip\na.test,192.0.2.1\n", None),
        ("Title\n\nSKU;Link;IP\n1,5;a.test;192.0.2.1\n", {"SKU": "1,5"}),
        ('url,note\na.test,"a, ""b""\n\n  c"\n', {"note": 'a, "b"\n\n  c'}),
        ("url,sku,note\na.test,1\n", {"sku": "1", "note": ""}),
        (",url,tag,tag\n0,a.test,x,y\n", {"tag": "x", "tag_4": "y"}),
        ("url,price.usd\na.test,3\n", {"price.usd": "3"}),
        ("url,sku\na.test,1.2.3.4.5\n", {"sku": "1.2.3.4.5"}),
        ("url,address\na.test,1 High St\n", {"address": "1 High St"}),
        ("1,a.test\n", None),
    ],
)
def test_other_named_columns_become_attrs(read, content, attrs):
    assert [(seed.url, seed.attrs) for seed in read(content)] == [(A + "/", attrs)]


def test_a_row_with_too_many_cells_gets_a_warning_and_no_wrong_attrs(read, caplog):
    assert read("url,name,sku\na.test,Smith, Inc,7\n") == [Seed(2, A + "/")]
    assert "line 2 has more cells" in caplog.text


def test_seeds_with_different_attrs_share_a_record(read):
    records = []
    batcher = Batcher({"attrs": {"shop": "s"}}, records.append)
    for seed in read("url,sku\na.test,1\nb.test,2\n"):
        batcher.add_seed(seed)
    batcher.finish()
    [record] = records
    assert [entry["attrs"] for entry in record["urls"]] == [{"sku": "1"}, {"sku": "2"}]
