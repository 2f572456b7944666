from collections import Counter

from tests.support.asset_site import ASSETS, serve_page_with_assets
from tests.support.web_server import Response


def hits(site):
    return Counter(request.path for request in site.log if request.path != "/robots.txt")


def assets(cluster):
    return {"/" + p["url"].split("/", 3)[3]: p["asset"] for p in cluster.pages if "asset" in p}


async def test_one_page_brings_all_that_it_needs_from_any_host_and_only_once(cluster, site):
    serve_page_with_assets(site, site.url("", "cdn.test"))
    request = {"assets": True, "max_pages": 1, "maxdepth": -1, "allowed_domains": ["a.test"]}
    finished = await cluster.crawl(site.url(), **request)

    assert hits(site) == dict.fromkeys(["/", "/moved.png", *ASSETS], 1)
    roles = {"text/css": "style", "font/woff2": "font", "text/javascript": "script"}
    assert assets(cluster) == {path: roles.get(kind, "image") for path, (kind, _) in ASSETS.items()}
    [photo] = [page for page in cluster.pages if page["url"].endswith("/photo.png")]
    assert (photo["redirect_statuses"], photo["found_on"]) == ([308], site.url())
    assert [warning["kind"] for warning in finished["warnings"]] == ["max_pages"]


async def test_no_asset_and_no_redirect_gets_a_record_unasked(cluster, site):
    serve_page_with_assets(site, site.url(""))
    await cluster.crawl(site.url(), maxdepth=-1)
    assert cluster.paths == ["/", "/docs/", "/new"]
    assert not hits(site).keys() & ASSETS


async def test_a_redirect_to_a_page_that_the_crawl_has_gets_a_record(make_cluster, site):
    cluster = await make_cluster(redirect_records=True)
    serve_page_with_assets(site, site.url(""))
    await cluster.crawl(site.url(), maxdepth=-1)
    assert {
        (page["url"], page["status_code"], page["redirects_to"])
        for page in cluster.pages
        if "redirects_to" in page
    } == {
        (site.url("/docs"), 301, site.url("/docs/")),
        (site.url("/alias"), 302, site.url("/docs/")),
    }


async def test_assets_keep_the_crawls_rules_and_lead_to_no_page(cluster, site):
    sources = [
        "/private.png",
        "/ad.png",
        "/to-ad.png",
        "/logout",
        "/html",
        site.url("/x", "b.test"),
    ]
    site.routes |= {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": "".join(f'<img src="{source}">' for source in sources),
        "/to-ad.png": Response(status=302, headers={"Location": "/ad.png"}),
        "/html": '<meta http-equiv=refresh content="0;/no"><a href=/no></a><img src=/no>',
    }
    request = {"deny_regex": ["/ad"], "headers": {"Authorization": "secret"}, "maxdepth": -1}
    finished = await cluster.crawl(site.url(), assets=True, **request)

    assert hits(site) == dict.fromkeys(["/", "/to-ad.png", "/html", "/x"], 1)
    assert {r.host for r in site.log if "authorization" in r.headers} == {"a.test"}
    assert finished["failures"] == {"robots": 1, "out_of_scope": 1}
    assert finished["skipped"] == {"unsafe_link": 1}


async def test_an_endless_chain_of_imports_ends_with_a_warning(cluster, site):
    site.handler = lambda r: Response('@import "x/s.css";', headers={"Content-Type": "text/css"})
    site.routes["/"] = "<link rel=stylesheet href=s.css>"
    finished = await cluster.crawl(site.url(), assets=True)
    assert len(assets(cluster)) == 6
    assert [warning["kind"] for warning in finished["warnings"]] == ["asset_too_deep"]


async def test_a_later_pass_finds_an_asset_that_changed_under_an_unchanged_page(cluster, site):
    serve_page_with_assets(site, site.url(""))
    await cluster.crawl(site.url(), assets=True, incremental=True)
    site.routes["/css/deep.png"] = Response(b"new", headers={"Content-Type": "image/png"})
    cluster.pages.clear()
    await cluster.crawl(site.url(), assets=True, incremental=True)
    found = {page["url"]: (page["change"], page["status_code"]) for page in cluster.pages}
    assert found[site.url("/css/deep.png")] == ("changed", 200)
    assert found[site.url("/icon.png")] == ("unchanged", 304)
