"""What `finished`, `info`, the records and the command say of what a crawl lacks."""

import re

import pytest

from crawlfleet import Page
from crawlfleet.frontier import too_deep
from tests.support.replies import WHOLE_SITE, links, redirect, warnings_of
from tests.support.sites import tree
from tests.support.web_server import Raw, Response


@pytest.fixture
def deep_site(site):
    """Five of the front page's links are dead, and its two live ones lead on to three more."""
    site.routes = {
        "/": links("/a", "/b", *(f"/dead{n}" for n in range(5))),
        "/a": links("/", "/b", "/c", "/d", site.url("/", "b.test")),
        "/b": links("/d", "/e"),
    }
    site.routes |= dict.fromkeys(("/c", "/d", "/e"), "text")
    return site


async def test_finished_and_info_sort_the_pages_and_name_every_loss(make_cluster, site):
    cluster = await make_cluster(crawlers=2, max_body_bytes=1000, retries=0)
    site.routes = {
        "/": links("/404", "/502", "/403", "/large", "/closed", "/broken", "/away", "/1"),
        "/502": Response(status=502),
        "/403": Response(status=403),
        "/large": "x" * 2000,
        "/robots.txt": "User-agent: *\nDisallow: /closed",
        "/broken": Raw(b"this is not HTTP"),
        "/away": redirect("/excluded"),
        "/1": links("/2"),
    }
    end = await cluster.crawl(site.url(), maxdepth=1, deny_regex=["excluded"])
    assert end["statuses"] == {"200": 3, "403": 1, "404": 1, "502": 1}
    assert end["failures"] == {"out_of_scope": 1, "protocol": 1, "robots": 1}
    expected = {
        "maxdepth": ("/2", "--depth"),
        "out_of_scope": ("/away", "--exclude"),
        "protocol": ("/broken", "failure records"),
        "refused": ("/403", "--cookies"),
        "robots": ("/closed", "--ignore-robots"),
        "server_errors": ("/502", "RETRIES"),
        "truncated": ("/large", "MAX_BODY_BYTES"),
    }
    assert list(warnings_of(end)) == list(expected)
    for warning in end["warnings"]:
        path, remedy = expected[warning["kind"]]
        assert (warning["count"], warning["example"]) == (1, site.url(path))
        assert remedy in warning["message"]
    info = await cluster.ask("info")
    assert all(info[field] == end[field] for field in ("statuses", "failures", "warnings"))


async def test_only_links_that_the_crawl_never_reached_count_as_too_deep(pair, deep_site):
    end = await pair.crawl(deep_site.url(), maxdepth=1, same_site=True)
    assert [(w["kind"], w["count"]) for w in end["warnings"]] == [("maxdepth", 3)]
    assert all(page["links"] == [] for page in pair.pages if page["depth"])
    end = await pair.crawl([deep_site.url(path) for path in ("/c", "/d", "/e")])
    assert end["warnings"] == []
    end = await pair.crawl(deep_site.url(), crawlid="deeper", maxdepth=2, same_site=True)
    assert end["warnings"] == []


async def test_the_links_beyond_the_depth_limit_are_counted_up_to_a_bound(
    cluster, site, monkeypatch
):
    monkeypatch.setattr(too_deep, "MOST_LINKS", 10)
    site.handler = tree(1000, fanout=30)
    [warning] = (await cluster.crawl(site.url("/p/0"), maxdepth=1))["warnings"]
    assert warning["count"] == 10 and warning["message"].startswith("at least 10 links")


@pytest.mark.parametrize("cap", ["max_pages", "domain_max_pages"])
async def test_a_cap_that_is_reached_is_a_warning(cluster, site, cap):
    site.handler = tree(6)
    [warning] = (await cluster.crawl(site.url("/p/0"), **WHOLE_SITE | {cap: 4}))["warnings"]
    assert (warning["kind"], warning["count"]) == (cap, 2)
    assert warning["example"] not in [page["url"] for page in cluster.pages]
    end = await cluster.crawl(site.url("/p/0"), crawlid="enough", **WHOLE_SITE | {cap: 6})
    assert end["warnings"] == []


async def test_each_result_says_where_its_link_was_found_and_in_which_run(pair, site):
    far = site.url("/far", "b.test")
    site.routes = {"/": links("/list?x=1"), "/list": links(far, "/moved", "/broken")}
    site.routes |= {"/moved": redirect("/landed"), "/broken": Raw(b"this is not HTTP")}
    await pair.crawl(site.url().replace("//", "//me:secret@"), maxdepth=-1)
    results = {r["url"].rpartition("/")[2]: r for r in [*pair.pages, *pair.failures]}
    assert {name: result["found_on"] for name, result in results.items()} == {
        "": None,
        "list?x=1": site.url(),
        **dict.fromkeys(("far", "landed", "broken"), site.url("/list?x=1")),
    }
    assert {result["run"] for result in results.values()} == {1}
    assert [r.headers["referer"] for r in site.log if r.path == "/far"] == [site.url()]


async def test_a_deleted_page_is_gone_once_and_never_unchanged(pair, site):
    def versioned(body):
        def reply(request):
            status = 304 if request.headers.get("if-none-match") else 200
            return Response(body, status, {"ETag": '"1"'})

        return reply

    site.routes = {"/": versioned(links("/list")), "/list": versioned(links("/page", "/never"))}
    passes = []
    for exists in (True, False, False, False, True):
        site.routes["/page"] = versioned("text") if exists else None
        pair.pages.clear()
        end = await pair.crawl(site.url(), incremental=True, **WHOLE_SITE)
        pages = {page["url"].rpartition("/")[2]: page for page in pair.pages}
        passes.append((pages["page"]["run"], pages["page"]["change"], pages["never"]["change"]))
        assert pages["page"]["found_on"] == site.url("/list")
        assert pages["page"].keys() <= Page.__annotations__.keys()
    assert passes == [(n, c, None) for n, c in enumerate(["new", "gone", None, None, "new"], 1)]
    assert end["changes"] == {"new": 1, "unchanged": 2}


def test_a_pass_with_no_change_counts_its_pages(crawl, site):
    site.handler = tree(6)
    arguments = (site.url("/p/0"), "--incremental", "--state", "state")
    assert "new: 6" in crawl(*arguments).stderr
    second = crawl(*arguments)
    assert second.stderr.startswith("Done: 6 pages in ") and "unchanged: 6" in second.stderr
    assert "earlier" not in second.stderr
    assert {record["run"] for record in second.records} == {2}


def test_the_summary_gives_the_404s_apart_and_tells_of_the_depth_limit(crawl, deep_site):
    done = crawl(deep_site.url(), "--depth", "1", "--strict")
    assert "Pages by status: 200: 3, 404: 5\n" in done.stderr
    assert re.search(
        r"3 links left at the depth limit; raise --depth.*\n +such as http", done.stderr
    )
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (Response(status=502), None),
        (Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsome"), None),
        (links("/closed"), ["--ignore-robots"]),
        (links("/a/a/a/a/a/a/"), ["--no-trap-defence"]),
    ],
)
def test_strict_makes_an_incomplete_crawl_exit_3(crawl, site, reply, remedy):
    site.routes = {"/": links("/1"), "/1": reply, "/robots.txt": "User-agent: *\nDisallow: /closed"}
    done = crawl(site.url(), "--strict")
    assert (done.returncode, "Warning (" in done.stderr) == (3, True)
    assert crawl(site.url(), *(["--strict", *remedy] if remedy else [])).returncode == 0


async def test_a_seeds_own_attrs_reach_every_result_that_is_found_from_it(pair, site):
    site.routes = {
        "/1": redirect("/2"),
        "/2": links("/broken"),
        "/broken": Raw(b"this is not HTTP"),
    }
    seeds = [{"url": site.url("/1"), "attrs": {"sku": "1"}}, site.url("/other")]
    await pair.crawl(seeds, attrs={"shop": "s", "sku": "0"}, maxdepth=1)
    results = {r["url"].rpartition("/")[2]: r["attrs"] for r in [*pair.pages, *pair.failures]}
    own = {"shop": "s", "sku": "1"}
    assert results == {"2": own, "broken": own, "other": {"shop": "s", "sku": "0"}}
