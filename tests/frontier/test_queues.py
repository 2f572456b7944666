"""Order, the duplicate filter, and records that come twice."""

import pytest

from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.upkeep import reclaim
from tests.support.hand_crawler import NO_ROBOTS, HandCrawler, urls_of
from tests.support.loop_cluster import IDS


async def test_higher_priorities_go_first_and_ties_in_the_order_fed(idle, hand):
    backwards = [f"http://a.test/{n}" for n in range(600, 0, -1)]
    await idle.feed("http://a.test/low", priority=9, **NO_ROBOTS)
    await idle.feed(backwards, priority=10, **NO_ROBOTS)
    await idle.feed("http://www.a.test/tie", priority=10, **NO_ROBOTS)
    await idle.feed("http://a.test/high", priority=100, **NO_ROBOTS)

    expected = ["http://a.test/high", *backwards, "http://www.a.test/tie", "http://a.test/low"]
    assert urls_of(await hand.lease()) == expected


@pytest.mark.parametrize("wants", [(1, 9), (9, 1), (5, 5)])
async def test_the_domains_due_last_get_two_thirds_whatever_the_sizes_of_the_calls(
    idle, hand, wants
):
    for age in ("old", "new"):
        await idle.feed([f"http://{age}{n}.test/" for n in range(1500)], **NO_ROBOTS)

    urls = [url for want in wants * 20 for url in urls_of(await hand.lease(want))]
    assert len(urls) == 200
    assert 0.6 <= sum("//new" in url for url in urls) / 200 <= 0.73


async def test_a_reclaimed_request_keeps_its_place_and_its_id(idle, hand):
    await idle.feed(["http://a.test/1", "http://a.test/2"], **NO_ROBOTS)
    [lost] = await hand.lease(1)
    await reclaim(idle.store, lost.permit.partition, 30, everything=True)

    leases = await hand.lease()
    assert urls_of(leases) == ["http://a.test/1", "http://a.test/2"]
    assert leases[0].request.id == lost.request.id


async def test_a_link_is_admitted_once_per_crawl_however_it_is_spelt(idle, hand):
    for crawlid in ("job", "other"):
        await idle.feed("http://a.test/", crawlid=crawlid, **NO_ROBOTS)
    first, second = await hand.lease()
    links = [
        "http://a.test/",
        "http://b.test/?x=1&y=2",
        "http://b.test/?y=2&x=1&utm_source=z",
        "http://b.test/?x=2&y=2",
    ]

    assert await hand.follow(first, links) == "SASA"
    assert await hand.follow(first, links) == "SSSS"
    assert await hand.follow(second, links) == "SASA"


async def test_a_seed_fed_twice_is_two_requests(idle, hand):
    await idle.feed(["http://a.test/"] * 2, **NO_ROBOTS)
    await idle.feed("http://a.test/", **NO_ROBOTS)

    assert len({lease.request.id for lease in await hand.lease()}) == 3


async def test_each_spider_leases_from_its_own_queues(idle, hand):
    await idle.feed("http://a.test/theirs", spiderid="a:b/c", **NO_ROBOTS)
    await idle.feed("http://a.test/ours", **NO_ROBOTS)

    assert urls_of(await hand.lease()) == ["http://a.test/ours"]
    other = HandCrawler(idle.store, idle.admission, "a:b/c")
    assert urls_of(await other.lease()) == ["http://a.test/theirs"]


async def test_redelivered_records_add_nothing_and_undo_nothing(idle, hand):
    records = [
        IDS | {"urls": [f"http://d{n}.test/" for n in range(700)]} | NO_ROBOTS,
        IDS | {"action": "pause", "uuid": "p"},
        IDS | {"action": "resume", "uuid": "r"},
    ]
    for offset in (0, 1, 2, 0, 1):
        await idle.send(records[offset], Position("topic/0", offset, 1000 + offset))

    info = await idle.ask()
    assert (info["state"], info["total_pending"]) == ("running", 700)
    await hand.settle(*await hand.lease())
    await idle.finished()
    await idle.send(records[0], Position("topic/0", 0, 1000))
    assert (await idle.ask())["state"] == "finished"
    assert len(idle.of_action("pause")) == 1


async def test_a_record_that_was_cut_short_is_completed_by_its_redelivery(idle, monkeypatch):
    record = IDS | {"urls": [f"http://d{n}.test/" for n in range(700)]}
    run, admissions = idle.store.run, []

    async def die_at_the_second_admission(script, *arguments, **fields):
        if script == "admit":
            if admissions:
                raise InterruptedError
            admissions.append(script)
        return await run(script, *arguments, **fields)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(idle.store, "run", die_at_the_second_admission)
        await idle.send(record, Position("topic/0", 0, 0))
    assert 0 < (await idle.ask())["total_pending"] < 700

    await idle.send(record, Position("topic/0", 0, 0))
    assert (await idle.ask())["total_pending"] == 700


async def test_offsets_of_a_topic_that_was_made_anew_are_not_redeliveries(idle):
    record = IDS | {"url": "http://a.test/"}
    for offset, timestamp in ((50, 1000), (0, 2000), (1, 2001), (0, 2000)):
        await idle.send(record, Position("topic/0", offset, timestamp))

    assert (await idle.ask())["total_pending"] == 3
