"""A Redis belongs to one TOPIC_PREFIX."""

import asyncio

import pytest

from crawlfleet.frontier import prefix
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.prefix import claim_prefix, keep_prefix
from crawlfleet.frontier.store import open_store
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings
from tests.support.fleet import command
from tests.support.servers import free_port

pytestmark = pytest.mark.documented_rights

OLD = Settings(topic_prefix="old")
MOVING = Settings(topic_prefix="new", previous_topic_prefix="old")


async def test_a_service_with_another_prefix_does_not_start(redis_url):
    async with open_store(redis_url) as store:
        await claim_prefix(store, OLD)
    env = {
        "CRAWLFLEET_REDIS_URL": redis_url,
        "CRAWLFLEET_KAFKA_HOSTS": f"127.0.0.1:{free_port()}",
        "CRAWLFLEET_REST_PORT": str(free_port()),
    }
    for service in ("crawler", "rest"):
        done = command(service, env=env)
        assert done.returncode == 2 and "CRAWLFLEET_TOPIC_PREFIX=old" in done.stderr
        assert "CRAWLFLEET_PREVIOUS_TOPIC_PREFIX=old" in done.stderr


async def test_the_prefix_is_changed_on_purpose_once_no_service_runs(redis_url, monkeypatch):
    monkeypatch.setattr(prefix, "LAPSE_SECONDS", 0)
    monkeypatch.setattr(prefix, "CHECK_SECONDS", 0.01)
    async with open_store(redis_url) as store:
        await claim_prefix(store, OLD)
        heartbeat = Heartbeat(store, "crawler")
        await heartbeat.report()
        with pytest.raises(UsageError, match="a crawler still runs"):
            await claim_prefix(store, MOVING)

        await heartbeat.report(leaving=True)
        await asyncio.gather(claim_prefix(store, MOVING), claim_prefix(store, MOVING))
        await claim_prefix(store, Settings(topic_prefix="new"))
        for check in (claim_prefix, keep_prefix):
            with pytest.raises(UsageError, match="TOPIC_PREFIX new, not old"):
                await check(store, OLD)


async def test_the_prefix_stays_while_requests_wait_in_its_overflow(make_cluster):
    cluster = await make_cluster(crawlers=0, max_queued=16)
    await claim_prefix(cluster.store, OLD)
    await cluster.feed([f"http://a.test/{n}" for n in range(20)])
    with pytest.raises(UsageError, match=r"old\.overflow"):
        await claim_prefix(cluster.store, MOVING)
