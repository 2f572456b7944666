"""Links, encodings and odd replies, through the whole crawler."""

import asyncio
import base64
import gzip

import brotli
import pytest

from tests.support.replies import asked, failure_kinds, links
from tests.support.web_server import Raw, Response

LINKS = [
    (links("/1", "http://[oops", "http://", "/2"), ["/1", "/2"]),
    (links("javascript:go()", "mailto:a@a.test", "http://a.test:99999/", "/3#top"), ["/3"]),
    ('<!-- <base href="http://old.test/"> <a href="/c">c</a> --><a href="n">x</a>', ["/d/n"]),
    ("<script>x = '<a href=/s>'</script><textarea><a href=/t></textarea>", []),
    ('<base href="/shop/"><base href="/other/"><a href="n">x</a>', ["/shop/n"]),
    ('<a href="\n  ORIGIN/trimmed \n">x</a>', ["/trimmed"]),
    (links("/c%23/50%25/x%3By", "/q?b=%2f&a=1+2|"), ["/c%23/50%25/x%3By", "/q?b=%2f&a=1+2|"]),
    ('<base href="/v2/"><meta content="0; url=n" http-equiv="refresh">', ["/v2/n"]),
    ('<script>window.location.href = "/next";</script>', ["/next"]),
    ("<script>location.replace('/r'); // location = '/no'</script>", ["/r"]),
    ("<area href=/area><frame src=/frame><iframe src=/i></iframe>", ["/area", "/frame", "/i"]),
]
TEXTS = {
    "gbk": "网络爬虫是一种按照一定的规则自动地抓取万维网信息的程序。",
    "shift_jis": "クローラとは、ウェブ上の文書や画像などを周期的に取得するプログラムである。",
    "windows-1251": "Поисковый робот перебирает страницы и заносит сведения в базу.",
}


async def fetch_all(cluster, site, replies: dict) -> dict:
    """The page for each reply, by name."""
    site.routes |= {f"/{name}": reply for name, reply in replies.items()}
    await cluster.crawl([site.url(f"/{name}") for name in replies])
    assert not cluster.failures
    return {page["url"].rpartition("/")[2]: page for page in cluster.pages}


def typed(body: bytes, content_type: str) -> Response:
    return Response(body, headers={"Content-Type": content_type})


async def test_links_are_found_and_requested_as_a_browser_would(cluster, site):
    hosts = {f"site{n}.test": row for n, row in enumerate(LINKS)}
    site.routes["/d/p.html"] = lambda r: hosts[r.host][0].replace("ORIGIN", site.url("", r.host))
    await cluster.crawl([site.url("/d/p.html", host) for host in hosts], maxdepth=1)
    pages = {page["url"]: page for page in cluster.pages}
    for host, (_, paths) in hosts.items():
        found = [link["url"] for link in pages[site.url("/d/p.html", host)]["links"]]
        assert found == [site.url(path, host) for path in paths]
        assert sorted(asked(site, host)[1:]) == paths


async def test_unusual_host_names_are_fetched(cluster, site):
    hosts = ["my_shop.a.test", "ab--c.a.test", "xn--n3h.test", "-x.a.test", "dot.test."]
    urls = [site.url("/x", host) for host in [*hosts, "Bücher.test"]]
    site.routes |= {"/": links(*urls), "/x": "here"}
    await cluster.crawl(site.url(), maxdepth=1)
    assert {r.host for r in site.log if r.path == "/x"} == {*hosts, "xn--bcher-kva.test"}
    assert len(cluster.pages) == 7


async def test_tracking_parameters_are_sent_but_make_no_second_page(cluster, site):
    site.routes["/"] = links("/p?utm_source=a&id=1", "/p?id=1", "/p;jsessionid=7?id=1")
    await cluster.crawl(site.url(), maxdepth=1)
    assert asked(site) == ["/", "/p?utm_source=a&id=1"]


@pytest.mark.parametrize("obey", [False, True])
async def test_nofollow_is_marked_and_obeyed_on_request(make_cluster, site, obey):
    cluster = await make_cluster(obey_nofollow=obey)
    site.routes["/"] = '<a rel="ugc nofollow" href="/1"></a><a rel="nofollowing" href="/2"></a>'
    site.routes["/2"] = Response(links("/3"), headers={"X-Robots-Tag": "nofollow"})
    await cluster.crawl(site.url(), maxdepth=2)
    assert [link.get("nofollow", False) for link in cluster.pages[0]["links"]] == [True, False]
    assert cluster.paths == (["/", "/2"] if obey else ["/", "/1", "/2", "/3"])


async def test_legacy_text_is_read_wherever_its_encoding_is_declared(cluster, site):
    replies = {}
    for name, text in TEXTS.items():
        body = f"<p>{text}</p>".encode(name)
        replies[f"{name}.header"] = typed(body, f"text/html; charset={name}")
        replies[f"{name}.meta"] = f"<meta charset={name}>".encode() + body
        replies[f"{name}.nowhere"] = body
    pages = await fetch_all(cluster, site, replies)
    for name in replies:
        assert TEXTS[name.partition(".")[0]] in pages[name]["body"]


async def test_a_byte_order_mark_outranks_the_header(cluster, site):
    kind = "text/html; charset=iso-8859-1"
    replies = {name: typed("<p>thé".encode(name), kind) for name in ("utf-8-sig", "utf-16")}
    pages = await fetch_all(cluster, site, replies)
    assert [page["body"] for page in pages.values()] == ["<p>thé"] * 2
    assert pages["utf-8-sig"]["encoding"] == "utf-8"


async def test_broken_text_and_odd_headers_still_make_a_page(cluster, site):
    replies = {
        "lie": typed(b"<p>caf\xe9", "text/html; charset=utf-8"),
        "cut": b"<p>x<meta",
        "note": Response("x", headers=[("X-Note", b"\x93hi\x94"), ("X-Note", "é")]),
        "twice": Response("x", headers=[("Content-Length", "1")] * 2),
        "long": Response("x", headers={"X-Long": "y" * 20_000}),
    }
    pages = await fetch_all(cluster, site, replies)
    assert pages["lie"]["body"] == "<p>caf\ufffd"
    assert base64.b64decode(pages["lie"]["raw_body"]) == b"<p>caf\xe9"
    assert pages["cut"]["body"] == "<p>x<meta"
    assert pages["note"]["response_headers"]["X-Note"] == ["\x93hi\x94", "é"]
    assert pages["twice"]["body"] == pages["long"]["body"] == "x"
    assert pages["long"]["response_headers"]["X-Long"] == ["y" * 20_000]


async def test_a_binary_seed_keeps_its_exact_bytes(cluster, site):
    png, pdf = b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"
    replies = {"a.png": typed(png, "image/png"), "a.pdf": typed(pdf, "application/pdf")}
    pages = await fetch_all(cluster, site, replies | {"called-html": Response(png)})
    assert {page["body_encoding"] for page in pages.values()} == {"base64"}
    bodies = {name: base64.b64decode(page["body"]) for name, page in pages.items()}
    assert bodies == {"a.png": png, "a.pdf": pdf, "called-html": png}


async def test_a_body_is_cut_at_the_limit_however_well_it_compresses(make_cluster, site):
    cluster = await make_cluster(max_body_bytes=3_000_000)
    replies = {
        "whole": Response(gzip.compress(b"x" * 2_000_000), headers={"Content-Encoding": "gzip"}),
        "bomb": Response(brotli.compress(b"x" * 2**24, 0, 4), headers={"Content-Encoding": "br"}),
        "plain": b"x" * 3_000_001,
    }
    pages = await fetch_all(cluster, site, replies)
    assert {name: (len(page["body"]), page["truncated"]) for name, page in pages.items()} == {
        "whole": (2_000_000, False),
        "bomb": (3_000_000, True),
        "plain": (3_000_000, True),
    }


async def test_a_body_that_stops_short_is_kept_and_a_drip_fed_one_is_ended(make_cluster, site):
    async def held_open(reply: bytes):
        yield b"HTTP/1.1 200 OK\r\n" + reply
        await asyncio.sleep(60)

    async def drip(start: bytes):
        yield start
        for _ in range(1000):
            yield b"x"
            await asyncio.sleep(0.05)

    cluster = await make_cluster(fetch_seconds=3, retries=0, domain_concurrency=10)
    site.routes |= {
        "/closed": Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsome"),
        "/overstated": lambda _: Raw(held_open(b"Content-Length: 99\r\n\r\nsome")),
        "/no-last-chunk": lambda _: Raw(
            held_open(b"Transfer-Encoding: chunked\r\n\r\n4\r\nsome\r\n")
        ),
        "/no-length": lambda _: Raw(held_open(b"\r\nsome")),
        "/drip-body": lambda _: Raw(drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")),
        "/drip-head": lambda _: Raw(drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")),
    }
    await cluster.crawl([site.url(path) for path in site.routes], obey_robots=False)
    assert [(page["body"], page["truncated"]) for page in cluster.pages] == [("some", True)] * 4
    drips = site.url("/drip-body"), site.url("/drip-head")
    assert failure_kinds(cluster) == dict.fromkeys(drips, "timeout")
