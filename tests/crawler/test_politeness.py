"""Limits as the site's own access log shows them, with several crawlers."""

import time

import pytest

from crawlfleet.frontier.leases import LeaseClient
from crawlfleet.utils.errors import InvalidRequest
from tests.support.access_log import JITTER, busiest, gaps, keeps_to, most_at_once
from tests.support.servers import free_port
from tests.support.web_server import Response


@pytest.fixture(autouse=True)
def pages(site):
    site.handler = lambda request: "page"


def urls(site, count, host="a.test"):
    return [site.url(f"/{n}", host) for n in range(count)]


async def pace_of(cluster, domain="a.test"):
    found = (await cluster.ask("info"))["domains"][domain]
    return found["rate"], found["rate_reason"]


async def await_reason(cluster, reason):
    async def shown():
        return (await pace_of(cluster))[1] == reason

    await cluster.until(shown)


async def test_every_window_holds_over_all_crawlers_and_subdomains(make_cluster, site):
    cluster = await make_cluster(3, rate="10/0.5,15/1.5", burst=True, domain_concurrency=20)
    await cluster.crawl(urls(site, 15) + urls(site, 15, "www.a.test"))
    assert len(site.log) == 32 and keeps_to(site.log, "10/0.5,15/1.5")


@pytest.mark.parametrize("burst", [False, True])
async def test_hits_are_evenly_spaced_unless_burst_is_set(make_cluster, site, burst):
    cluster = await make_cluster(2, rate="100/30", burst=burst)
    await cluster.crawl(urls(site, 5))
    assert (sorted(gaps(site.log))[2] > 0.2) is not burst


async def test_concurrency_holds_over_all_crawlers(make_cluster, site):
    site.handler = lambda request: Response("page", delay=0.2)
    cluster = await make_cluster(3, domain_concurrency=3)
    await cluster.crawl(urls(site, 12))
    assert most_at_once(site.log) == 3


async def test_a_faster_rule_ends_a_long_gap_and_removing_it_restores_the_gap(make_cluster, site):
    cluster = await make_cluster(2, rate="1/3600")
    await cluster.feed(urls(site, 500))
    await cluster.until(lambda: site.log)
    assert await pace_of(cluster) == ("1/3600", "default")
    await cluster.ask("domain-update", domain="www.a.test", hits=40, window=1, scale=0.5)
    await cluster.until(lambda: len(site.log) > 5)
    assert await pace_of(cluster) == ("20/1", "domain_rule")
    await cluster.ask("domain-remove", domain="a.test")
    removed = time.time()
    await cluster.crawl(site.url("/", "b.test"), crawlid="other", obey_robots=False)
    await cluster.until(lambda: time.time() > removed + 0.5)
    assert sum(r.host == "a.test" and r.time > removed for r in site.log) <= 2


@pytest.mark.parametrize("before", ["none", "20/0.2"])
async def test_a_longer_window_holds_from_the_change_on(make_cluster, site, before):
    site.handler = lambda request: Response("page", delay=0.02)
    cluster = await make_cluster(2, rate=before, burst=True)
    await cluster.feed(urls(site, 500))
    await cluster.until(lambda: len(site.log) > 5)
    await cluster.ask("domain-update", domain="a.test", rate="4/1", concurrency=8)
    seen = len(site.log) + 2
    await cluster.until(lambda: len(site.log) > seen + 8)
    assert keeps_to(site.log[seen:], "4/1")


async def test_a_ban_holds_every_queue_under_the_name_until_it_is_lifted(make_cluster, site):
    cluster = await make_cluster(2, split_domains="a.test")
    await cluster.ask("blacklist-update", domain="a.test")
    await cluster.feed(urls(site, 3, "x.a.test") + urls(site, 3, "b.test"))
    await cluster.until(lambda: len(cluster.pages) == 3)
    assert {request.host for request in site.log} == {"b.test"}
    assert await pace_of(cluster, "x.a.test") == ("0/1", "banned")
    await cluster.ask("blacklist-remove", domain="a.test")
    assert (await cluster.finished())["total_crawled"] == 6


async def test_a_scale_of_zero_holds_the_domain(cluster, site):
    await cluster.ask("domain-update", domain="a.test", hits=5, window=1, scale=0)
    await cluster.feed([site.url(), site.url("/", "b.test")])
    await cluster.until(lambda: cluster.pages)
    assert await pace_of(cluster) == ("0/1", "domain_rule") and len(cluster.pages) == 1
    await cluster.ask("domain-remove", domain="a.test")
    assert (await cluster.finished())["total_crawled"] == 2


async def test_an_update_that_changes_nothing_is_rejected(cluster):
    with pytest.raises(InvalidRequest, match="rate, concurrency or adaptive"):
        await cluster.ask("domain-update", domain="a.test")


async def test_split_domains_give_each_subdomain_its_own_limit(make_cluster, site):
    cluster = await make_cluster(2, rate="1/3600", split_domains="a.test")
    hosts = ["x.a.test", "www.x.a.test", "y.a.test", "x.b.test", "y.b.test"]
    await cluster.feed([site.url("/", host) for host in hosts], obey_robots=False)
    await cluster.until(lambda: len(cluster.pages) == 3)
    assert sorted(request.host for request in site.log) == ["x.a.test", "x.b.test", "y.a.test"]


async def test_each_egress_label_has_its_own_limit(make_cluster, site):
    cluster = await make_cluster(0, rate="2/3600", burst=True)
    await cluster.feed(urls(site, 20), obey_robots=False)
    for label in ("east", "east", "west", ""):
        cluster.start_crawler(egress_label=label, user_agent=f"from-{label}")
    await cluster.until(lambda: len(cluster.pages) >= 6)
    agents = sorted(request.headers["user-agent"] for request in site.log)
    assert agents == sorted(["from-", "from-east", "from-west"] * 2)


async def two_spiders(cluster, site):
    for spider in ("one", "two"):
        await cluster.feed(urls(site, 50), spiderid=spider, obey_robots=False)
    return [LeaseClient(cluster.store, cluster.settings, spider) for spider in ("one", "two")]


@pytest.mark.parametrize(("apart", "expected"), [(False, 2), (True, 4)])
async def test_spiders_share_a_limit_unless_it_is_kept_per_spider(
    make_cluster, site, apart, expected
):
    cluster = await make_cluster(0, limit_per_spider=apart)
    clients = await two_spiders(cluster, site)
    home = cluster.store.partition_of("a.test")
    leases = [(await x.exchange(home, [], [], 9, False)).leases for x in clients]
    assert sum(map(len, leases)) == expected


@pytest.mark.parametrize("rate", ["none", "20/1"])
async def test_a_spider_that_always_asks_first_does_not_starve_another(make_cluster, site, rate):
    cluster = await make_cluster(0, rate=rate, domain_concurrency=1)
    clients, takers = await two_spiders(cluster, site), []
    reports, home = [], cluster.store.partition_of("a.test")

    async def enough():
        for client in clients:
            leases = (await client.exchange(home, reports, [], 1, False)).leases
            if leases or client is clients[0]:
                reports[:] = [{"id": x.permit.id, "step": "settle", "hit": True} for x in leases]
            takers.extend(client.spider for _ in leases)
        return len(takers) >= 24

    await cluster.until(enough)
    assert min(takers.count("one"), takers.count("two")) >= 6


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_rests_the_domain_for_every_crawler(make_cluster, site, status):
    replies = iter([Response("", status, {"Retry-After": "2"})])
    site.routes["/0"] = lambda request: next(replies, "page")
    cluster = await make_cluster(3, domain_concurrency=1)
    await cluster.feed(urls(site, 5))
    await await_reason(cluster, "retry_after")
    assert (await cluster.finished())["total_crawled"] == 5
    assert gaps(site.log)[1] > 2 - JITTER


async def test_refusals_widen_the_gap_for_every_crawler(make_cluster, site):
    site.handler = lambda request: Response("", 429)
    cluster = await make_cluster(3, rate="20/1", domain_concurrency=1)
    await cluster.feed(urls(site, 20), obey_robots=False)
    await cluster.until(lambda: len(site.log) >= 5)
    assert all(gap > 0.1 * 2**n - JITTER for n, gap in enumerate(gaps(site.log)))
    rate, reason = await pace_of(cluster)
    assert rate.startswith("1/") and reason == "back_off"


async def test_crawl_delay_binds_an_adaptive_domain(make_cluster, site):
    site.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 1.5"
    cluster = await make_cluster(2, adaptive=True)
    await cluster.feed(urls(site, 20))
    await cluster.until(lambda: len(site.log) >= 3)
    assert keeps_to(site.log, "1/1.5") and await pace_of(cluster) == ("1/1.5", "crawl_delay")


async def test_an_adaptive_rule_alone_goes_beyond_the_default_rate(make_cluster, site):
    cluster = await make_cluster(2, rate="1/1")
    await cluster.ask("domain-update", domain="a.test", adaptive=True)
    await cluster.feed(urls(site, 100), obey_robots=False)
    await cluster.until(lambda: site.log and busiest(site.log, 1) > 1)
    assert (await pace_of(cluster))[1] == "adaptive"
    await cluster.ask("domain-update", domain="a.test", adaptive=False)
    assert await pace_of(cluster) == ("1/1", "default")


async def test_an_adaptive_rule_stays_under_a_rate_that_was_set(make_cluster, site):
    cluster = await make_cluster(0, rate="1/2")
    await cluster.ask("domain-update", domain="a.test", adaptive=True)
    await cluster.feed(site.url())
    assert await pace_of(cluster) == ("1/2", "default")


async def test_domains_on_one_address_share_its_rate(make_cluster, site):
    cluster = await make_cluster(2, address_rate="10/1")
    seeds = [site.url("/", f"d{n}.test") for n in range(20)]
    assert (await cluster.crawl(seeds, obey_robots=False))["total_crawled"] == 20
    assert len(site.log) == 20 and site.log[-1].time - site.log[0].time > 1.4


@pytest.mark.parametrize("obey_robots", [True, False])
async def test_a_dead_domains_queue_ends_in_failure_records(make_cluster, site, obey_robots):
    cluster = await make_cluster(2, give_up_seconds=0.5)
    port = free_port()
    dead = [f"http://dead.test:{port}/{n}" for n in range(300)]
    finished = await cluster.crawl(dead + urls(site, 5), obey_robots=obey_robots)
    assert (finished["total_crawled"], finished["total_failed"]) == (5, 300)
    assert {failure["error"]["kind"] for failure in cluster.failures} == {"connect"}
    assert sum("GIVE_UP_SECONDS" in f["error"]["message"] for f in cluster.failures) > 280


@pytest.mark.parametrize("obey_robots", [True, False])
async def test_a_run_of_hanging_pages_does_not_condemn_the_site(make_cluster, site, obey_robots):
    site.routes["/hang"] = Response("late", delay=60)
    cluster = await make_cluster(2, give_up_seconds=0.1, fetch_seconds=0.5, retries=0)
    hanging = [site.url(f"/hang?{n}") for n in range(6)]
    finished = await cluster.crawl(hanging + urls(site, 4), obey_robots=obey_robots)
    assert (finished["total_crawled"], finished["total_failed"]) == (4, 6)
