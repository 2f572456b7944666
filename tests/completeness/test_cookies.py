"""Cookies are kept per crawl and site, over all crawlers, through every kind of redirect."""

from urllib.parse import quote, unquote

import pytest

from crawlfleet.frontier import cookies as jars
from tests.support.replies import (
    WHOLE_SITE,
    asked,
    cookies_of,
    failure_kinds,
    links,
    redirect,
    statuses,
)
from tests.support.web_server import Response

PAGES = [f"/p{n}" for n in range(20)]
ALL_OPEN = dict.fromkeys(["/", *PAGES], 200)


def send_on(kind, url, cookies=()):
    if isinstance(kind, int):
        return redirect(url, kind, cookies)
    headers = [("Set-Cookie", cookie) for cookie in cookies]
    if kind == "header":
        return Response("Wait", headers=[*headers, ("Refresh", f"0; url={url}")])
    if kind == "meta":
        return Response(f'<meta http-equiv="Refresh" content="1;URL={url}">Wait', headers=headers)
    return Response(f'<script>location.replace("{url}")</script>', headers=headers)


every_redirect = pytest.mark.parametrize("kind", [301, 302, 307, "header", "meta", "script"])


def content(request):
    return links(*PAGES) if request.path == "/" else f"text of {request.path}"


def back_of(request):
    return unquote(request.path.partition("=")[2])


def front_page_sets_cookie(site):
    site.routes["/"] = Response(links(*PAGES), headers={"Set-Cookie": "ok=1"})
    site.handler = lambda request: Response("text", 200 if cookies_of(request) else 403)


async def test_the_front_pages_cookie_opens_the_site_for_both_crawlers(pair, site):
    front_page_sets_cookie(site)
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN
    assert {r.headers["user-agent"] for r in site.log if r.path in PAGES} == {"one", "two"}


async def test_keep_cookies_false_sends_none_back(pair, site):
    front_page_sets_cookie(site)
    end = await pair.crawl(site.url(), keep_cookies=False, **WHOLE_SITE)
    assert end["statuses"] == {"200": 1, "403": 20}


@every_redirect
@pytest.mark.parametrize("front_is_open", [False, True])
async def test_a_shared_gate_lets_every_page_through(pair, site, kind, front_is_open):
    def handler(request):
        if request.path.startswith("/gate"):
            return send_on(kind, back_of(request), ["ok=1"])
        if cookies_of(request) or (front_is_open and request.path == "/"):
            return content(request)
        return send_on(kind, "/gate?back=" + quote(request.path, safe=""))

    site.handler, site.routes["/robots.txt"] = handler, ""
    end = await pair.crawl(site.url(), **WHOLE_SITE)
    assert (statuses(pair), end["warnings"]) == (ALL_OPEN, [])
    assert all("text of" in page["body"] for page in pair.pages[1:])


@pytest.mark.parametrize("status", [301, 302])
async def test_a_gate_with_one_url_is_no_reason_to_skip_a_page_once_it_is_seen(pair, site, status):
    """Each page wants its own cookie, so each goes to the gate, which the front page links to."""

    def handler(request):
        cookies = cookies_of(request)
        if request.path == "/gate":
            back = cookies.get("back", "/")
            return redirect(back, status, [f"ok={back}; Path={back}"] * (back != "/"))
        if request.path == "/" or cookies.get("ok") == request.path:
            return links("/gate", *PAGES[:1]) if request.path == "/" else links(*later(request))
        return redirect("/gate", status, [f"back={request.path}"])

    def later(request):
        return PAGES[PAGES.index(request.path) + 1 :][:1]

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN


async def test_a_gate_that_leads_to_the_front_page_costs_no_page(pair, site):
    def handler(request):
        if request.path == "/gate":
            return redirect("/", cookies=["ok=1"])
        return content(request) if cookies_of(request) or request.path == "/" else redirect("/gate")

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN


@every_redirect
async def test_a_sign_on_host_is_passed_through_and_gets_only_its_own_cookie(pair, site, kind):
    def handler(request):
        if request.host == "sso.test":
            if not request.path.startswith("/auth"):
                return links("/other")
            return send_on(kind, site.url(f"/return?to={back_of(request)}"), ["sso=1"])
        if request.path.startswith("/return"):
            path = back_of(request)
            return send_on(kind, path, [f"for{path[1:]}=1"])
        if f"for{request.path[1:]}" in cookies_of(request):
            return content(request)
        return send_on(kind, site.url(f"/auth?to={request.path}", "sso.test"))

    site.handler, site.routes["/robots.txt"] = handler, ""
    end = await pair.crawl(site.url(), **WHOLE_SITE)
    assert (statuses(pair), end["warnings"]) == (ALL_OPEN, [])
    assert {page["url"].split(":")[1] for page in pair.pages} == {"//a.test"}
    assert all(path.startswith("/auth") for path in asked(site, "sso.test"))
    for request in site.log:
        assert all((name == "sso") == (request.host == "sso.test") for name in cookies_of(request))
    assert any("sso" in cookies_of(request) for request in site.log)


@every_redirect
async def test_any_redirect_moves_a_seeds_site_and_none_moves_a_links(cluster, site, kind):
    site.routes = {
        "/": send_on(kind, site.url("/home", "b.test")),
        "/home": links("/inside", "/leaves"),
        "/inside": "text",
        "/leaves": send_on(kind, site.url("/far", "c.test")),
        "/far": links("/further"),
    }
    await cluster.crawl(site.url(), maxdepth=1, same_site=True)
    assert set(cluster.paths) - {"/"} == {"/home", "/inside"}
    assert failure_kinds(cluster) == {site.url("/far", "c.test"): "out_of_scope"}
    assert asked(site, "c.test") == ["/far"]


async def test_a_page_that_reloads_itself_is_a_page(cluster, site):
    site.routes["/"] = '<meta http-equiv="refresh" content="5">All is well' + links("/busy")
    site.routes["/busy"] = lambda _: Response(
        '<meta http-equiv="refresh" content="1">Busy', headers={"Set-Cookie": f"n={len(site.log)}"}
    )
    await cluster.crawl(site.url(), **WHOLE_SITE)
    assert statuses(cluster) == {"/": 200, "/busy": 200}
    assert (asked(site).count("/"), asked(site).count("/busy")) == (1, 2)


async def test_a_site_that_sets_no_cookie_or_repeats_one_costs_next_to_no_call(
    cluster, site, monkeypatch
):
    calls, run = [], cluster.store.run

    def counted(script, *arguments, **fields):
        calls.append(script)
        return run(script, *arguments, **fields)

    monkeypatch.setattr(cluster.store, "run", counted)
    site.handler = content
    await cluster.crawl(site.url(), crawlid="none", **WHOLE_SITE)
    assert "exchange" in calls and "update_jar" not in calls
    site.handler = lambda r: Response(content(r), headers={"Set-Cookie": "id=1; Max-Age=9999"})
    await cluster.crawl(site.url(), crawlid="same", **WHOLE_SITE)
    assert calls.count("update_jar") == 1


async def test_a_flood_of_cookies_is_bounded_and_spares_the_session(pair, site):
    def handler(request):
        n = int(request.path[1:] or 0)
        cookies = ["session=1"] * (not n) + [f"t{n}x{m}=" + "v" * 100 for m in range(60)]
        status = 200 if not n or "session" in cookies_of(request) else 403
        return Response(links(f"/{min(n + 1, 9)}"), status, [("Set-Cookie", c) for c in cookies])

    site.handler, site.routes["/robots.txt"] = handler, ""
    end = await pair.crawl(site.url(), **WHOLE_SITE)
    assert end["statuses"] == {"200": 10}
    assert len(cookies_of(site.log[-1])) == jars.MOST_COOKIES


async def test_the_jars_of_a_crawl_are_bounded_in_bytes(cluster, site, monkeypatch):
    monkeypatch.setattr(jars, "MOST_RUN_BYTES", 5000 * len(cluster.store.partitions))
    site.routes["/"] = Response("text", headers={"Set-Cookie": "big=" + "v" * 1000})
    await cluster.crawl([site.url("/", f"site{n}.test") for n in range(30)])
    keys = [key async for key in cluster.redis.scan_iter("*cf/jars/*")]
    assert keys and all([sum(map(len, await cluster.redis.hvals(key))) <= 5000 for key in keys])


async def test_a_cookie_that_is_changed_or_deleted_is_so_for_every_crawler(pair, site):
    settings = {1: "a=2", 2: "given=; Max-Age=0", 3: "a=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"}

    def handler(request):
        n = int(request.path[1:] or 0)
        return Response(links(f"/{min(n + 1, 4)}"), headers={"Set-Cookie": settings.get(n, "a=1")})

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(
        site.url(), cookies=[{"name": "given", "value": "é", "domain": "a.test"}], **WHOLE_SITE
    )
    given = "given=" + "é".encode().decode("latin-1")
    assert [r.headers.get("cookie") for r in site.log[1:]] == [
        *(given, f"{given}; a=1", f"{given}; a=2", "a=2", None)
    ]


async def test_subdomains_with_queues_of_their_own_share_their_sites_cookie(make_cluster, site):
    cluster = await make_cluster(crawlers=2, concurrency=1, split_domains="a.test")
    others = [site.url("/in", f"s{n}.a.test") for n in range(6)]
    site.routes["/"] = Response(links(*others), headers={"Set-Cookie": "ok=1; Domain=a.test"})
    site.routes["/in"] = lambda request: Response("text", 200 if cookies_of(request) else 403)
    assert (await cluster.crawl(site.url(), **WHOLE_SITE))["statuses"] == {"200": 7}


def test_a_cookies_txt_opens_a_site_and_goes_only_where_it_applies(crawl, site, tmp_path):
    lines = [
        "# Netscape HTTP Cookie File",
        "",
        "#HttpOnly_a.test\tFALSE\t/\tFALSE\t0\tsession\ts3",
        ".a.test\tTRUE\t/\tFALSE\t4102444800\twide\t",
        "a.test\tFALSE\t/\tFALSE\t1000\texpired\t1",
        "a.test\tFALSE\t/\tTRUE\t0\tsecure\t1",
        "b.test\tFALSE\t/\tFALSE\t0\tother\t1",
    ]
    (tmp_path / "cookies.txt").write_text("\r\n".join(lines))
    site.routes["/"] = links(site.url("/sub", "www.a.test"), "/logout")
    done = crawl(site.url(), "--cookies", "cookies.txt", "--workers", "2")
    assert {r.path: cookies_of(r) for r in site.log if r.path != "/robots.txt"} == {
        "/": {"session": "s3", "wide": ""},
        "/sub": {"wide": ""},
    }
    assert "1 unsafe_link" in done.stderr


@pytest.mark.parametrize("noted_in", ["the cookie", "the server"])
async def test_a_gate_that_adds_no_new_cookie_costs_no_page(pair, site, noted_in):
    def handler(request):
        if request.path == "/gate":
            return redirect("/", cookies=["ok=yes"] * (noted_in == "the cookie"))
        if request.path == "/":
            first = not cookies_of(request)
            return Response(content(request), headers=[("Set-Cookie", "ok=no")] * first)
        in_server = noted_in == "the server" and "/gate" in asked(site)
        is_open = in_server or cookies_of(request).get("ok") == "yes"
        return content(request) if is_open else redirect("/gate")

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN


async def test_sign_ons_that_run_side_by_side_each_keep_their_state_cookie(pair, site):
    def handler(request):
        cookies = cookies_of(request)
        if request.host == "sso.test":
            return redirect(site.url(f"/return?state={back_of(request)}"))
        if request.path.startswith("/return"):
            if cookies["state"] != back_of(request):
                return Response("Wrong state", 400)
            return redirect(cookies["state"], cookies=["in=1"])
        if request.path == "/" or "in" in cookies:
            return content(request)
        away = site.url(f"/auth?state={request.path}", "sso.test")
        return redirect(away, cookies=[f"state={request.path}"])

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN


@pytest.mark.parametrize(
    "extra",
    [
        '<noscript><meta http-equiv="refresh" content="0;url=/nojs"></noscript>',
        '<button onclick="back()">Back</button><script>function back(){location.href="/"}</script>',
        '<meta http-equiv="refresh" content="5;url=/">',
        '<meta http-equiv="refresh" content="0;url=/">' + links("/p0", "/p1"),
    ],
    ids=["noscript", "button", "slide", "other links"],
)
async def test_a_short_page_that_renews_a_cookie_is_no_gate(pair, site, extra):
    def handler(request):
        body = content(request) + extra * (request.path in PAGES)
        return Response(body, headers={"Set-Cookie": f"visit={len(site.log)}"})

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN | ({"/nojs": 200} if "nojs" in extra else {})


async def test_a_seeds_refresh_gives_no_page_twice_and_no_whole_slide_show(cluster, site):
    site.routes = {"/old": send_on("meta", "/new"), "/new": "text"}
    await cluster.crawl([site.url("/new"), site.url("/old")])
    assert cluster.paths == ["/new", "/old"]

    cluster.pages.clear()
    site.handler = lambda r: f'<meta http-equiv="refresh" content="5;url={r.path}x">Slide'
    await cluster.crawl(site.url("/s"), crawlid="slides")
    assert cluster.paths == ["/s", "/sx"]


@pytest.mark.parametrize("gate_redirects", [False, True])
async def test_a_gate_that_ends_at_a_page_of_welcome_costs_no_page(pair, site, gate_redirects):
    def handler(request):
        if request.path == "/gate":
            cookie = {"Set-Cookie": "ok=1"}
            return (
                redirect("/hi", cookies=["ok=1"]) if gate_redirects else Response("Hi", 200, cookie)
            )
        is_open = cookies_of(request) or request.path in ("/", "/hi")
        return content(request) if is_open else redirect("/gate")

    site.handler, site.routes["/robots.txt"] = handler, ""
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == ALL_OPEN | {"/hi" if gate_redirects else "/gate": 200}


async def test_a_move_that_sets_a_cookie_gives_its_page_once(pair, site):
    site.routes = {"/": links("/old"), "/old": redirect("/new", cookies=["a=1"]), "/new": "text"}
    await pair.crawl(site.url(), **WHOLE_SITE)
    assert statuses(pair) == {"/": 200, "/new": 200}
