"""A request's `rate` is a limit for that crawl alone."""

import pytest

from crawlfleet.utils.errors import InvalidRequest
from tests.support.access_log import keeps_to
from tests.support.hand_crawler import NO_ROBOTS, urls_of


def urls(site, name, count, host="a.test"):
    return [site.url(f"/{name}/{number}", host) for number in range(count)]


@pytest.mark.parametrize(("ours", "theirs"), [("none", "1/0.2"), ("1/0.2", "100/1")])
async def test_the_stricter_rate_holds_on_each_domain_over_all_crawlers(
    make_cluster, site, ours, theirs
):
    cluster = await make_cluster(2, rate=ours, domain_concurrency=8)
    await cluster.crawl(urls(site, "x", 4) + urls(site, "x", 4, "b.test"), rate=theirs)
    for host in ("a.test", "b.test"):
        log = [request for request in site.log if request.host == host]
        assert len(log) == 5 and keeps_to(log, "1/0.2")


@pytest.mark.parametrize("priority", [1, 90])
async def test_a_slow_crawl_holds_up_no_other_on_its_domain(cluster, site, priority):
    await cluster.feed(
        urls(site, "slow", 3), crawlid="slow", rate="1/600", priority=priority, **NO_ROBOTS
    )
    await cluster.until(lambda: cluster.pages)
    for name in ("second", "third"):
        finished = await cluster.crawl(urls(site, name, 20), crawlid=name, **NO_ROBOTS)
        assert finished["total_crawled"] == 20
    assert sum(request.path.startswith("/slow") for request in site.log) == 1
    domain = (await cluster.ask(crawlid="slow"))["domains"]["a.test"]
    assert (domain["rate"], domain["rate_reason"]) == ("1/600", "crawl_rate")


async def test_a_later_request_keeps_the_rate_unless_it_gives_another(idle, hand):
    for host, fields, leased in [
        ("a", {"rate": "1/600"}, 1),
        ("b", {}, 1),
        ("c", {"rate": "none"}, 3),
    ]:
        await idle.feed([f"http://{host}.test/{n}" for n in range(3)], **fields, **NO_ROBOTS)
        assert sum(f"{host}.test" in url for url in urls_of(await hand.lease())) == leased


async def test_a_rate_that_cannot_be_read_is_rejected(cluster):
    with pytest.raises(InvalidRequest, match="is not HITS/SECONDS") as raised:
        await cluster.feed("http://a.test/", rate="fast")
    assert raised.value.field == "rate"
