"""Crawls take turns within a domain."""

from crawlfleet.frontier.admission import AdmissionOptions
from crawlfleet.frontier.requests import Kind, QueuedRequest
from tests.support.hand_crawler import NO_ROBOTS, urls_of


def pages(name, count):
    return [f"http://a.test/{name}{n}" for n in range(count)]


def names(leases):
    return [url.rpartition("/")[2] for url in urls_of(leases)]


async def test_crawls_of_one_priority_alternate_each_in_its_own_order(idle, hand):
    for name, count in (("a", 4), ("b", 2), ("c", 3)):
        await idle.feed(pages(name, count), crawlid=name, **NO_ROBOTS)

    got = [name for _ in range(9) for name in names(await hand.lease(1))]
    assert [sorted(got[:3]), sorted(got[3:6]), sorted(got[6:8]), got[8:]] == [
        ["a0", "b0", "c0"],
        ["a1", "b1", "c1"],
        ["a2", "c2"],
        ["a3"],
    ]


async def test_a_small_crawls_deeper_pages_get_their_turns_beside_a_long_queue(idle, hand):
    await idle.feed(pages("big", 1200), appid="another", **NO_ROBOTS)
    await idle.feed("http://a.test/small0", **NO_ROBOTS)
    # These fill the queue's index.
    await hand.lease(1), await hand.lease(1)

    for level in range(3):
        leases = await hand.lease(2)
        [small] = [lease for lease in leases if lease.request.url.endswith(f"/small{level}")]
        assert small.priority == 1 - 10 * level
        await hand.follow(small, [f"http://a.test/small{level + 1}"])


async def test_a_higher_priority_takes_no_turns_with_a_lower_until_it_has_sunk_to_it(idle, hand):
    await idle.feed(pages("low", 3), crawlid="low", priority=15, **NO_ROBOTS)
    await idle.feed(pages("high", 3), crawlid="high", priority=20, **NO_ROBOTS)
    leases = await hand.lease(3)
    assert names(leases) == ["high0", "high1", "high2"]

    await hand.follow(leases[0], pages("link", 3))
    assert names(await hand.lease()) == ["low0", "link0", "low1", "link1", "low2", "link2"]


async def test_a_pause_a_stop_and_a_retry_leave_the_others_their_turns(idle, hand):
    for name in "abcd":
        await idle.feed(pages(name, 3), crawlid=name, **NO_ROBOTS)
    await hand.settle(*await hand.lease(4), again=0)
    await idle.ask("pause", crawlid="a")
    await idle.ask("stop", crawlid="b")

    assert [name[1] for name in names(await hand.lease())] == list("001122")
    await idle.ask("resume", crawlid="a")
    assert names(await idle.until(hand.lease)) == ["a0", "a1", "a2"]
    assert await idle.redis.exists(*(tag + "cf/shared" for tag in idle.store.tags)) == 0


async def test_turns_are_taken_at_a_limited_site_with_robots_txt(make_cluster, site):
    site.handler = lambda request: f'<a href="{request.path}/next">on</a>'
    cluster = await make_cluster(rate="20/1")
    await cluster.feed([site.url(f"/{n}") for n in range(300)], appid="another", crawlid="big")

    assert (await cluster.crawl(site.url("/small"), maxdepth=2))["total_crawled"] == 3
    assert len(cluster.pages) < 100


async def test_a_crawl_by_importance_keeps_its_order_in_a_shared_queue(idle, hand):
    await idle.feed("http://seed.test/", **NO_ROBOTS)
    [seed] = await hand.lease()
    await idle.feed(pages("other", 3), crawlid="other", **NO_ROBOTS)
    run, links = seed.request.run, pages("link", 3)
    for urls in (links, links[1:], links[2:]):
        found = [QueuedRequest(Kind.LINK, run, 0, url, False, 1) for url in urls]
        items = [idle.admission.item(link) for link in found]
        await idle.admission.admit(AdmissionOptions(run, -9, ranked=True), items)

    assert names(await hand.lease()) == ["other0", "link2", "other1", "link1", "other2", "link0"]
