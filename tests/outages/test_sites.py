"""A site that has answered and then fails is waited for. A broken page or a dead host is not."""

import asyncio
import time

import pytest

from crawlfleet.crawler.outages import judge
from crawlfleet.utils.tasks import cancel_all
from tests.support.access_log import keeps_to
from tests.support.login_site import PRIVATE, LoginSite
from tests.support.outages import awaited, outcome
from tests.support.replies import WHOLE_SITE, asked, failure_kinds, links
from tests.support.servers import free_port
from tests.support.web_server import Raw, Response


def urls(site, count, host="a.test"):
    return [site.url(f"/{n}", host) for n in range(count)]


def fail_after(site, pages, reply):
    """Every page gets `reply` once that many were served, until the returned list is emptied."""
    down = [reply]
    site.handler = lambda request: down[0] if down and len(asked(site)) > pages else "page"
    return down


@pytest.mark.parametrize("obey_robots", [True, False])
async def test_a_site_that_refuses_connections_for_a_while_loses_no_page(
    make_cluster, site, obey_robots
):
    cluster = await make_cluster(2, rate="200/1")
    await cluster.feed(urls(site, 150), obey_robots=obey_robots)
    await cluster.until(lambda: len(cluster.pages) >= 20)
    with site.stopped():
        wait = await awaited(cluster, "site")
        await asyncio.sleep(0.6)
        info = await cluster.ask()
    assert (wait["name"], wait["until"] - wait["since"]) == (site.url(""), 1800)
    assert "connection" in wait["cause"] and "given up" not in wait["cause"]
    assert info["total_failed"] == 0 and info["total_pending"] > 50
    assert outcome(await cluster.finished()) == ({"200": 150}, {})
    assert (await cluster.ask())["waiting_for"] == []


@pytest.mark.parametrize(("status", "retries"), [(502, 2), (503, 2), (504, 0), (521, 2)])
async def test_a_gateways_errors_are_not_stored_though_it_serves_robots_txt(
    make_cluster, site, status, retries
):
    cluster = await make_cluster(retries=retries, rate="50/1")
    down = fail_after(site, 5, Response("bad gateway", status))
    await cluster.feed(urls(site, 12))
    assert str(status) in (await awaited(cluster, "site"))["cause"]
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 12}, {})
    assert len(cluster.pages) == 12 and keeps_to(site.log, "50/1")


async def test_a_proxys_500_for_a_site_that_is_down_is_not_stored(make_cluster, site, proxy):
    proxy.unreachable_status = 500
    site.routes["/broken"] = Response(status=500)
    cluster = await make_cluster(proxies=[proxy.url])
    await cluster.crawl(site.url(), crawlid="earlier")
    with site.stopped():
        await cluster.feed([*urls(site, 9), site.url("/broken")])
        await awaited(cluster, "site")
    assert outcome(await cluster.finished()) == ({"200": 9, "500": 1}, {})


async def test_a_site_that_is_down_gets_few_requests(make_cluster, site):
    cluster = await make_cluster(2)
    fail_after(site, 5, Response(status=502))
    await cluster.feed(urls(site, 300))
    await awaited(cluster, "site")
    before = len(site.log)
    await asyncio.sleep(1.5)
    assert 0 < len(site.log) - before <= 10


async def test_a_chain_of_pages_with_only_one_link_waiting_outlasts_an_outage(cluster, site):
    site.routes |= {"/": links("/1"), "/1": links("/2"), "/3": "last"}
    error = Response(status=502)

    def go_down(request):
        site.routes.update({"/": error, "/1": error})
        return error

    site.routes["/2"] = go_down
    await cluster.feed(site.url(), **WHOLE_SITE)
    await awaited(cluster, "site")
    site.routes["/2"] = links("/3")
    assert outcome(await cluster.finished()) == ({"200": 4}, {})


async def test_a_crawler_that_is_new_to_a_site_checks_a_page_that_another_got(make_cluster, site):
    cluster = await make_cluster(0)
    first = cluster.start_crawler()
    await cluster.crawl(site.url("/0"), crawlid="earlier")
    await cancel_all([first])
    down = fail_after(site, 0, Response(status=502))
    cluster.start_crawler()
    await cluster.feed(site.url("/1"))
    await awaited(cluster, "site")
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 1}, {})


async def test_a_site_whose_pages_all_fail_from_the_start_is_waited_for(cluster, site):
    down = fail_after(site, 0, Response(status=502))
    await cluster.feed(urls(site, 20))
    await awaited(cluster, "site")
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 20}, {})


@pytest.mark.parametrize("reply", [Response(status=502), Response(status=503), Raw(b"")])
@pytest.mark.parametrize("good_first", [True, False])
async def test_broken_pages_get_their_attempts_and_no_more(make_cluster, site, reply, good_first):
    cluster = await make_cluster(idle_connections=0)
    broken = [f"/broken?{n}" for n in range(1 if reply == Response(status=503) else 5)]
    site.routes["/broken"] = reply
    seeds = urls(site, 3) + [site.url(path) for path in broken]
    end = await cluster.crawl(seeds if good_first else seeds[::-1])
    assert end["statuses"]["200"] == 3 and end["total_crawled"] + end["total_failed"] == len(seeds)
    assert [asked(site).count(path) for path in broken] == [3] * len(broken)


async def test_a_check_that_comes_after_a_short_outage_does_not_blame_the_page(
    make_cluster, site, monkeypatch
):
    monkeypatch.setattr(judge, "LATE_CHECK_SECONDS", 0.1)
    cluster = await make_cluster(retries=0, rate="1/0.3")
    replies = iter([Response(status=502), Response(status=504)])
    site.routes |= {"/1": lambda request: next(replies, "page"), "/2": Response(status=502)}
    assert outcome(await cluster.crawl(urls(site, 3))) == ({"200": 2, "502": 1}, {})
    assert asked(site).count("/2") == 2


async def test_a_failure_just_after_an_outage_elsewhere_gets_one_more_try(make_cluster, site):
    cluster = await make_cluster(retries=0)
    replies = iter([Response(status=502)])
    site.routes["/1"] = lambda request: next(replies, "page")
    site.handler = lambda r: Response(status=502 if r.host == "b.test" and site.log[2:] else 200)
    await cluster.feed(urls(site, 9, "b.test")[2:], crawlid="other")
    await awaited(cluster, "site", crawlid="other")
    assert outcome(await cluster.crawl(urls(site, 2))) == ({"200": 2}, {})


async def test_a_host_that_never_answered_fails_while_another_is_waited_for(cluster, site):
    await cluster.crawl(site.url(), crawlid="earlier")
    with site.stopped():
        dead = f"http://dead.test:{free_port()}/"
        await cluster.feed([*urls(site, 5), dead])
        await cluster.until(lambda: cluster.failures)
        assert (await awaited(cluster, "site"))["name"] == site.url("")
        assert (await cluster.ask(crawlid="earlier"))["waiting_for"] == []
    await cluster.finished()
    assert failure_kinds(cluster) == {dead: "connect"}


async def test_attempts_that_were_made_during_an_outage_are_given_back(cluster, site):
    replies = iter([502, 502, 500, 500, 200])
    down = []

    def flaky(request):
        if len(asked(site)) == 2:
            down.append(True)
        return Response(status=502 if down else next(replies))

    site.routes["/flaky"] = flaky
    site.handler = lambda request: Response(status=502 if down else 200)
    await cluster.crawl(site.url(), crawlid="earlier")
    await cluster.feed(site.url("/flaky"))
    await awaited(cluster, "site")
    replies = iter([500, 500, 200])
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 1}, {})


@pytest.mark.parametrize("setting", ["outage_seconds", "give_up_seconds"])
async def test_after_the_wait_the_queue_ends_in_failures_and_no_error_page(
    make_cluster, site, setting
):
    cluster = await make_cluster(domain_concurrency=1, **{setting: 0.7})
    fail_after(site, 5, Response(status=502))
    assert outcome(await cluster.crawl(urls(site, 60))) == ({"200": 5}, {"unavailable": 55})
    assert "OUTAGE_SECONDS (0.7)" in cluster.failures[0]["error"]["message"]


async def test_a_site_that_flaps_cannot_hold_the_wait_open(make_cluster, site):
    cluster = await make_cluster(outage_seconds=2, domain_concurrency=1)
    served = []

    def one_page_now_and_then(request):
        if served and time.time() - served[-1] < 0.4:
            return Response(status=502)
        served.append(time.time())
        return "page"

    site.handler = one_page_now_and_then
    end = await cluster.crawl(urls(site, 500))
    assert list(end["statuses"]) == ["200"] and 2 < end["total_crawled"] < 20
    assert end["total_crawled"] + end["total_failed"] == 500


async def test_pages_between_outages_earn_the_wait_back(make_cluster, site):
    cluster = await make_cluster(outage_seconds=1.3, domain_concurrency=1)
    ends = {}

    def down_after_each_150_pages(request):
        stretch = len(cluster.pages) // 150
        is_down = stretch and time.time() < ends.setdefault(stretch, time.time() + 0.3)
        return Response(status=502 if is_down else 200)

    site.handler = down_after_each_150_pages
    assert outcome(await cluster.crawl(urls(site, 620))) == ({"200": 620}, {})


async def test_a_long_retry_after_is_an_outage_with_no_further_request(cluster, site):
    fail_after(site, 1, Response(status=503, headers={"Retry-After": "3000"}))
    await cluster.crawl(site.url(), crawlid="earlier")
    await cluster.feed(site.url("/1"))
    wait = await awaited(cluster, "site")
    assert wait["until"] - wait["since"] == 3000 and asked(site) == ["/", "/1"]


async def test_one_page_with_a_long_retry_after_does_not_have_its_site_given_up(
    make_cluster, site, monkeypatch
):
    monkeypatch.setattr("crawlfleet.crawler.outages.judge.DECLARED_OUTAGE", 200)
    cluster = await make_cluster(outage_seconds=0.3, domain_concurrency=1, retries=0)
    site.routes["/2"] = Response(status=503, headers={"Retry-After": "0.2"})
    assert outcome(await cluster.crawl(urls(site, 6))) == ({"200": 5, "503": 1}, {})


async def test_a_page_that_crashes_its_site_fails_alone(make_cluster, site):
    cluster = await make_cluster(outage_seconds=20, domain_concurrency=1, retries=0)
    crashes = [0.0]

    def crash_on_one_page(request):
        if request.path == "/2":
            crashes.append(time.time())
        return Response(status=502 if time.time() < crashes[-1] + 0.3 else 200)

    site.handler = crash_on_one_page
    assert outcome(await cluster.crawl(urls(site, 6))) == ({"200": 5}, {"unavailable": 1})
    assert failure_kinds(cluster) == {site.url("/2"): "unavailable"}
    assert "went down each of the 3 times" in cluster.failures[0]["error"]["message"]


async def test_a_body_that_breaks_off_is_asked_for_once_more(make_cluster, site):
    cluster = await make_cluster(domain_concurrency=1)
    cut = Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsome")
    replies = iter([cut, "whole"])
    site.routes |= {"/once": lambda request: next(replies), "/always": cut, "/too": cut}
    for path in ("/once", "/always", "/too"):
        await cluster.crawl(site.url(path), crawlid=path[1:])
    pages = [(page["body"], page["truncated"]) for page in cluster.pages]
    assert pages == [("whole", False), ("some", True), ("some", True)]
    assert asked(site) == ["/once", "/once", "/always", "/always", "/too"]


@pytest.mark.parametrize("own_reply", [Response(status=401), Response(headers={"Age": "1"})])
async def test_a_gateway_that_guards_or_caches_pages_does_not_hide_an_outage(
    make_cluster, site, own_reply
):
    cluster = await make_cluster(retries=0, domain_concurrency=1)
    down, served = [True], []

    def gateway(request):
        is_stranger = "authorization" not in request.headers
        if is_stranger if own_reply.status == 401 else request.path in served:
            return own_reply
        if down and len(served) >= 2:
            return Response(status=502)
        served.append(request.path)
        return "page"

    site.handler = gateway
    await cluster.feed(urls(site, 5), headers={"Authorization": "Basic eDp5"})
    await awaited(cluster, "site")
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 5}, {})


async def test_a_post_is_not_sent_again_and_again_to_a_site_that_is_down(cluster, site):
    await cluster.crawl(site.url(), crawlid="earlier")
    down = fail_after(site, 0, Response(status=504))
    await cluster.feed(site.url("/order"), method="POST", body="a=1", cookie="secret=1")
    await awaited(cluster, "site")
    await cluster.until(lambda: asked(site).count("/") >= 3)
    down.clear()
    assert outcome(await cluster.finished()) == ({"200": 1}, {})
    assert asked(site).count("/order") == 4
    checks = [request for request in site.log if request.path == "/"]
    assert all(r.method == "GET" and "cookie" not in r.headers for r in checks)


async def test_a_check_obeys_robots_txt(cluster, site):
    await cluster.crawl(site.url("/closed"), crawlid="earlier", obey_robots=False)
    site.routes["/broken"] = Response(status=502)
    await cluster.crawl(site.url("/broken"))
    assert asked(site) == ["/closed"] + ["/broken"] * 3


async def test_a_login_waits_for_a_site_that_is_down(cluster, site):
    await cluster.crawl(site.url(), crawlid="earlier")
    members = LoginSite()
    site.handler = lambda request: Response(status=502)
    await cluster.feed(site.url(PRIVATE[0]), login=members.login(site))
    await awaited(cluster, "site")
    site.handler = members
    assert outcome(await cluster.finished()) == ({"200": 1}, {})
    assert "secret of" in cluster.pages[-1]["body"]
