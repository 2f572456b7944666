import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.sitemaps import MAX_SITEMAP_BYTES, read_sitemap

SITE = "http://a.test"
ONE = b"<urlset><url><loc>http://a.test/1</loc></url></urlset>"


def paths(body: bytes) -> list[str]:
    return [entry.url.removeprefix(SITE) for entry in read_sitemap(body, SITE + "/sitemap.xml")]


@pytest.mark.parametrize(
    ("name", "count", "last"),
    [
        ("atom.xml", 2, "/atom03.html"),
        ("sitemap.badns.xml", 2, "/2"),
        ("sitemap.ns.xml", 2, "/2"),
        ("sitemap.index.xml", 15, "portalCode=10570&lang=en"),
        ("sitemap.txt", 2, "/page2.html"),
        ("sitemap-with-bom.txt", 2, "/page2.html"),
        ("sitemap.txt.gz", 5, "item=83&desc=vacation_usa"),
        ("xmlSitemap.gz", 5, "item=83&desc=vacation_usa"),
        ("extension/pagemaps-sitemap.xml", 2, "/bar"),
        ("extension/sitemap-images.xml", 1, "/some_image_landing_page.html"),
        ("extension/sitemap-links.xml", 3, "/schweiz-deutsch/"),
        ("extension/sitemap-mobile.xml", 3, "/no-mobile/"),
        ("extension/sitemap-news.xml", 2, "/empty_news_name.html"),
        ("extension/sitemap-videos-tvshow.xml", 1, "/23/13/"),
        ("extension/sitemap-videos.xml", 3, "/some_video_landing_page-3.html"),
    ],
)
def test_published_sitemaps(shared_data, name, count, last):
    body = (shared_data / "crawler-commons/sitemaps" / name).read_bytes()
    entries = list(read_sitemap(body, SITE + "/"))
    assert [entry.is_sitemap for entry in entries] == ["index" in name] * count
    assert entries[-1].url.endswith(last)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'\n\n<?xml version="1.0"?>' + ONE, ["/1"]),
        (b"<b>Warning</b>: x<!-- <feed> -->" + ONE + b"junk", ["/1"]),
        (ONE.decode().encode("utf-16"), ["/1"]),
        (ONE.replace(b"/1", b"/?a&amp;b&c=&#49;"), ["/?a&b&c=1"]),
        (b"<urlset><url><loc> <![CDATA[/?a&b]]> </loc></url></urlset>", ["/?a&b"]),
        (b"<?xml version='1.0' encoding='latin1'?>" + ONE.replace(b"/1", b"/\xe9"), ["/%C3%A9"]),
        (b"<urlset><url><loc>/1</loc></url><url><loc>/cut", ["/1"]),
        (b"<urlset><url><x:y>\x01</x:y></url><url><loc>/?a&amp;b</loc></url>", ["/?a&b"]),
        (b"<urlset><url><loc/></url><url><loc>ftp://a.test/</loc></url></urlset>", []),
        (b"<rss><channel><link>/</link><item><link>/1</link></item></channel></rss>", ["/1"]),
        (b'<feed><entry><link href="/?a&amp;b"/></entry></feed>', ["/?a&b"]),
        (b"http://a.test/1\r\n\r\nnot a URL\r  http://a.test/2 ", ["/1", "/2"]),
        (b"<html>Not found\nhttp://a.test/1", []),
        (b"", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_sitemaps_as_sites_write_them(body, expected, pack):
    assert paths(pack(body)) == expected


def test_an_index_lists_sitemaps():
    body = b"<sitemapindex><sitemap><loc>/s</loc><lastmod>2026</lastmod></sitemap></sitemapindex>"
    assert list(read_sitemap(body, SITE + "/")) == [(SITE + "/s", True)]


@pytest.mark.parametrize(
    ("start", "entry"),
    [("<urlset>", "<url><loc>{}&amp;b</loc></url>"), ("", "{}&b\n")],
)
def test_fifty_thousand_urls_all_come_whole(start, entry):
    body = start + "".join(entry.format(f"{SITE}/é?{n}") for n in range(50_000))
    assert paths(gzip.compress(body.encode(), 1)) == [f"/%C3%A9?{n}&b" for n in range(50_000)]


def test_entities_are_never_expanded(tmp_path):
    file = tmp_path / "entity"
    file.write_text("expanded")
    dtd = f'<!DOCTYPE urlset [<!ENTITY a "expanded"><!ENTITY b SYSTEM "{file.as_uri()}">]>'
    assert paths(dtd.encode() + ONE.replace(b"/1", b"/&a;&b;")) == ["/&a;&b;"]


def test_reading_stops_at_the_size_limit():
    padding = gzip.compress(b"x" * 2**20) * (MAX_SITEMAP_BYTES // 2**20)
    body = gzip.compress(b"http://a.test/1\n") + padding + gzip.compress(b"\nhttp://a.test/2")
    assert paths(body) == ["/1"]


@pytest.mark.parametrize("junk", [b"<a>", b"&&&"])
def test_a_long_run_of_junk_loses_no_entry(junk):
    body = ONE.removesuffix(b"</urlset>") + junk * 1_000_000 + ONE.replace(b"/1", b"/2")
    assert paths(body) == ["/1", "/2"]


WORDS = st.sampled_from(
    b"<urlset> <url> <loc> </loc> </url> <![CDATA[ &#0; & xmlns=' http:// \x1f\x8b \x1b$".split()
)


@given(st.lists(WORDS | st.binary()).map(b"".join))
def test_any_bytes_give_only_web_urls(body):
    for variant in (body, b"<urlset><url>" + body):
        assert all(entry.url.startswith("http") for entry in read_sitemap(variant, SITE + "/"))
