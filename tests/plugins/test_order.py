"""The later request wins, though Kafka's partitions bring requests in any order."""

import itertools
import json

import pytest
import redis
from kafka import KafkaProducer

from crawlfleet.frontier.crawls import Position
from tests.support.hand_crawler import NO_ROBOTS
from tests.support.loop_cluster import IDS
from tests.support.processes import wait_for

BAN, UNBAN = {"action": "blacklist-update"}, {"action": "blacklist-remove"}
REMOVE = {"action": "domain-remove"}
PAUSE, RESUME, STOP = ({"action": name, "uuid": name} for name in ("pause", "resume", "stop"))
SEED = {"url": "http://a.test/"} | NO_ROBOTS


def update(**fields):
    return {"action": "domain-update"} | fields


def about(domain, request):
    return {"appid": "ops", "uuid": domain, "domain": domain} | request


async def state_of(cluster, domain):
    """The domain's rule, and whether each partition has it banned."""
    tags = cluster.store.tags
    rule = await cluster.redis.hget(tags[cluster.store.partition_of(domain)] + "cf/rules", domain)
    banned = {bool(await cluster.redis.hexists(tag + "cf/bans", domain)) for tag in tags}
    return rule and json.loads(rule), banned


@pytest.mark.parametrize(
    ("requests", "rule", "banned"),
    [
        ([BAN, UNBAN], None, False),
        ([BAN, UNBAN, BAN], None, True),
        ([update(rate="1/9"), update(rate="2/1"), BAN], {"windows": [[2, 1000]]}, True),
        (
            [update(rate="1/9", concurrency=3), REMOVE, update(concurrency=5)],
            {"concurrency": 5},
            False,
        ),
        (
            [update(concurrency=3), update(adaptive=False)],
            {"concurrency": 3, "adaptive": False},
            False,
        ),
    ],
)
async def test_requests_in_any_order_leave_what_they_would_in_order(idle, requests, rule, banned):
    for number, order in enumerate(itertools.permutations(range(len(requests)))):
        domain = f"d{number}.test"
        for n in order:
            await idle.send(about(domain, requests[n]), Position(f"in/{n}", number, 1000 + n))
        assert await state_of(idle, domain) == (rule, {banned})


@pytest.mark.parametrize("banned", [False, True])
async def test_a_change_and_its_reverse_in_one_millisecond_cancel_out(idle, banned):
    for number, pair in enumerate([(BAN, UNBAN), (UNBAN, BAN)]):
        domain = f"d{number}.test"
        await idle.send(about(domain, BAN if banned else UNBAN), Position("in/7", number, 900))
        for n, request in enumerate(pair):
            await idle.send(about(domain, request), Position(f"in/{n}", number, 1000))
        assert await state_of(idle, domain) == (None, {banned})


async def test_within_a_partition_the_offset_decides_whatever_the_clocks_say(idle):
    await idle.send(about("a.test", BAN), Position("in/0", 0, 5000))
    await idle.send(about("a.test", UNBAN), Position("in/0", 1, 1000))
    assert await state_of(idle, "a.test") == (None, {False})


async def test_the_reply_to_an_overtaken_request_says_so(idle):
    await idle.send(about("a.test", UNBAN), Position("in/0", 0, 1001))
    await idle.send(about("a.test", BAN), Position("in/1", 0, 1000))
    await idle.until(lambda: len(idle.events) == 2)
    assert [event.get("superseded") for event in idle.events] == [None, True]


@pytest.mark.parametrize(
    ("requests", "state", "pending"),
    [
        ([SEED, PAUSE, RESUME], "running", 1),
        ([SEED, RESUME, PAUSE], "paused", 1),
        ([SEED, PAUSE, STOP], "stopped", 0),
        ([SEED | {"expires": 4 * 10**9}, SEED | {"expires": 0}], "running", 2),
    ],
)
async def test_a_crawl_is_left_as_its_latest_request_asked(idle, requests, state, pending):
    for number, order in enumerate(itertools.permutations(range(len(requests)))):
        crawl = IDS | {"crawlid": f"c{number}"}
        for n in order:
            await idle.send(crawl | requests[n], Position(f"in/{n}", number, 1000 + n))
        info = await idle.ask(crawlid=crawl["crawlid"])
        assert (info["state"], info["total_pending"]) == (state, pending), order
        assert not info.get("expires")


async def test_a_seed_that_its_stop_overtook_is_counted(idle, hand):
    await idle.send(IDS | STOP, Position("in/1", 0, 1001))
    await idle.send(IDS | SEED, Position("in/0", 0, 1000))
    assert await hand.lease() == []
    assert (await idle.ask())["skipped"] == {"stopped": 1}


def test_records_with_no_key_reach_two_monitors_and_the_later_wins(make_fleet, redis_server):
    fleet = make_fleet(crawlers=0)
    fleet.start("kafka-monitor")
    wait_for(lambda: fleet.logs().count("reading " + fleet.topics.incoming) == 2)
    producer = KafkaProducer(bootstrap_servers=list(fleet.settings.kafka_hosts))
    for number, request in itertools.product(range(40), (BAN, UNBAN)):
        if request is BAN or number % 2:
            value = json.dumps(about(f"d{number}.test", request)).encode()
            producer.send(fleet.topics.incoming, value)
    producer.close()

    wait_for(lambda: len(fleet.events) == 60)
    with redis.from_url(redis_server.url, decode_responses=True) as client:
        assert set(client.hkeys("cf/bans")) == {f"d{number}.test" for number in range(0, 40, 2)}
