"""Damaged sitemaps and feeds, and how they are told from other bodies."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.sitemaps import Stop, is_sitemap, is_url_list, read_sitemap, xml_tags

SITE = "http://a.test"
RDF = '<rdf:RDF xmlns="http://purl.org/rss/1.0/">'
# The start, an entry with places for text before and after its link, and the end.
FORMATS = {
    "sitemap": (
        "<urlset>",
        "<url><news:title>{before}</news:title><loc>{url}</loc><image:image><image:loc>/i.png"
        "</image:loc><image:title>{after}</image:title></image:image></url>",
        "</urlset>",
    ),
    "index": (
        "<sitemapindex>",
        "<sitemap><x>{before}</x><loc>{url}</loc><lastmod>{after}</lastmod></sitemap>",
        "</sitemapindex>",
    ),
    "rss": (
        '<rss version="2.0"><channel><link>/</link><image><url>/i.png</url></image>',
        "<item><title>{before}</title><link>{url}</link><description>{after}</description></item>",
        "</channel></rss>",
    ),
    "rdf": (
        RDF + "<channel><link>/</link></channel>",
        "<item><title>{before}</title><link>{url}</link><description>{after}</description></item>",
        "</rdf:RDF>",
    ),
    "atom": (
        '<feed xmlns="http://www.w3.org/2005/Atom"><link href="/"/>',
        '<entry><title>{before}</title><link href="{url}"/><summary>{after}</summary></entry>',
        "</feed>",
    ),
}
DAMAGE = [
    *("&#55357;&#56832;", "&#xD83D;", "&#0;&#x1;&#99999999999;&#x;&#", "&nbsp;&eacute;&no; & "),
    *("\x00\x01\x0b\x1b", "\ufffe\uffff", "1 < 2 <3 <<", "a<b", "<", "]]>", "-->", "<?php"),
    *("<p>one<br>two", "</b></div>", "<b><i></b></i>", "<a href=x y='>", '<img src="x>', "<!x"),
    *("<![CDATA[open", "<!-- open", "<script>", "<title>", "</title>", "<source src=x>"),
    *('<?xml version="1.0"?>', "<!DOCTYPE html>", "<urlset>", "<rss>", "</rss>", "<div>" * 300),
    '<link rel="stylesheet" href="/s.css">',
    "<![CDATA[</item></url><item><link>/no</link></item><url><loc>/no</loc></url>]]>",
    "<!-- <entry><link href='/no'/></entry><url><loc>/no</loc></url> -->",
]
ALL = [f"/{n}?a&b" for n in range(4)]


def document(kind, before="", after="", others=""):
    start, entry, end = FORMATS[kind]
    texts = [(others, others), (before, after), (others, others), (others, others)]
    entries = (
        entry.format(url=f"{SITE}/{n}?a&amp;b", before=first, after=second)
        for n, (first, second) in enumerate(texts)
    )
    return "\n".join([start, *entries, end])


def read(body):
    reader = read_sitemap(body.encode() if isinstance(body, str) else body, SITE + "/d/feed")
    return [entry.url.removeprefix(SITE) for entry in reader], reader.stopped


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("others", ["", "<![CDATA[x]]><!-- y -->"])
def test_damaged_text_loses_no_entry(kind, others):
    for damage in DAMAGE:
        assert read(document(kind, damage, "", others)) == (ALL, None), damage
        assert read(document(kind, "", damage, others)) == (ALL, None), damage


@given(st.sampled_from(list(FORMATS)), st.data())
def test_removing_any_part_of_an_entry_loses_no_other(kind, data):
    lines = document(kind, "a", "b").split("\n")
    start = data.draw(st.integers(0, len(lines[2])))
    lines[2] = lines[2][:start] + lines[2][data.draw(st.integers(start, len(lines[2]))) :]
    assert {ALL[0], *ALL[2:]} <= set(read("\n".join(lines))[0])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_file_gives_only_whole_urls_and_says_that_it_is_cut(kind):
    text = document(kind)
    for length in range(len(FORMATS[kind][0]), len(text)):
        found, stopped = read(text[:length])
        assert (found, stopped) == (ALL[: len(found)], Stop.CUT)
        assert len(found) >= text[:length].count("\n") - 1


def rss(item):
    return f"<rss><channel><item>{item}</item></channel></rss>"


def atom(entry):
    return f"<feed><entry>{entry}</entry></feed>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<URLSET><URL><LOC>/1</LOC></URL></URLSET>", ["/1"]),
        ("<s:urlset><s:url><s:loc>/1</s:loc></s:url></s:urlset>", ["/1"]),
        ("<urlset><url><loc>/1<url><loc>/2</lo></url><loc>/3</loc></urlset>", ["/1", "/2", "/3"]),
        ("<urlset><url><image><loc>/i</loc></image><loc>/1</loc></url></urlset>", ["/1"]),
        (rss("<link>/1</link>") + '<?xml version="1.0"?>' + document("sitemap"), ["/1", *ALL]),
        (rss("<link>\n &nbsp;/caf&eacute;?a&copy=1\n</link>"), ["/caf%C3%A9?a&copy=1"]),
        (rss("<link>/&#55357;&#56832;\ufffe</link>"), ["/%F0%9F%98%80"]),
        (rss("<link>/?a<b</link>"), ["/?a%3Cb"]),
        (rss("<link><![CDATA[ /1]]><!-- x -->2</link>"), ["/12"]),
        (rss("<link>1</link>"), ["/d/1"]),
        (rss(f"<guid>{SITE}/g</guid><link>/1</link>"), ["/1"]),
        (rss(f"<link/><guid>{SITE}/g</guid>"), ["/g"]),
        (rss(f'<guid isPermaLink="false">{SITE}/g</guid>'), []),
        (rss("<guid>123</guid>"), []),
        (rss('<atom:link href="/1"/><atom:link rel="self" href="/no"/>'), ["/1"]),
        (f'{RDF}<item rdf:about="{SITE}/1"></item></rdf:RDF>', ["/1"]),
        (atom('<source><link href="/no"/></source><link href="/1"/>'), ["/1"]),
        (atom(f'<link rel="enclosure" href="/no"/><id>{SITE}/1</id>'), ["/1"]),
        (atom('<link title="a > <b>c</b>" href="/1"/>'), ["/1"]),
        (atom("<link href=/1 rel=alternate>"), ["/1"]),
        (atom('<link href="/1/><title>"a"</title>'), ["/1"]),
        (atom("<link HREF=\"/1' />"), ["/1"]),
        (atom('<link rel="alternate href="/1"/>'), ["/1"]),
        (atom('<link rel="alternate"href=“/1”/>'), ["/1"]),
        (
            '<feed xml:base="/a/"><entry xml:base="b/"><link xml:base="c/" href="1"/></entry>'
            '<entry><link href="2"/></entry></feed>',
            ["/a/b/c/1", "/a/2"],
        ),
        (
            '<urlset><url><loc>/en</loc><xhtml:link rel="alternate" hreflang="en" href="/en"/>'
            '<xhtml:link rel="alternate" hreflang="de" href="/de"/></url></urlset>',
            ["/en", "/de"],
        ),
        ("<urlset/>", []),
    ],
)
def test_links_are_found_as_a_feed_reader_finds_them(body, expected):
    assert read(body) == (expected, None)


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        *(("utf-8", name) for name in ("cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *((name, "utf-8") for name in ("iso-8859-1", "utf-16", "us-ascii", "gbk", "unknown")),
        ("gbk", "gbk"),
    ],
)
def test_a_wrong_encoding_declaration_does_not_change_a_url(declared, actual):
    body = f'<?xml version="1.0" encoding="{declared}"?>{rss("<link>/é</link>")}'.encode(actual)
    assert is_sitemap(body)
    assert read(body) == (["/%C3%A9"], None)


ITEMS = [
    {"id": "1", "author": {"url": "/no"}, "url": "/1", "attachments": [{"url": "/no"}]},
    {"id": SITE + "/2", "title": "TITLE", "tags": ["a", "b"]},
    {"id": "3", "external_url": "/3", "content_text": '{"url": "/no"}'},
]
JSON_FEED = json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": ITEMS})


@pytest.mark.parametrize(
    ("old", "new"),
    [("", ""), ("TITLE", 'a "b" {c'), ("TITLE", "\\x\n"), ('"b"]}', '"b"]'), ('"b"]', '"b",],')],
)
def test_a_damaged_json_feed_loses_no_item(old, new):
    assert read(JSON_FEED.replace(old, new)) == (["/1", "/2", "/3"], None)


@pytest.mark.parametrize(
    "body",
    [
        '<feed><link rel="next" href="/2"/></feed>',
        '<rss><channel><atom:link rel="next" href="/2"/></channel></rss>',
        '{"next_url": "/2", "items": [], "version": "https://jsonfeed.org/version/1"}',
    ],
)
def test_the_next_page_of_a_feed_is_another_feed(body):
    assert list(read_sitemap(body.encode(), SITE + "/")) == [(SITE + "/2", True)]


def test_what_stopped_the_reading_is_told(monkeypatch):
    assert read(JSON_FEED[: JSON_FEED.index("/3") + 2]) == (["/1", "/2"], Stop.CUT)
    assert read(gzip.compress(b"http://a.test/1\nhttp://a.test/22", 0)[:-9]) == (["/1"], Stop.CUT)
    padding = gzip.compress(b" " * 2**20) * 64
    assert read(gzip.compress(document("rss").encode()) + padding) == (ALL, Stop.TOO_LARGE)
    monkeypatch.setattr(xml_tags, "MAX_TOKENS", 1000)
    assert read(document("rss", after="<link/>" * 1000)) == (ALL[:1], Stop.TOO_MANY_ELEMENTS)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("body", "sitemap", "url_list"),
    [
        *((document(kind), True, False) for kind in FORMATS),
        (JSON_FEED, True, False),
        ('\ufeff\n<?xml version="1.0"?><?xml-stylesheet href="a"?><!-- a --><rss>', True, False),
        ('<!DOCTYPE rss [<!ENTITY a "b">]>\n<rss>', True, False),
        ('<br />\n<b>Warning</b>: x<br />\n<?xml version="1.0"?><urlset>', True, False),
        ("<!doctype html><urlset>", False, False),
        ('<?xml version="1.0"?><!-- <rss> --><html><!-- a --><feed>', False, False),
        ("Write <urlset> first", False, False),
        ("<feed-list>", False, False),
        ('<rdf:RDF xmlns="http://xmlns.com/foaf/0.1/">', False, False),
        ('{"items": []}', False, False),
        ("\ufeffhttp://a.test/1\r\n\r\n HTTPS://a.test/2", False, True),
        ("http://a.test/1\nis my site", False, False),
        ("http://a.test/1 is my site", False, False),
        ("", False, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_sitemap_is_told_by_its_start(body, sitemap, url_list, pack):
    packed = pack(body.encode())
    assert (is_sitemap(packed), is_url_list(packed)) == (sitemap, url_list)
