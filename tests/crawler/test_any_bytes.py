"""No bytes from a site or a user make the cluster raise or hang. Each test is seeded."""

import gzip
import json
import random

import pytest

from crawlfleet.frontier.crawls import Position
from crawlfleet.plugins.registry import PLUGINS, parse_json, validate
from crawlfleet.utils.errors import InvalidRequest
from tests.support.loop_cluster import IDS
from tests.support.web_server import Raw, Response

SEED, EXAMPLES = 1, 100
ODD = [b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\x1b$B", b"\r", b"\n", b" ", b"\\"]
ODD += [b"%", b"%zz", b'"', b"'", b";", b"=", b",", b"[", b"]", b"@", b"9" * 5000, b"-1", b"1e999"]
URLS = [b"/x", b"?", b"#", b"//", b"http://", b"..", b":", b"a.test", b"xn--", b"\xc3\xa9"]
HTML = b"""<a href=|<base href=|<meta charset=|<meta http-equiv=refresh content=|0;url=|<!--|-->|>
<script>|</script>|location=|\\ud800|<title>|&#x|&#xd800;|utf-16|iso-2022-jp|idna|<svg>|<meta"""
HEADERS = b"""Content-Type|Content-Encoding|Content-Length|Transfer-Encoding|Location|Location|
Set-Cookie|Set-Cookie|Refresh|Retry-After|X-Robots-Tag|ETag|Last-Modified|Date|Link||\xff"""
VALUES = b"""text/html|;charset=|utf-7|gzip|br|zstd|chunked|a=b|;Expires=|;Max-Age=|;Domain=|
;Path=|;Port=|;Version=|Thu, 01 Jan 99999 00:00:00 GMT|0;url=|nofollow"""
ROBOTS = b"\nUser-agent: *\n|\nUser-agent:|\nDisallow:|\nAllow:|\nSitemap:|\nCrawl-delay:x|*|$|/"
SITEMAP = b"""<urlset>|<sitemapindex>|<url><loc>|<sitemap><loc>|</loc></url>|</loc></sitemap>|&|
<![CDATA[|]]>|<!DOCTYPE x [<!ENTITY a "&a;">]>|&a;|<?xml encoding=|<feed><entry><link href="""


def soup(rng: random.Random, words: bytes, most: int = 30) -> bytes:
    """Pieces of the format, pieces of URLs, troublesome bytes and random ones."""
    kinds = [words.split(b"|")] * 3 + [URLS, ODD, [rng.randbytes(rng.randint(1, 9))]]
    return b"".join(rng.choice(rng.choice(kinds)) for _ in range(rng.randint(0, most)))


def any_page(rng):
    return {"/": Response(soup(rng, HTML))}


def any_headers(rng):
    names = rng.choices(HEADERS.replace(b"\n", b"").split(b"|"), k=rng.randint(1, 6))
    lines = [name + b":" + soup(rng, VALUES.replace(b"\n", b""), 6) for name in names]
    status = rng.choice([b"200 OK", b"200 \xff", b"302", b"307 x", b"304", b"999", b"100", b"x"])
    return {"/": Raw(b"\r\n".join([b"HTTP/1.1 " + status, *lines, b"", soup(rng, HTML)]))}


def any_robots(rng):
    return {"/robots.txt": Response(soup(rng, ROBOTS))}


def any_sitemap(rng):
    body = rng.choice([b"", b"<urlset><url><loc>", b"http://"]) + soup(rng, SITEMAP)
    packed = gzip.compress(body, mtime=0)
    return {"/sitemap.xml": Response(rng.choice([body, body, packed, packed[:-12] + body]))}


@pytest.mark.parametrize("make", [any_page, any_headers, any_robots, any_sitemap])
async def test_any_bytes_from_a_site_end_as_a_page_or_a_fetch_failure(make_cluster, site, make):
    cluster = await make_cluster(retries=0)
    rng = random.Random(SEED)
    routes = {f"h{n}.test": make(rng) for n in range(EXAMPLES)}
    site.handler = lambda request: routes.get(request.host, {}).get(request.path)
    seeds = [site.url(host=host) for host in routes]
    await cluster.crawl(
        seeds,
        maxdepth=2,
        sitemaps=make in (any_robots, any_sitemap),
        # Whatever URL the bytes spell, only this server is asked.
        deny_regex=[rf"^(?!http://h\d+\.test:{site.port}/)"],
    )
    assert [f for f in cluster.failures if f["error"]["kind"] == "spider_error"] == []
    assert {record["requested_url"] for record in cluster.pages + cluster.failures} >= set(seeds)


def any_value(rng: random.Random, depth: int = 0):
    text = soup(rng, b"a.test|1/1|(|*|GET|127.0.0.1|none", 3).decode("utf-8", "surrogateescape")
    numbers = [0, 1, -1, 1.0, 0.5, 1e-320, 1e308, 2**63, 10**400]
    values = [None, True, text, text, rng.choice(numbers), rng.choice(numbers)]
    if depth < 2:
        inner = [any_value(rng, depth + 1) for _ in range(rng.randint(0, 2))]
        values += [
            inner,
            dict(zip(rng.sample([text, "url", "id", "last"], 2), inner, strict=False)),
        ]
    return rng.choice(values)


async def test_any_bytes_as_a_request_are_handled_or_rejected(make_cluster):
    cluster = await make_cluster(crawlers=0)
    rng, asking = random.Random(SEED), {"appid": "app", "uuid": "u"}
    sound = [
        IDS | {"url": "a.test"},
        IDS | {"urls": ["a.test"]},
        IDS | asking | {"action": "info"},
        asking | {"stats": "queue"},
        asking | {"action": "domain-update", "domain": "a.test", "hits": 1, "window": 1},
    ]
    handled = 0
    for number in range(15 * EXAMPLES):
        request = rng.choice(sound)
        field = rng.choice(list(PLUGINS[validate(request).name].schema["properties"]))
        data = json.dumps(request | {field: any_value(rng)}).encode()
        if rng.random() < 0.2:
            cut = rng.randrange(len(data))
            data = data[:cut] + soup(rng, b"{|}|null|NaN", 3) + data[cut + rng.randrange(9) :]
        try:
            fields = parse_json(data)
            position = Position("test", number, 0)
            await validate(fields).handle(fields, position, cluster.context, cluster.admission)
            handled += 1
        except InvalidRequest:
            pass
    assert handled > EXAMPLES
    assert (await cluster.ask(crawlid="untouched"))["state"] == "unknown"
