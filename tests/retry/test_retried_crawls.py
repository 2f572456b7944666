"""What the action `retry` fetches again, and what the crawl says of itself afterwards."""

from collections import Counter

from tests.support.login_site import PRIVATE, LoginSite
from tests.support.replies import (
    WHOLE_SITE,
    asked,
    cookies_of,
    links,
    redirect,
    urlset,
    warnings_of,
)
from tests.support.web_server import Raw, Response, WebServer

BROKEN = Response("broken", 500)
HANG_UP = Raw(b"")


async def retry(cluster, site=None) -> tuple[dict, dict]:
    """The reply and the next `finished`. The site's log and the results then hold only theirs."""
    cluster.pages.clear()
    cluster.events.clear()
    if site:
        site.log.clear()
    reply = await cluster.ask("retry")
    finished = await cluster.finished()
    assert cluster.events.index(reply) < cluster.events.index(finished)
    return reply, finished


async def test_failures_and_5xx_pages_come_again_with_what_is_behind_them_and_nothing_else(
    partitions, cluster, site
):
    home = Response(links("/ok", "/404", "/500", "/cut"), headers={"Set-Cookie": "seen=1"})
    site.routes = {"/": home, "/ok": "fine", "/500": BROKEN, "/cut": HANG_UP}
    options = {"maxdepth": 2, "attrs": {"shop": 7}, "headers": {"X-Key": "k"}, "priority": 50}
    before = await cluster.crawl(site.url(), **options)
    assert (before["total_failed"], before["statuses"]) == (1, {"200": 2, "404": 1, "500": 1})
    assert len(before["warnings"]) == 2
    assert all("crawlfleet retry" in warning["message"] for warning in before["warnings"])
    ids = {record["url"]: record["result_id"] for record in cluster.pages + cluster.failures}

    site.routes |= {"/500": links("/", "/ok", "/new"), "/cut": "whole", "/new": links("/too-deep")}
    reply, after = await retry(cluster, site)

    assert (reply["total_retried"], reply["total_not_kept"]) == (2, 0)
    assert sorted(asked(site)) == cluster.paths == ["/500", "/cut", "/new"]
    assert all(r.headers["x-key"] == "k" and cookies_of(r) == {"seen": "1"} for r in site.log)
    for page in cluster.pages:
        assert page["attrs"] == {"shop": 7} and page["result_id"] not in ids.values()
        assert page.get("retry_of") == ids.get(page["url"])
        assert page["depth"] == (2 if page["url"].endswith("/new") else 1)
    assert (after["total_crawled"], after["total_failed"], after["run"]) == (6, 0, 1)
    assert (after["statuses"], after["failures"]) == ({"200": 5, "404": 1}, {})
    assert list(warnings_of(after)) == ["maxdepth"]

    reply, last = await retry(cluster, site)
    assert (reply["total_retried"], asked(site), last["total_crawled"]) == (0, [], 6)


async def test_what_fails_again_has_all_its_attempts_is_counted_once_and_is_the_example(
    cluster, site
):
    site.routes = {"/1": BROKEN, "/2": BROKEN}
    await cluster.crawl(site.url("/1"))
    await cluster.crawl(site.url("/2"))
    site.routes["/1"] = "mended"
    ids = {page["result_id"] for page in cluster.pages}

    for expected in ({"/1": 1, "/2": 3}, {"/2": 3}):
        _, finished = await retry(cluster, site)
        assert Counter(asked(site)) == expected
        assert finished["statuses"] == {"200": 1, "500": 1}
        assert warnings_of(finished)["server_errors"]["example"] == site.url("/2")
        assert ids.isdisjoint(page["result_id"] for page in cluster.pages)
        ids |= {page["result_id"] for page in cluster.pages}


async def test_a_site_that_was_given_up_is_fetched_as_soon_as_it_is_back(cluster):
    with WebServer() as site:
        urls = [site.url(f"/{n}") for n in range(40)]
    assert (await cluster.crawl(urls))["total_failed"] == 40
    assert [key async for key in cluster.redis.scan_iter("*cf/origin/*")]

    with WebServer(lambda request: "back", port=site.port):
        _, finished = await retry(cluster)
    assert (finished["total_crawled"], finished["total_failed"]) == (40, 0)
    assert finished["warnings"] == []


async def test_a_retried_request_keeps_its_place_under_the_caps(partitions, cluster, site):
    paths = [f"/{n}" for n in range(10)]
    site.routes["/"], site.handler = links(*paths), lambda request: BROKEN
    site.routes["/robots.txt"] = ""
    await cluster.crawl(site.url(), max_pages=4, domain_max_pages=8, **WHOLE_SITE)
    broken = sorted(set(cluster.paths) - {"/"})

    site.handler = lambda request: links("/behind")
    _, finished = await retry(cluster, site)
    assert sorted(asked(site)) == broken
    assert (finished["total_crawled"], finished["statuses"]) == (4, {"200": 4})


async def test_pages_that_were_sent_to_an_error_page_are_asked_for_themselves(cluster, site):
    site.routes = {"/": links("/a", "/b", "/moved"), "/moved": redirect("/target")}
    site.routes |= dict.fromkeys(("/a", "/b"), redirect("/maintenance"))
    site.routes |= dict.fromkeys(("/maintenance", "/target"), BROKEN)
    await cluster.crawl(site.url(), **WHOLE_SITE)

    site.routes |= {"/a": "a", "/b": "b", "/target": "target", "/maintenance": None}
    _, finished = await retry(cluster, site)
    assert cluster.paths == ["/a", "/b", "/target"] and "/maintenance" not in asked(site)
    assert {tuple(page["redirect_urls"]) for page in cluster.pages} == {(), (site.url("/moved"),)}
    assert (finished["statuses"], finished["skipped"]) == ({"200": 4}, {})


async def test_sitemaps_that_failed_are_read_again(cluster, site):
    named = f"Sitemap: {site.url('/1.xml')}\nSitemap: {site.url('/2.xml')}"
    site.routes = {"/robots.txt": named, "/": "home", "/1.xml": BROKEN, "/2.xml": HANG_UP}
    before = await cluster.crawl(site.url(), sitemaps=True)
    assert "sitemap_lost" in warnings_of(before) and before["total_failed"] == 1

    site.routes |= {f"/{n}.xml": urlset(site.url(f"/{n}"), site.url()) for n in (1, 2)}
    _, after = await retry(cluster, site)
    assert cluster.paths == ["/1", "/2"]
    assert (after["total_failed"], after["skipped"], after["warnings"]) == (0, {}, [])


async def test_a_failed_login_is_tried_again_and_a_good_session_is_kept(cluster, site):
    site.handler = members = LoginSite()
    password, members.password = members.password, "the database is down"
    before = await cluster.crawl(site.url(), login=members.login(site), **WHOLE_SITE)
    assert before["failures"] == {"login": 1}

    members.password, site.routes[PRIVATE[0]] = password, BROKEN
    await retry(cluster)
    del site.routes[PRIVATE[0]]
    _, finished = await retry(cluster)
    assert f"secret of {PRIVATE[0]}" in cluster.pages[0]["body"]
    assert (len(members.submissions), finished["total_failed"]) == (2, 0)


async def test_an_incremental_pass_is_completed_and_not_begun_anew(cluster, site):
    site.routes = {"/": links("/a"), "/a": BROKEN}
    await cluster.crawl(site.url(), incremental=True, maxdepth=1)

    site.routes["/a"] = "a"
    _, finished = await retry(cluster, site)
    assert (asked(site), finished["run"], finished["changes"]) == (["/a"], 1, {"new": 2})


async def test_a_full_list_says_so_and_disallowed_urls_take_only_half_of_it(make_cluster, site):
    cluster = await make_cluster(max_kept_failures=4 * 16)
    most = 4 * 16 // len(cluster.store.partitions)
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /private"
    await cluster.crawl([site.url(f"/private/{n}") for n in range(most)])
    site.routes["/broken"] = Response(status=501)
    before = await cluster.crawl([site.url(f"/broken?{n}") for n in range(most // 2 + 1)])
    assert warnings_of(before)["failures_not_kept"]["count"] == most // 2 + 1

    site.routes["/broken"] = "mended"
    reply, after = await retry(cluster, site)
    assert (reply["total_retried"], reply["total_not_kept"]) == (most, most // 2 + 1)
    assert (after["statuses"], after["total_failed"]) == ({"200": most // 2, "501": 1}, most)
    assert warnings_of(after)["server_errors"]["example"] not in [p["url"] for p in cluster.pages]
