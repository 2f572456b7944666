"""Redirects, cookies and credentials, through the whole crawler."""

from tests.support.replies import asked, failure_kinds, links, redirect

SECRETS = {"cookie": "id=1", "headers": {"authorization": "Bearer t", "X-Key": "k"}}


def gate(*cookies):
    """Redirects to itself until it gets a cookie, which it then shows."""
    return lambda r: r.headers.get("cookie", "").encode("latin-1") or redirect(r.path, 302, cookies)


async def test_a_chain_gives_one_page_that_names_every_hop(make_cluster, site):
    cluster = await make_cluster(crawlers=2)
    statuses = [301, 302, 303, 307, 308]
    site.routes |= {f"/{n}": redirect(f"{n + 1}#x", status) for n, status in enumerate(statuses)}
    site.routes["/5"] = redirect(b"/th\xc3\xa9")
    site.routes["/th%C3%A9"] = redirect(b"/th\xe9 x")
    await cluster.crawl(site.url("/0"), max_pages=1, domain_max_pages=1)
    [page] = cluster.pages
    assert (page["url"], page["requested_url"]) == (site.url("/th%E9%20x"), site.url("/0"))
    assert page["redirect_urls"] == [site.url(path) for path in site.routes]
    assert (page["depth"], cluster.failures) == (0, [])


async def test_a_redirect_to_nothing_fetchable_is_itself_the_page(cluster, site):
    targets = ["", "mailto:a@a.test", "file:///none", "http://[oops", "/" + "x" * 9000]
    site.routes |= {f"/{n}": redirect(target) for n, target in enumerate(targets)}
    await cluster.crawl([site.url(path) for path in site.routes])
    assert [page["status_code"] for page in cluster.pages] == [302] * len(targets)


async def test_a_gate_gives_one_page_and_a_loop_one_failure(cluster, site):
    visits = iter([redirect("/second-visit"), "in"])
    site.routes |= {
        "/gate": gate("ok=1"),
        "/second-visit": lambda _: next(visits),
        "/self": redirect("/self"),
        "/ping": redirect("/pong", cookies=["a=1"]),
        "/pong": redirect("/ping"),
        "/endless": lambda request: redirect(f"/endless?{len(site.log)}"),
    }
    loops = ["/endless", "/ping", "/self"]
    site.routes["/"] = links("/gate", "/second-visit", *loops)
    await cluster.crawl(site.url(), maxdepth=1)
    assert cluster.paths == ["/", "/gate", "/second-visit"]
    assert sorted(f["requested_url"] for f in cluster.failures) == list(map(site.url, loops))
    assert set(failure_kinds(cluster).values()) == {"redirect_loop"}


async def test_a_chain_may_come_back_to_its_seed_whatever_the_scope_and_cap(cluster, site):
    away = redirect(site.url("/login", "b.test"), cookies=["ok=1"])
    site.routes["/private"] = lambda request: request.headers.get("cookie") or away
    site.routes["/login"] = redirect(site.url("/private"))
    await cluster.crawl(site.url("/private"), deny_regex=["private"], domain_max_pages=1)
    assert [page["body"] for page in cluster.pages] == ["ok=1"]


async def test_cookies_last_through_a_chain_and_never_cross_crawls(cluster, site):
    site.routes["/gate"] = gate("name=voilà", "huge=" + "x" * 40_000)
    for crawlid in "one", "two":
        await cluster.crawl(site.url("/gate"), crawlid=crawlid)
    assert [page["body"] for page in cluster.pages] == ["name=voilà"] * 2
    assert ["cookie" in r.headers for r in site.log if r.path == "/gate"] == [False, True] * 2


async def test_a_cookie_goes_only_where_it_applies(cluster, site):
    cookies = ["id=2", "wide=1; Domain=a.test", "tld=1; Domain=test", "s=1; Secure"]
    cookies += ["deep=1; Path=/deep", "old=1; Max-Age=0"]
    site.routes["/1"] = redirect(site.url("/2", "b.test"), cookies=cookies)
    site.routes["/2"] = redirect(site.url("/3", "c.a.test"), cookies=["other=1"])
    site.routes["/3"] = redirect(site.url("/4", "www.a.test"))
    await cluster.crawl(site.url("/1?" + "q" * 8000, "www.a.test"), cookie="id=1; mine=1")
    sent = {r.path[:2]: set(r.headers.get("cookie", "").split("; ")) for r in site.log}
    assert sent["/2"] == {""}
    assert sent["/3"] == {"id=1", "mine=1", "wide=1"}
    assert sent["/4"] == {"id=2", "mine=1", "wide=1"}


async def test_credentials_never_leave_the_seeds_site(cluster, site):
    other = site.url("", "b.test")
    site.routes |= {
        "/": links("/out", other + "/link", site.url("/sub", "www.a.test")),
        "/out": redirect(other + "/hop"),
        "/link": links("/deeper", site.url("/back")),
        "/robots.txt": f"Sitemap: {other}/map",
        "/map": other + "/listed",
    }
    seed = site.url().replace("//", "//me:secret@")
    await cluster.crawl(seed, maxdepth=2, sitemaps=True, **SECRETS)
    assert sorted(asked(site, "b.test")) == ["/deeper", "/hop", "/link", "/listed", "/map"]
    assert {"/sub", "/back"} < set(asked(site))
    for request in site.log:
        at_home = request.host != "b.test" and request.path != "/robots.txt"
        assert {name in request.headers for name in ("cookie", "authorization", "x-key")} == {
            at_home
        }
        assert "secret" not in request.headers.get("referer", "")


async def test_the_referer_is_whole_only_within_an_origin_and_when_short(cluster, site):
    site.routes["/p"] = links("/near", site.url("/far", "b.test"))
    site.routes["/long"] = links("/after")
    await cluster.crawl([site.url("/p?x"), site.url("/long?" + "x" * 5000)], maxdepth=1)
    referers = {r.path: r.headers["referer"] for r in site.log if "referer" in r.headers}
    assert referers == {"/near": site.url("/p?x"), "/far": site.url(), "/after": site.url()}


async def test_only_307_and_308_keep_a_post_and_only_on_its_site(cluster, site):
    site.routes |= {f"/{s}": redirect(f"/to/{s}", s) for s in (301, 302, 303, 307, 308)}
    site.routes["/away"] = redirect(site.url("/to/away", "b.test"), 307)
    seeds = [site.url(path) for path in site.routes]
    site.routes["/to/307"] = links("/to/link")
    form = {"method": "POST", "body": "a=1", "headers": {"Content-Type": "text/plain"}}
    await cluster.crawl(seeds, maxdepth=1, **form)
    sent = {
        r.path[4:]: (r.method, r.body, "content-type" in r.headers)
        for r in site.log
        if r.path.startswith("/to/")
    }
    gets = dict.fromkeys(["301", "302", "303", "away", "link"], ("GET", b"", False))
    assert sent == gets | dict.fromkeys(["307", "308"], ("POST", b"a=1", True))


async def test_every_hop_keeps_the_scope_and_robots_txt(cluster, site):
    refused = {
        site.url("/x", "b.test"): "out_of_scope",
        site.url("/private"): "out_of_scope",
        site.url("/file.zip"): "out_of_scope",
        site.url("/closed"): "robots",
    }
    site.routes |= {f"/{n}": redirect(url) for n, url in enumerate(refused)}
    site.routes |= {"/": links(*site.routes), "/robots.txt": "User-agent: *\nDisallow: /closed"}
    await cluster.crawl(site.url(), maxdepth=1, allowed_domains=["a.test"], deny_regex=["/private"])
    assert failure_kinds(cluster) == refused
    assert sorted(asked(site)) == ["/", "/0", "/1", "/2", "/3"]
    assert {request.host for request in site.log} == {"a.test"}


async def test_every_hop_keeps_the_rate_and_the_domains_cap(make_cluster, site):
    cluster = await make_cluster(crawlers=2, rate="1/0.2")
    site.routes |= {f"/{n}": redirect(site.url(f"/{n + 1}", "b.test")) for n in range(4)}
    site.routes["/more"] = redirect(site.url("/over", "b.test"))
    await cluster.crawl(site.url("/0"), domain_max_pages=1, obey_robots=False)
    times = [request.time for request in site.log if request.host == "b.test"]
    assert len(times) == 4
    assert times[-1] - times[0] > 0.5
    end = await cluster.crawl(site.url("/more", "c.test"), domain_max_pages=1, obey_robots=False)
    assert end["skipped"] == {"domain_max_pages": 1}


async def test_a_target_that_is_already_seen_is_a_counted_skip(cluster, site):
    site.routes |= {"/": links("/old", "/new"), "/old": redirect("/new")}
    end = await cluster.crawl(site.url(), maxdepth=1)
    assert (cluster.paths, end["skipped"]) == (["/", "/new"], {"redirect_to_seen": 1})


async def test_same_site_moves_with_a_seed_but_not_with_a_link(cluster, site):
    site.routes |= {
        "/": redirect(site.url("/home", "b.test")),
        "/home": links(site.url("/old"), site.url("/sub", "www.b.test"), "/leave"),
        "/leave": redirect(site.url("/far", "c.test")),
    }
    await cluster.crawl(site.url(), maxdepth=-1, same_site=True)
    assert cluster.paths == ["/home", "/sub"]
    assert failure_kinds(cluster) == {site.url("/far", "c.test"): "out_of_scope"}


async def test_a_hint_serves_its_own_host_and_no_other(cluster, site, dns):
    dns.records["a.test"] = []
    site.routes |= {"/": redirect("/2"), "/2": redirect(site.url("/3", "b.test"))}
    await cluster.crawl(site.url(), ip="127.0.0.1")
    assert cluster.paths == ["/3"]
    assert {name for name, _ in dns.queries} == {"b.test"}
