"""`max_pages` and `domain_max_pages` are exact, as the site's own log shows."""

from collections import Counter

from tests.support.hand_crawler import NO_ROBOTS
from tests.support.sites import tree
from tests.support.web_server import Response

HOSTS = ("a.test", "b.test", "c.test", "d.test")


def page_hits(site):
    return [request for request in site.log if request.path.startswith("/p/")]


async def test_max_pages_is_exact_over_crawlers_and_domains(partitions, make_cluster, site):
    cluster = await make_cluster(crawlers=3, domain_concurrency=8)
    site.handler = tree(200, delay=0.01)

    event = await cluster.crawl([site.url("/p/0", h) for h in HOSTS], maxdepth=-1, max_pages=37)
    assert event["total_crawled"] == len(cluster.pages) == len(page_hits(site)) == 37
    assert event["skipped"]["max_pages"] > 0


async def test_a_failure_is_a_page_but_hops_and_retries_are_not(partitions, make_cluster, site):
    cluster = await make_cluster(crawlers=2, domain_concurrency=8, retries=1)
    visits = Counter()

    def handler(request):
        _, kind, n = request.path.split("/") if request.path != "/robots.txt" else ("", "", "")
        visits[request.path] += 1
        if kind == "moved":
            return Response(status=302, headers={"Location": site.url(f"/flaky/{n}", "e.test")})
        if kind == "loop":
            return Response(status=302, headers={"Location": request.path})
        if kind == "flaky":
            return Response("up", status=500 if visits[request.path] == 1 else 200)
        return None

    site.handler = handler
    seeds = [site.url(f"/{'moved' if n % 3 else 'loop'}/{n}", HOSTS[n % 4]) for n in range(24)]

    event = await cluster.crawl(seeds, max_pages=12)
    assert event["total_crawled"] == len(cluster.pages) > 0
    assert event["total_failed"] == len(cluster.failures) > 0
    assert event["total_crawled"] + event["total_failed"] == 12
    assert event["skipped"] == {"max_pages": 12}
    assert {page["status_code"] for page in cluster.pages} == {200}
    assert len([path for path in visits if path.startswith(("/moved", "/loop"))]) == 12


async def test_a_redirect_to_a_seen_page_gives_its_place_back(partitions, make_cluster, site):
    cluster = await make_cluster(domain_concurrency=8)
    paths = [f"/back/{n}" for n in range(6)] + [f"/p/{n}" for n in range(6)]
    site.routes = dict.fromkeys(paths[:6], Response(status=301, headers={"Location": "/"}))
    site.routes["/"] = "".join(f'<a href="{path}">x</a>' for path in paths)
    site.handler = tree(6)

    event = await cluster.crawl(site.url(), maxdepth=1, max_pages=4)
    assert event["total_crawled"] == 4
    assert event["skipped"]["redirect_to_seen"] >= 3
    assert sum(event["skipped"].values()) == 9


async def test_the_latest_max_pages_holds_for_the_whole_crawl(partitions, make_cluster, site):
    cluster = await make_cluster()
    site.handler = tree(100)

    async def crawled_after(host, **fields):
        seeds = [site.url(f"/p/{n}", host) for n in range(10)]
        return (await cluster.crawl(seeds, **fields))["total_crawled"]

    assert await crawled_after("a.test", max_pages=3) == 3
    assert await crawled_after("b.test") == 3
    assert await crawled_after("c.test", max_pages=8) == 8
    assert await crawled_after("d.test", max_pages=5) == 8
    assert await crawled_after("e.test", max_pages=0) == 18
    assert len(page_hits(site)) == 18


async def test_max_pages_given_later_counts_the_pages_so_far(partitions, make_cluster, site):
    cluster = await make_cluster()
    site.handler = tree(100)
    await cluster.crawl([site.url("/p/0", host) for host in HOSTS])

    event = await cluster.crawl(site.url("/p/1"), maxdepth=-1, max_pages=7)
    assert event["total_crawled"] == len(page_hits(site)) == 7


async def test_domain_max_pages_is_exact_for_each_domain(partitions, make_cluster, site):
    cluster = await make_cluster(crawlers=2, domain_concurrency=8)
    site.handler = tree(200)
    seeds = [site.url("/p/0", host) for host in (*HOSTS[:3], "www.a.test")]

    event = await cluster.crawl(seeds, maxdepth=-1, domain_max_pages=9)
    hits = Counter(request.host.removeprefix("www.") for request in page_hits(site))
    assert hits == dict.fromkeys(HOSTS[:3], 9)
    assert event["total_crawled"] == 27


async def test_domain_max_pages_counts_seeds_and_each_skipped_link_once(idle, hand):
    await idle.feed([f"http://a.test/{n}" for n in range(3)], domain_max_pages=2, **NO_ROBOTS)
    first, _ = await hand.lease()
    links = ["http://a.test/x", "http://b.test/1", "http://b.test/2", "http://b.test/3"]

    assert await hand.follow(first, links, domain_cap=2) == "RAAR"
    assert await hand.follow(first, links, domain_cap=2) == "SSSS"
    assert (await idle.ask())["skipped"] == {"domain_max_pages": 3}
