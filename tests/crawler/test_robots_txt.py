"""robots.txt and the waits that a site asks for, through several crawlers."""

import asyncio
import itertools
import math
import time
from email.utils import formatdate

from crawlfleet.crawler.fetch.robots_cache import RobotsCache
from tests.support.replies import asked, failure_kinds, links, redirect
from tests.support.web_server import Response, WebServer

CLOSED = "User-agent: *\nDisallow: /closed\n"


def fetches(site) -> list[str]:
    return sorted(request.host for request in site.log if request.path == "/robots.txt")


async def test_each_kind_of_answer_allows_what_the_standard_says(cluster, site):
    closing = {
        "bom": b"\xef\xbb\xbf" + CLOSED.encode(),
        "ours": "User-agent: *\nAllow: /\n\nUser-agent: CrawlFleet\nDisallow: /closed",
        "large": CLOSED + "".join(f"Disallow: /x{n}\n" for n in range(40_000)),
        "gated": lambda r: CLOSED if "cookie" in r.headers else redirect(r.path, cookies=["a=1"]),
    }
    opening = {
        "prefix": "User-agent: crawl\nDisallow: /",
        "forbidden": Response(CLOSED, 403),
        "html": "<html><body>Welcome</body></html>",
        "loop": redirect("/robots.txt"),
        "gone": redirect(site.url("/robots.txt", "nowhere.invalid")),
    }
    answers = {f"{name}.test": answer for name, answer in (closing | opening).items()}
    site.routes["/robots.txt"] = lambda r: a(r) if callable(a := answers[r.host]) else a
    await cluster.crawl([site.url(path, host) for host in answers for path in ("/", "/closed")])
    assert failure_kinds(cluster) == {site.url("/closed", f"{n}.test"): "robots" for n in closing}
    assert len(cluster.pages) == len(asked(site)) == len(closing) + 2 * len(opening)
    assert {request.headers["user-agent"].partition("/")[0] for request in site.log} == {
        "crawlfleet"
    }


async def test_a_crawl_may_name_its_agent_or_ignore_the_rules(cluster, site):
    site.routes["/robots.txt"] = "User-agent: mybot\nDisallow: /"
    await cluster.crawl(site.url(), crawlid="ignoring", useragent="mybot/1", obey_robots=False)
    assert fetches(site) == []
    await cluster.crawl(site.url(), crawlid="default")
    await cluster.crawl(site.url(), crawlid="named", useragent="mybot/1")
    assert [page["crawlid"] for page in cluster.pages] == ["ignoring", "default"]
    assert [failure["crawlid"] for failure in cluster.failures] == ["named"]


async def test_it_is_fetched_once_per_origin_for_all_crawlers(make_cluster, site):
    cluster = await make_cluster(crawlers=3, concurrency=3, domain_concurrency=9)
    site.routes["/robots.txt"] = Response(CLOSED, delay=0.2)
    paths = [f"/{kind}{n}" for kind in ("open", "closed") for n in range(10)]
    with WebServer() as other_port:
        origins = site.url(""), site.url("", "www.a.test"), other_port.url("")
        end = await cluster.crawl([origin + path for origin in origins for path in paths])
    assert (fetches(site), fetches(other_port)) == (["a.test", "www.a.test"], ["a.test"])
    assert (end["total_crawled"], end["total_failed"]) == (40, 20)


async def test_rules_expire(make_cluster, site):
    cluster = await make_cluster(robots_seconds=0.5)
    site.routes["/robots.txt"] = CLOSED
    await cluster.crawl(site.url("/closed"))
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /other"
    await asyncio.sleep(0.6)
    await cluster.crawl([site.url("/closed"), site.url("/other")])
    assert cluster.paths == ["/closed"]
    assert list(failure_kinds(cluster)) == [site.url("/closed"), site.url("/other")]


async def test_a_file_is_parsed_once_until_it_changes():
    cache, origin, body = RobotsCache(), "http://a.test", CLOSED.encode() * 2000
    first, *rest = await asyncio.gather(*(cache.parse(origin, body, v) for v in (None, 1, 1)))
    assert all(rules is first for rules in [*rest, cache.get(origin, 1)])
    assert cache.get(origin, 2) is None
    assert (await cache.parse(origin, b"", 2)).allows(origin + "/closed", "crawlfleet")


async def test_nothing_is_fetched_while_it_answers_503_and_all_after_a_404(make_cluster, site):
    cluster = await make_cluster(crawlers=2)
    site.routes["/robots.txt"] = Response(status=503)
    await cluster.feed([site.url(f"/{n}") for n in range(5)])
    await cluster.until(lambda: len(fetches(site)) >= 3)
    assert asked(site) == []
    del site.routes["/robots.txt"]
    end = await cluster.finished()
    assert (end["total_crawled"], end["total_failed"]) == (5, 0)


async def test_the_wait_is_bounded_and_binds_only_crawls_that_obey(make_cluster, site):
    cluster = await make_cluster(give_up_seconds=0.5)
    site.routes["/robots.txt"] = Response(status=500)
    urls = [site.url(f"/{n}") for n in range(5)]
    await cluster.crawl(urls)
    assert (failure_kinds(cluster), asked(site)) == (dict.fromkeys(urls, "robots"), [])
    assert "500" in cluster.failures[0]["error"]["message"]
    assert (await cluster.crawl(urls, crawlid="anyway", obey_robots=False))["total_crawled"] == 5


async def test_rules_five_hops_away_bind_the_origin_that_was_asked(cluster, site):
    hops = [site.url(f"/hop{n}", host) for n, host in enumerate(["a.test", "c.test"] * 2)]
    site.routes |= {f"/hop{n}": redirect(url) for n, url in enumerate(hops[1:])}
    site.routes |= {"/hop3": redirect(site.url("/rules.txt", "b.test")), "/rules.txt": CLOSED}
    site.routes["/robots.txt"] = lambda r: redirect(hops[0]) if r.host == "a.test" else None
    await cluster.crawl([site.url("/closed"), site.url("/closed", "b.test")])
    assert failure_kinds(cluster) == {site.url("/closed"): "robots"}
    assert [page["url"] for page in cluster.pages] == [site.url("/closed", "b.test")]


async def test_crawl_delay_holds_over_all_crawlers(make_cluster, site):
    cluster = await make_cluster(crawlers=3)
    site.routes |= {"/robots.txt": "User-agent: *\nCrawl-delay: 2", "/": links("/1", "/2")}
    await cluster.crawl(site.url(), maxdepth=1)
    assert len(cluster.pages) == 3
    assert min(b.time - a.time for a, b in itertools.pairwise(site.log[1:])) > 1.8


async def test_retry_after_holds_over_all_crawlers_in_seconds_or_as_a_date(make_cluster, site):
    cluster = await make_cluster(crawlers=3, domain_concurrency=1)
    opens = {}

    def refuse_once(request):
        if request.host in opens:
            return "served"
        if request.host == "seconds.test":
            opens[request.host] = time.time() + 3
            return Response(status=429, headers={"Retry-After": "3"})
        opens[request.host] = moment = math.ceil(time.time() + 2)
        return Response(status=429, headers={"Retry-After": formatdate(moment, usegmt=True)})

    site.handler = refuse_once
    urls = [site.url(f"/{n}", host) for host in ("seconds.test", "date.test") for n in range(4)]
    await cluster.crawl(urls, obey_robots=False)
    assert [page["status_code"] for page in cluster.pages] == [200] * 8
    assert all(r.time > opens[r.host] - 0.05 for r in site.log if r.status == 200)
