"""DNS, the guard, TLS, proxies, retries and failure records, through the whole crawler."""

import asyncio
import socket
import ssl

import pytest
import trustme

from tests.support.proxy_server import ProxyServer
from tests.support.replies import asked, failure_kinds, links, redirect, urlset
from tests.support.servers import unavailable
from tests.support.web_server import Raw, Response, WebServer


@pytest.fixture
def ca_file(tmp_path):
    return tmp_path / "ca.pem"


@pytest.fixture
def secure(ca_file):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.test").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    with WebServer(tls=context) as server:
        yield server


@pytest.fixture
def closed_port():
    """Ours, and refusing connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def test_a_changed_address_is_used_once_the_ttl_is_over(cluster, site, dns):
    dns.ttl = 1
    with WebServer(host="127.0.0.2", port=site.port):
        await cluster.crawl(site.url())
        dns.records["a.test"] = ["127.0.0.2"]
        await asyncio.sleep(1.2)
        await cluster.crawl(site.url())
    assert [page["ip"] for page in cluster.pages] == ["127.0.0.1", "127.0.0.2"]


async def test_a_name_with_only_an_ipv6_address_is_fetched(make_cluster, dns):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        unavailable("this machine has no IPv6 loopback")
    cluster = await make_cluster(allow_networks="::1/128")
    dns.records["a.test"] = ["::1"]
    with WebServer(host="::1") as site:
        await cluster.crawl([site.url(), site.url(host="[::1]")])
    assert [page["ip"] for page in cluster.pages] == ["::1"] * 2


async def test_a_dead_first_address_is_passed_over(cluster, dns, closed_port):
    dns.records["a.test"] = ["127.0.0.1", "127.0.0.2"]
    with WebServer(host="127.0.0.2", port=closed_port) as site:
        await cluster.crawl(site.url())
    assert [page["ip"] for page in cluster.pages] == ["127.0.0.2"]


async def test_crawlers_ask_once_for_a_name_and_never_for_a_hinted_one(make_cluster, site, dns):
    cluster = await make_cluster(crawlers=3, concurrency=2)
    hosts = [f"h{n}.test" for n in range(5)]
    site.routes["/"] = links("/1", "/2", "/3")
    hinted = {"url": site.url(host="hinted.test"), "ip": "127.0.0.1"}
    await cluster.crawl([hinted, *(site.url(host=host) for host in hosts)], maxdepth=1)
    assert len(cluster.pages) == 24
    assert sorted(name for name, kind in dns.queries if kind == "A") == hosts


async def test_no_route_leads_past_the_guard(make_cluster, dns):
    cluster = await make_cluster(allow_networks="127.0.1.0/24")
    dns.default, dns.records["inside.test"] = ["127.0.1.1"], ["127.0.2.1"]
    with WebServer(host="127.0.1.1") as site, WebServer(host="127.0.2.1", port=site.port) as inside:
        hosts = ["127.0.2.1", "2130706945", "0x7f000201", "0x7f.0.2.1", "0177.0.2.1", "127.513"]
        hosts += ["[::ffff:127.0.2.1]", "[::ffff:7f00:201]", "inside.test"]

        def everywhere(route: str) -> list[str]:
            return [inside.url(f"/{route}{n}", host) for n, host in enumerate(hosts)]

        site.routes |= {f"/hop{n}": redirect(url) for n, url in enumerate(everywhere("redirect"))}
        site.routes["/"] = links(*everywhere("link"), *site.routes)
        site.routes["/map"] = urlset(*everywhere("listed"))
        rules = {f"r{n}.test": redirect(url) for n, url in enumerate(everywhere("robots"))}
        sitemaps = "".join(f"Sitemap: {url}\n" for url in ["/map", *everywhere("sitemap")])
        site.routes["/robots.txt"] = lambda request: rules.get(request.host, sitemaps)
        hinted = [
            {"url": site.url(f"/hint{n}", f"hint{n}.test"), "ip": ip}
            for n, ip in enumerate(["127.0.2.1", "::ffff:127.0.2.1"])
        ]
        seeds = [site.url(), *everywhere("seed"), *hinted, *(site.url("/r", h) for h in rules)]
        for crawlid, obey in ("obeying", True), ("direct", False):
            end = await cluster.crawl(
                seeds, crawlid=crawlid, maxdepth=1, sitemaps=True, obey_robots=obey
            )
            assert end["total_crawled"] == 1 + len(rules)
            assert end["total_failed"] == 5 * len(hosts) + len(hinted)
        assert inside.connections == 0
    assert {failure["error"]["kind"] for failure in cluster.failures} == {"private_address"}


async def test_an_unknown_authority_fails_unless_the_crawl_waives_it(cluster, secure):
    await cluster.crawl(secure.url(), crawlid="waived", verify_tls=False)
    await cluster.crawl(secure.url(), crawlid="strict")
    assert [page["crawlid"] for page in cluster.pages] == ["waived"]
    assert (failure_kinds(cluster), asked(secure)) == ({secure.url(): "tls"}, ["/"])


async def test_a_trusted_certificate_is_checked_on_every_hop(make_cluster, secure, ca_file):
    cluster = await make_cluster(ca_file=ca_file)
    secure.routes["/away"] = redirect(secure.url(host="b.test"))
    await cluster.crawl([secure.url(), secure.url("/away")])
    assert cluster.paths == ["/"]
    assert failure_kinds(cluster) == {secure.url(host="b.test"): "tls"}


async def test_proxies_take_turns_and_carry_everything(make_cluster, site, secure, ca_file):
    with ProxyServer("me:secret") as one, ProxyServer() as two:
        cluster = await make_cluster(proxies=[one.url, two.url], ca_file=ca_file)
        await cluster.crawl([site.url(f"/{n}") for n in range(3)])
        assert (len(one.log), len(two.log), len(site.log)) == (2, 2, 4)
        await cluster.crawl(secure.url())
        assert one.log[-1].method == two.log[-1].method == "CONNECT"
    assert len(cluster.pages) == 4
    assert not any("proxy-authorization" in request.headers for request in secure.log)


async def test_a_proxy_that_refuses_is_named_without_its_password(make_cluster, site):
    with ProxyServer("me:secret") as proxy:
        cluster = await make_cluster(proxies=[proxy.url.replace("secret", "wrong")])
        await cluster.crawl(site.url())
    assert (failure_kinds(cluster), site.log) == ({site.url(): "proxy"}, [])
    assert "wrong" not in str(cluster.failures)


async def test_passing_trouble_is_retried_and_any_status_ends_as_a_page(cluster, site):
    flaky = iter([Response(status=502), Raw(b"HTTP/1.1 2"), "at last"])
    site.routes |= {"/flaky": lambda _: next(flaky), "/broken": Response(status=500)}
    await cluster.crawl([site.url(path) for path in ("/flaky", "/broken", "/missing")])
    assert sorted(page["status_code"] for page in cluster.pages) == [200, 404, 500]
    assert sorted(asked(site)) == ["/broken"] * 3 + ["/flaky"] * 3 + ["/missing"]


@pytest.mark.parametrize("obey_robots", [True, False])
async def test_each_failure_says_why(make_cluster, site, dns, closed_port, obey_robots):
    cluster = await make_cluster(retries=1, fetch_seconds=1.5)
    dns.records["missing.test"] = []
    dns.failing.add("failing.test")
    replies = {
        "silent.test": Response(delay=60),
        "rude.test": Raw(b""),
        "other.test": Raw(b"220 mail ready\r\n"),
        "wordy.test": Response(headers={"X-Long": "x" * 300_000}),
    }
    site.handler = lambda request: replies[request.host]
    expected = {
        site.url(host="missing.test"): ("dns", 1),
        site.url(host="failing.test"): ("dns", 2),
        f"http://closed.test:{closed_port}/": ("connect", 2),
        site.url(host="silent.test"): ("timeout", 2),
        site.url(host="rude.test"): ("connect", 2),
        site.url(host="other.test"): ("protocol", 1),
        site.url(host="wordy.test"): ("too_large", 1),
    }
    await cluster.crawl(list(expected), attrs={"n": 1}, obey_robots=obey_robots)
    assert {f["url"]: (f["error"]["kind"], f["attempts"]) for f in cluster.failures} == expected
    for failure in cluster.failures:
        assert (failure["appid"], failure["attrs"]) == ("app", {"n": 1})
        assert ("robots.txt" in failure["error"]["message"]) == obey_robots


async def test_the_queue_of_an_origin_that_never_answered_does_not_wait_for_it(
    make_cluster, closed_port
):
    cluster = await make_cluster(give_up_seconds=3600)
    urls = [f"http://a.test:{closed_port}/{n}" for n in range(100)]
    await cluster.feed(urls)
    await cluster.finished(seconds=30)
    assert failure_kinds(cluster) == dict.fromkeys(urls, "connect")
