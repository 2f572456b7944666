"""A fault on the crawler's side spends no attempts, and that crawler steps back."""

import asyncio
import contextlib
import resource

import pytest

from tests.support.dns_server import NXDOMAIN, SERVFAIL, DnsServer
from tests.support.outages import awaited, outcome
from tests.support.processes import wait_for
from tests.support.replies import failure_kinds
from tests.support.servers import free_port
from tests.support.web_server import Raw, Response, WebServer


def hosts(site, count):
    return [site.url("/", f"h{n}.test") for n in range(count)]


@pytest.mark.parametrize("code", [SERVFAIL, NXDOMAIN])
async def test_a_resolver_that_fails_for_a_while_loses_no_host(make_cluster, site, dns, code):
    cluster = await make_cluster(concurrency=8, retries=0)
    await cluster.feed(hosts(site, 100))
    await cluster.until(lambda: len(cluster.pages) >= 5)
    dns.broken = code
    wait = await awaited(cluster, "crawler")
    dns.broken = None
    assert "nor any other name" in wait["cause"] and wait["until"] - wait["since"] == 1800
    assert outcome(await cluster.finished()) == ({"200": 100}, {})


async def test_a_resolver_that_is_down_from_the_start_is_waited_for(cluster, site, dns):
    dns.broken = SERVFAIL
    await cluster.feed(hosts(site, 20))
    wait = await awaited(cluster, "crawler")
    dns.broken = None
    assert wait["until"] - wait["since"] == 120
    assert outcome(await cluster.finished()) == ({"200": 20}, {})


async def test_one_url_with_no_working_resolver_fails_at_once(cluster, site, dns):
    dns.broken = SERVFAIL
    assert outcome(await cluster.crawl(site.url())) == ({}, {"dns": 1})


async def test_a_list_of_mostly_dead_hosts_is_no_outage(cluster, site, dns, caplog):
    dns.records |= {f"missing{n}.test": [] for n in range(40)}
    dns.failing |= {f"failing{n}.test" for n in range(40)}
    port = free_port()
    dead = [site.url("/", name) for name in (*dns.records, *dns.failing)]
    dead += [f"http://closed{n}.test:{port}/" for n in range(40)]
    end = await cluster.crawl(hosts(site, 3) + dead)
    assert outcome(end) == ({"200": 3}, {"connect": 40, "dns": 80})
    assert "steps back" not in caplog.text


async def test_a_proxy_that_is_down_for_a_while_costs_no_attempt(make_cluster, site, proxy):
    cluster = await make_cluster(proxies=[proxy.url], retries=0, outage_seconds=0.1)
    await cluster.crawl(site.url(), crawlid="earlier")
    with proxy.stopped():
        await cluster.feed(hosts(site, 20) + [site.url(f"/{n}") for n in range(20)])
        wait = await awaited(cluster, "crawler")
    assert "cannot be reached" in wait["cause"] and wait["until"] is None
    assert outcome(await cluster.finished()) == ({"200": 40}, {})
    assert (await cluster.ask())["waiting_for"] == []


async def test_a_proxy_that_has_never_worked_is_given_up(make_cluster, site):
    cluster = await make_cluster(proxies=[f"127.0.0.1:{free_port()}"], give_up_seconds=0.5)
    assert outcome(await cluster.crawl(hosts(site, 5))) == ({}, {"proxy": 5})


@pytest.mark.parametrize("reply", [None, Raw(b""), Response(status=502)], ids=str)
@pytest.mark.parametrize("one_site", [True, False])
async def test_one_bad_proxy_among_good_ones_is_left_out(
    make_cluster, site, proxy, reply, one_site
):
    with WebServer(lambda request: reply, port=free_port()) as bad:
        cluster = await make_cluster(proxies=[proxy.url, bad.url("", "127.0.0.1")])
        seeds = [site.url(f"/{n}") for n in range(60)] if one_site else hosts(site, 60)
        with contextlib.nullcontext() if reply else bad.stopped():
            assert outcome(await cluster.crawl(seeds)) == ({"200": 60}, {})


@pytest.mark.parametrize("fault", ["proxy down", "proxy hangs up", "resolver down"])
@pytest.mark.parametrize("one_site", [True, False])
async def test_a_crawler_with_a_broken_network_leaves_the_work_to_the_others(
    make_cluster, site, fault, one_site
):
    site.handler = lambda request: Response(delay=0.02)
    cluster = await make_cluster(concurrency=2, give_up_seconds=20, retry_seconds=0.2)
    await cluster.crawl(site.url("/", "known.test"), crawlid="earlier")
    with WebServer(lambda request: Raw(b"")) as rude, DnsServer() as resolver:
        resolver.broken = SERVFAIL
        broken = {
            "proxy down": {"proxies": [f"127.0.0.1:{free_port()}"]},
            "proxy hangs up": {"proxies": [rude.url("", "127.0.0.1")]},
            "resolver down": {"dns_servers": resolver.address},
        }
        cluster.start_crawler(concurrency=16, **broken[fault])
        await asyncio.sleep(1.1)
        seeds = [site.url(f"/{n}") for n in range(60)] if one_site else hosts(site, 60)
        assert outcome(await cluster.crawl(seeds)) == ({"200": 60}, {})


async def test_new_hosts_are_not_blamed_while_those_that_answered_fail_too(make_cluster, site):
    cluster = await make_cluster(retry_seconds=0.1)
    await cluster.crawl([site.url("/", f"known{n}.test") for n in range(2)], crawlid="earlier")
    with site.stopped():
        await cluster.feed(hosts(site, 30))
        await awaited(cluster, "crawler")
    assert outcome(await cluster.finished()) == ({"200": 30}, {})


async def test_a_fault_that_is_only_inferred_has_a_bounded_wait(make_cluster, site):
    cluster = await make_cluster(outage_seconds=0.5)
    await cluster.crawl([site.url("/", f"known{n}.test") for n in range(2)], crawlid="earlier")
    with site.stopped():
        await cluster.crawl(hosts(site, 5))
    assert set(failure_kinds(cluster).values()) == {"connect"} and len(cluster.failures) == 5


def test_a_crawler_that_is_out_of_descriptors_loses_no_page(make_fleet, site):
    fleet = make_fleet(retries=0, idle_connections=0)
    fleet.feed(site.url(), crawlid="earlier")
    fleet.finished("earlier")
    [pid] = [process.pid for process in fleet.processes if process.args[-1] == "crawler"]
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    fleet.feed([site.url(f"/{n}") for n in range(20)])
    wait_for(lambda: "too many open files" in fleet.logs(), 15)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    assert outcome(fleet.finished()) == ({"200": 20}, {})
