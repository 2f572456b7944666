"""Replies to `info` and `stats`."""

import socket

from tests.support.hand_crawler import NO_ROBOTS

WINDOWS = {"900", "3600", "21600", "43200", "86400", "604800", "lifetime"}


async def stats(cluster, part):
    uuid = f"stats-{len(cluster.events)}"
    await cluster.send({"appid": "app", "uuid": uuid, "stats": part})
    return await cluster.until(
        lambda: next((e for e in cluster.events if e.get("uuid") == uuid), 0)
    )


def levels(domain):
    return domain["total"], domain["high_priority"], domain["low_priority"]


async def test_info_follows_a_crawl_through_leases_and_links(idle, hand):
    await idle.feed("http://a.test/1", priority=50, **NO_ROBOTS)
    [seed] = await hand.lease()
    await idle.feed(["http://www.a.test/2", "http://b.test/"], priority=5)
    await hand.follow(seed, ["http://a.test/3"])
    await idle.feed("http://a.test/", priority=99, crawlid="other")

    info = await idle.ask()
    assert (info["total_pending"], info["total_in_flight"], info["total_domains"]) == (3, 1, 2)
    domains = {name: levels(domain) for name, domain in info["domains"].items()}
    assert domains == {"a.test": (2, 40, 5), "b.test": (1, 5, 5)}
    assert "domains_truncated" not in info


async def test_info_of_an_unknown_crawl_or_app_is_empty_and_creates_nothing(idle):
    crawl, app = await idle.ask(), await idle.ask(crawlid=None)

    assert (crawl["state"], crawl["total_pending"], crawl["domains"]) == ("unknown", 0, {})
    assert (app["total_crawlids"], app["total_domains"], app["crawlids"]) == (0, 0, {})
    assert [key async for key in idle.redis.scan_iter("*cf/run/*")] == []


async def test_info_of_an_app_lists_its_open_crawls_and_counts_a_shared_domain_once(idle):
    await idle.feed(["http://a.test/", "http://b.test/"], crawlid="one", expires=4_000_000_000)
    await idle.feed(["http://b.test/", "http://c.test/1", "http://c.test/2"], crawlid="two")
    await idle.feed("http://x.test/", crawlid="stopped")
    await idle.ask("stop", crawlid="stopped")
    await idle.feed("http://y.test/", appid="app2")
    await idle.feed("http://z.test/", spiderid="other")

    info = await idle.ask(crawlid=None)
    assert (info["total_crawlids"], info["total_pending"], info["total_domains"]) == (2, 5, 3)
    one, two = info["crawlids"]["one"], info["crawlids"]["two"]
    assert (one["total"], one["distinct_domains"], one["expires"]) == (2, 2, 4_000_000_000)
    assert (two["total"], "expires" in two, two["domains"]["c.test"]["total"]) == (3, False, 2)


async def test_listings_hold_the_thousand_largest_domains_and_totals_stay_exact(idle):
    def urls(numbers):
        return [f"http://d{n}.test/" for n in numbers]

    await idle.feed(urls([*range(1200), *range(200, 1200)]))
    await idle.feed(urls(range(1100, 1300)), crawlid="other")

    crawl = await idle.ask()
    assert (crawl["total_pending"], crawl["total_domains"]) == (2200, 1200)
    assert crawl["domains"].keys() == {f"d{n}.test" for n in range(200, 1200)}
    assert crawl["domains_truncated"] is True
    app = await idle.ask(crawlid=None)
    assert (app["total_pending"], app["total_domains"]) == (2400, 1300)
    queue = (await stats(idle, "queue"))["queues"]["queue_link"]
    assert (queue["spider_backlog"], queue["num_domains"]) == (2400, 1300)
    assert [domain["backlog"] for domain in queue["domains"]] == [3] * 100 + [2] * 900
    assert queue["domains_truncated"] is True


async def test_queue_stats_are_by_spider(idle):
    await idle.feed(["http://a.test/1", "http://a.test/2"])
    await idle.feed("http://a.test/", spiderid="other")

    queues = (await stats(idle, "queue"))["queues"]
    assert queues["total_backlog"] == 3
    assert queues["queue_link"]["domains"] == [{"domain": "a.test", "backlog": 2}]
    assert queues["queue_other"]["spider_backlog"] == 1


async def test_stats_count_statuses_and_answers_and_list_what_runs(make_cluster, site):
    cluster = await make_cluster(crawlers=2)
    site.routes["/"] = "home"
    await cluster.crawl([site.url("/"), site.url("/"), site.url("/missing")])
    await cluster.ask()
    expected = {"200": dict.fromkeys(WINDOWS, 2), "404": dict.fromkeys(WINDOWS, 1)}

    async def reported():
        return (await stats(cluster, "spider"))["spiders"].get("link") == expected | {"count": 2}

    await cluster.until(reported)
    reply = await stats(cluster, None)
    assert reply["stats"] == "all"
    assert reply["crawler"]["machines"] == {socket.gethostname(): expected, "count": 1}
    assert reply["redis-monitor"]["plugins"]["InfoMonitor"] == dict.fromkeys(WINDOWS, 1)
    assert len(reply["redis-monitor"]["nodes"][socket.gethostname()]) == 1
    assert reply["kafka-monitor"]["nodes"] == reply["rest"]["nodes"] == {}
