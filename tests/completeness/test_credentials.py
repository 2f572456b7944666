"""What is given for an https seed stays off plain http."""

import json
import ssl

import pytest
import trustme

from tests.support.fleet import command
from tests.support.login_site import LoginSite
from tests.support.replies import links, redirect
from tests.support.web_server import Response, WebServer

GIVEN = {
    "headers": {"Authorization": "Bearer SECRET", "X-Team": "SECRET"},
    "cookie": "typed=SECRET",
    "cookies": [{"name": "exported", "value": "SECRET", "domain": "a.test"}],
}
OPTIONS = {"verify_tls": False, "maxdepth": -1}


@pytest.fixture
def secure():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("a.test").configure_cert(context)
    with WebServer(tls=context) as server:
        yield server


def secrets_sent(server, path):
    [request] = [request for request in server.log if request.path == path]
    return str(request.headers).count("SECRET")


def withheld(finished):
    return sum(w["count"] for w in finished["warnings"] if w["kind"] == "credentials_withheld")


async def test_credentials_of_an_https_seed_never_travel_over_http(cluster, site, secure):
    page = links(site.url("/linked"), site.url("/upgraded"), "/moved")
    secure.routes = {
        "/": Response(page, headers={"Set-Cookie": "session=SECRET"}),
        "/moved": redirect(site.url("/target"), cookies=["hop=SECRET; Path=/other"]),
    }
    site.routes = {
        "/linked": Response(
            links("/deeper", secure.url("/back")), headers={"Set-Cookie": "session=stranger"}
        ),
        "/target": Response(status=401),
        "/upgraded": redirect(secure.url("/upgraded")),
    }
    seed = secure.url().replace("//", "//me:SECRET@")
    finished = await cluster.crawl(seed, **GIVEN, **OPTIONS)
    assert {"/linked", "/deeper", "/target", "/upgraded"} <= {r.path for r in site.log}
    for request in site.log:
        assert request.headers.keys().isdisjoint({"authorization", "cookie", "x-team"})
        assert "SECRET" not in str(request.headers)
    assert secrets_sent(secure, "/back") == secrets_sent(secure, "/upgraded") == 5
    # The tests' two servers differ in port, so /upgraded does not count as the same page.
    assert withheld(finished) == 4


async def test_credentials_of_an_http_seed_go_to_both_schemes(cluster, site, secure):
    site.routes["/"] = links(secure.url("/up"))
    secure.routes["/up"] = links(site.url("/down"))
    finished = await cluster.crawl(site.url(), **GIVEN, **OPTIONS)
    assert (secrets_sent(secure, "/up"), secrets_sent(site, "/down")) == (4, 4)
    assert not withheld(finished)


async def test_a_crawl_without_credentials_keeps_cookies_as_a_browser_does(cluster, site, secure):
    secure.routes["/"] = Response(links(site.url("/down")), headers={"Set-Cookie": "a=SECRET"})
    assert not withheld(await cluster.crawl(secure.url(), **OPTIONS))
    assert secrets_sent(site, "/down") == 1


async def test_a_seeds_body_does_not_follow_a_redirect_to_http(cluster, site, secure):
    secure.routes["/"] = Response(status=307, headers={"Location": site.url("/down")})
    await cluster.crawl(secure.url(), method="POST", body="SECRET", obey_robots=False, **OPTIONS)
    assert [(request.method, request.body) for request in site.log] == [("GET", b"")]


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_login_that_is_redirected_to_http_sends_nothing_there(
    cluster, site, secure, method
):
    site.handler = secure.handler = members = LoginSite()
    down = Response(status=307, headers={"Location": site.url("/login")})
    secure.routes["/login"] = lambda request: down if request.method == method else members(request)
    await cluster.crawl(secure.url(), login=members.login(secure), **OPTIONS)
    assert [(r.method, r.headers.get("cookie")) for r in site.log] == [("GET", None)]
    [failure] = cluster.failures
    assert ("without TLS" if method == "GET" else "plain http") in failure["error"]["message"]


async def test_a_logins_session_stays_off_http_and_does_not_lapse_there(cluster, site, secure):
    site.handler = secure.handler = members = LoginSite()
    secure.routes["/start"] = links(site.url("/private/1"), "/private/2")
    finished = await cluster.crawl(secure.url("/start"), login=members.login(secure), **OPTIONS)
    assert not any("cookie" in request.headers for request in site.log)
    assert (finished["statuses"], withheld(finished)) == ({"200": 2, "403": 1}, 1)
    assert len(members.submissions) == 1


def test_a_users_spider_keeps_the_seeds_body_and_headers_off_http(site, secure, dns, tmp_path):
    (spider := tmp_path / "own.py").write_text(
        "import scrapy\nclass Own(scrapy.Spider):\n"
        "    name = 'own'\n    def parse(self, response): yield {}\n"
    )
    secure.routes["/"] = Response(status=307, headers={"Location": site.url("/down")})
    site.routes["/down"] = "a stranger's view"
    request = json.dumps({"method": "POST", "body": "SECRET", "verify_tls": False} | GIVEN)
    flags = ("--spider", spider, "--request", request, "--ignore-robots", "--rate", "none")
    done = command("crawl", secure.url(), *flags, env={"CRAWLFLEET_DNS_SERVERS": dns.address})
    assert (secrets_sent(secure, "/"), secure.log[0].body) == (4, b"SECRET")
    assert (secrets_sent(site, "/down"), site.log[0].body) == (0, b"")
    assert "Warning (credentials_withheld): 1 page" in done.stderr
