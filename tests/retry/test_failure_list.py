"""The list of failures in Redis: its bounds, redeliveries, crashes, and what cannot be retried."""

import pytest

from crawlfleet.frontier.crawls import Position
from crawlfleet.utils.errors import InvalidRequest
from tests.support.hand_crawler import NO_ROBOTS, HandCrawler, count_queued, urls_of
from tests.support.loop_cluster import IDS
from tests.support.replies import warnings_of

RETRY = IDS | {"action": "retry", "uuid": "again"}
URLS = [f"http://d{n % 7}.test/{n}" for n in range(1100)]


async def fail(hand, leases, most=10**6, most_bytes=10**9):
    room = {"most": most, "most_bytes": most_bytes}
    await hand.settle(*leases, counter="failed", notes=["failed/connect"], retry=room)


async def fail_all(cluster, hand, urls=URLS, **fields):
    await cluster.feed(urls, **NO_ROBOTS | fields)
    await fail(hand, await hand.lease())
    await cluster.finished()


async def test_a_redelivered_retry_adds_nothing_even_after_new_failures(idle, hand):
    await fail_all(idle, hand, URLS[:20], priority=70)
    position = Position("topic/0", 5, 0)
    await idle.send(RETRY, position)
    await idle.send(RETRY, position)
    leases = await hand.lease()
    assert sorted(urls_of(leases)) == sorted(URLS[:20])
    assert {lease.priority for lease in leases} == {70}

    await fail(hand, leases)
    await idle.finished(count=2)
    await idle.send(RETRY, position)
    info = await idle.ask()
    assert (info["state"], info["total_failed"]) == ("finished", 20)
    assert len(idle.of_action("retry")) == 1


@pytest.mark.parametrize("dies_after", ["take_failures", "admit", "remove_failures"])
async def test_a_crash_or_a_lost_reply_in_mid_retry_loses_and_repeats_nothing(
    idle, hand, dies_after
):
    await fail_all(idle, hand)
    once, position = idle.store.run, Position("topic/0", 5, 0)

    async def dying(script, *arguments, **fields):
        reply = await once(script, *arguments, **fields)
        if script == dies_after:
            raise SystemError
        return reply

    async def twice(script, *arguments, **fields):
        if script != "take_work":
            await once(script, *arguments, **fields)
        return await once(script, *arguments, **fields)

    idle.store.run = dying
    with pytest.raises(SystemError):
        await idle.send(RETRY, position)
    idle.store.run = once
    await fail(hand, failed_again := await hand.lease(3))
    idle.store.run = twice
    await idle.send(RETRY, position)
    idle.store.run = once

    leases = await hand.lease()
    assert sorted(urls_of(leases + failed_again)) == sorted(URLS)
    await hand.settle(*leases)
    finished = await idle.finished(count=2)
    assert (finished["total_crawled"], finished["total_failed"]) == (len(leases), len(failed_again))
    assert [reply["total_retried"] for reply in idle.of_action("retry")] == [len(URLS)]


async def test_the_retry_of_a_paused_crawl_waits_for_its_resume_and_says_so(idle, hand):
    await idle.feed(URLS[:2], **NO_ROBOTS)
    await fail(hand, await hand.lease(1))
    await idle.ask("pause")
    reply = await idle.ask("retry")
    assert (reply["total_retried"], reply["state"], await hand.lease()) == (1, "paused", [])
    assert (await idle.ask())["total_pending"] == 2


@pytest.mark.parametrize(
    ("rest", "reason"), [({}, "default"), ({"retry_after": 60_000}, "retry_after")]
)
async def test_a_retry_ends_the_back_off_but_not_a_retry_after(make_cluster, rest, reason):
    cluster = await make_cluster(crawlers=0)
    hand = HandCrawler(cluster.store, cluster.admission)
    await cluster.feed(["http://a.test/1", "http://a.test/2"], **NO_ROBOTS)
    room = {"most": 10, "most_bytes": 10**6}
    await hand.settle(*await hand.lease(1), counter="failed", retry=room, overloaded=True, **rest)
    assert (await cluster.ask())["domains"]["a.test"]["rate_reason"] != "default"

    await cluster.ask("retry")
    assert (await cluster.ask())["domains"]["a.test"]["rate_reason"] == reason


async def test_a_retry_keeps_within_max_queued(make_cluster):
    cluster = await make_cluster(crawlers=0, max_queued=160)
    hand = HandCrawler(cluster.store, cluster.admission)
    for start in range(0, 300, 5):
        await cluster.feed(URLS[start : start + 5], **NO_ROBOTS)
        await fail(hand, await hand.lease())

    assert (await cluster.ask("retry"))["total_retried"] == 300
    queued, info = await count_queued(cluster.store), await cluster.ask()
    assert 0 < queued <= 160 and info["total_spilled"] >= 140


async def test_the_list_is_bounded_in_bytes_and_a_retry_frees_them(idle, hand):
    await idle.feed([f"http://a.test/{n}/{'x' * 1000}" for n in range(10)], **NO_ROBOTS)
    await fail(hand, await hand.lease(), most_bytes=3500)
    assert warnings_of(await idle.finished())["failures_not_kept"]["count"] == 7

    for _ in range(2):
        assert (await idle.ask("retry"))["total_retried"] == 3
        await fail(hand, await hand.lease(), most_bytes=3500)


async def test_what_cannot_be_retried_is_refused_with_the_reason(idle, hand):
    async def refusal(**ids):
        with pytest.raises(InvalidRequest) as caught:
            await idle.send(RETRY | ids)
        return str(caught.value)

    assert "RETENTION_SECONDS" in await refusal()
    assert [key async for key in idle.redis.scan_iter("*cf/run/*")] == []
    await idle.ask("pause", crawlid="only paused")
    assert "no such crawl" in await refusal(crawlid="only paused")
    await fail_all(idle, hand, URLS[:2])
    await idle.ask("stop")
    assert "was stopped" in await refusal()
    assert (await idle.ask())["total_failed"] == 2
