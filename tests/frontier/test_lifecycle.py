"""Pause, resume, stop, expiry, finishing and reopening."""

import time

from tests.support.hand_crawler import NO_ROBOTS, count_queued, urls_of
from tests.support.sites import tree

SPREAD = [f"http://d{n % 7}.test/{n}" for n in range(20)]


async def lease_exactly(idle, hand, count):
    """The monitor moves held requests back in its own time."""
    leases = []

    async def has_all():
        leases.extend(await hand.lease())
        return len(leases) >= count

    await idle.until(has_all)
    assert len(leases) == count
    return leases


async def test_a_paused_crawl_does_not_hold_up_another_on_its_domain(idle, site):
    site.handler = tree(3)
    await idle.feed([site.url(f"/big/{n}") for n in range(3000)], crawlid="big", priority=100)
    await idle.ask("pause", crawlid="big")
    idle.start_crawler()

    assert (await idle.crawl(site.url("/p/0"), maxdepth=1))["total_crawled"] == 3
    info = await idle.ask(crawlid="big")
    assert (info["state"], info["total_pending"]) == ("paused", 3000)
    assert not [request for request in site.log if request.path.startswith("/big")]


async def test_resuming_restores_the_order(idle, hand):
    urls = [f"http://a.test/{n}" for n in range(700)]
    await idle.ask("pause")
    await idle.feed(urls[600:], priority=1, **NO_ROBOTS)
    await idle.feed(urls[:600], priority=2, **NO_ROBOTS)
    assert await hand.lease() == []

    await idle.ask("resume")
    assert urls_of(await lease_exactly(idle, hand, 700)) == urls


async def test_stop_purges_what_waits_and_lets_what_is_in_flight_end(idle, hand):
    await idle.feed(SPREAD, **NO_ROBOTS)
    done, retried, delayed = await hand.lease(3)
    await hand.settle(delayed, again=60_000)

    assert (await idle.ask("stop"))["total_purged"] == 18
    assert await hand.follow(done, ["http://new.test/"]) == "R"
    await hand.settle(done)
    await hand.settle(retried, again=0)
    assert await hand.lease() == []
    info = await idle.ask()
    assert (info["state"], info["total_pending"], info["total_in_flight"]) == ("stopped", 0, 0)
    assert (info["total_crawled"], info["skipped"]) == (1, {"stopped": 2})
    assert (await idle.ask("stop"))["total_purged"] == 0
    assert not idle.of_action("finished")


async def test_a_seed_after_a_stop_is_fetched_but_not_followed(idle, hand):
    await idle.feed(SPREAD, **NO_ROBOTS)
    await idle.ask("stop")
    await idle.feed(SPREAD[0], **NO_ROBOTS)

    [seed] = await hand.lease()
    assert await hand.follow(seed, SPREAD[1:3]) == "RR"
    await hand.settle(seed)
    event = await idle.finished()
    assert (event["run"], event["total_crawled"], event["skipped"]) == (2, 1, {"stopped": 2})


async def test_a_crawl_expires_even_while_paused_and_a_later_seed_is_not_followed(idle, hand):
    await idle.ask("pause")
    await idle.feed(SPREAD, **NO_ROBOTS)
    assert await hand.lease() == []
    await idle.feed(SPREAD[0], expires=int(time.time()) + 2, **NO_ROBOTS)

    [event] = await idle.until(lambda: idle.of_action("expired"))
    assert event["total_expired"] == 21
    assert (await idle.ask())["state"] == "expired"
    await idle.feed(SPREAD[0], **NO_ROBOTS)
    [seed] = await hand.lease()
    await hand.follow(seed, ["http://new.test/"])
    assert (await idle.ask())["skipped"] == {"expired": 1}


async def test_a_seed_that_has_already_expired_is_counted_and_never_leased(idle, hand):
    await idle.feed(SPREAD, expires=1, **NO_ROBOTS)

    assert await hand.lease() == []
    [event] = await idle.until(lambda: idle.of_action("expired"))
    assert event["total_expired"] + (await idle.ask())["skipped"].get("expired", 0) == 20


async def test_the_latest_expiry_wins_and_zero_clears_it(idle):
    later = int(time.time()) + 1000
    for given, shown in ((later, later), (None, later), (later + 5, later + 5), (0, None)):
        await idle.feed("http://a.test/", expires=given)
        assert (await idle.ask()).get("expires") == (shown and str(shown))


async def test_a_crawl_finishes_only_when_nothing_waits_or_is_in_flight(idle, hand):
    await idle.feed(SPREAD, **NO_ROBOTS)
    last, *others = await hand.lease()
    await hand.settle(*others)
    await hand.follow(last, ["http://new.test/"])
    await hand.settle(last, counter="failed")
    assert (await idle.ask())["state"] == "running"

    await hand.settle(*await hand.lease())
    event = await idle.finished()
    assert (event["total_crawled"], event["total_failed"]) == (20, 1)
    assert await count_queued(idle.store) == 0


async def test_a_later_seed_reopens_a_finished_crawl_which_remembers_its_pages(idle, hand):
    await idle.feed("http://a.test/1", **NO_ROBOTS)
    await hand.settle(*await hand.lease())
    await idle.finished()

    await idle.feed("http://b.test/2", **NO_ROBOTS)
    [seed] = await hand.lease()
    assert await hand.follow(seed, ["http://a.test/1", "http://a.test/3"]) == "SA"
    await hand.settle(seed, *await hand.lease())
    assert (await idle.finished(count=2))["total_crawled"] == 3


async def test_a_file_holds_its_crawl_open_until_its_last_record(idle, hand):
    await idle.feed("http://a.test/", batch={"id": "file", "last": False}, **NO_ROBOTS)
    await hand.settle(*await hand.lease())
    await idle.crawl([], crawlid="witness", batch={"id": "other", "last": True})
    assert (await idle.ask())["state"] == "running"

    await idle.feed([], batch={"id": "file", "last": True})
    assert (await idle.finished())["total_crawled"] == 1


async def test_ids_of_any_characters_name_separate_crawls(idle):
    odd = ["a", "a:b", "a/b", "a%2Fb", "a b", "a||b", "{0}", "*", "\0", "\n", "é爬🕷", "x" * 1000]
    crawls = [{"appid": name, "crawlid": "job"} for name in odd]
    crawls += [{"appid": "app", "crawlid": name} for name in odd]
    crawls += [{"appid": "app", "crawlid": "job", "spiderid": name} for name in odd]
    for ids in crawls:
        await idle.feed("http://a.test/", **ids)

    assert set((await idle.ask(crawlid=None))["crawlids"]) == set(odd)
    assert (await idle.ask(appid="a", crawlid=None))["total_crawlids"] == 1
    for ids in crawls:
        assert (await idle.ask("stop", **ids)).items() >= (ids | {"total_purged": 1}).items()
