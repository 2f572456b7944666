"""A mistyped or reused crawlid, and an action that comes too late."""

from tests.support.hand_crawler import NO_ROBOTS
from tests.support.replies import warnings_of


async def finish(idle, hand, urls, count, **fields):
    await idle.feed(urls, **NO_ROBOTS | fields)
    await hand.settle(*await hand.lease())
    return await idle.finished(count=count)


async def test_an_action_on_an_unknown_crawl_says_so_and_need_not_leave_a_trace(idle, hand):
    replies = [await idle.ask(action, must_exist=True) for action in ("pause", "resume", "stop")]
    assert [reply["state"] for reply in replies] == ["unknown"] * 3
    for pattern in ("*cf/run/*", "*cf/crawl/*"):
        assert [key async for key in idle.redis.scan_iter(pattern)] == []

    await idle.feed("http://a.test/", **NO_ROBOTS)
    assert "state" not in await idle.ask("pause", must_exist=True)
    assert await hand.lease() == []


async def test_a_stop_that_overtakes_its_seed_still_binds_it(idle, hand):
    assert (await idle.ask("stop"))["state"] == "unknown"
    await idle.feed("http://a.test/", **NO_ROBOTS)
    [seed] = await hand.lease()
    assert await hand.follow(seed, ["http://a.test/1"]) == "R"


async def test_a_pause_after_the_finish_changes_nothing(idle, hand):
    await finish(idle, hand, "http://a.test/", 1)
    assert (await idle.ask("pause"))["state"] == (await idle.ask())["state"] == "finished"
    assert (await finish(idle, hand, "http://b.test/", 2))["total_crawled"] == 2


async def test_a_crawl_whose_last_page_arrives_during_a_pause_is_finished(idle, hand):
    await idle.feed("http://a.test/", **NO_ROBOTS)
    [seed] = await hand.lease()
    await idle.ask("pause")
    await hand.settle(seed)
    await idle.finished()
    assert (await idle.ask())["state"] == "finished"


async def test_a_seed_that_a_finished_crawl_has_had_is_a_warning_and_a_new_one_is_not(idle, hand):
    assert (await finish(idle, hand, ["http://a.test/"] * 2, 1))["warnings"] == []
    assert (await finish(idle, hand, "http://b.test/", 2))["warnings"] == []

    event = await finish(idle, hand, ["http://c.test/", "http://a.test/"], 3)
    warning = warnings_of(event)["fed_again"]
    assert (warning["count"], warning["example"]) == (1, "http://a.test/")
    assert "new crawlid" in warning["message"] and warning in (await idle.ask())["warnings"]
    assert (await finish(idle, hand, "http://a.test/", 4, incremental=True))["warnings"] == []
