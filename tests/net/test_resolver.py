import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import pytest
from redis.crc import key_slot

from crawlfleet.net import dns_query, dns_store
from crawlfleet.net import resolver as resolver_module
from crawlfleet.net.dns_store import HASH, KEYS, Loader
from crawlfleet.net.resolver import Resolver
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.redis_client import connect
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import host_of, parse_seed
from tests.net.fetching import failure, until

HOME = ["127.0.0.1"]


@pytest.fixture
async def redis(redis_url):
    async with connect(redis_url) as redis:
        yield redis


@pytest.fixture
async def make(dns, redis):
    """Each resolver has its own cache, as another crawler would."""
    async with AsyncExitStack() as stack:

        def make(allow="127.0.0.0/8,::1/128"):
            resolver = Resolver(Settings(dns_servers=dns.address, allow_networks=allow), redis)
            stack.push_async_callback(resolver.close)
            return resolver

        yield make


async def test_600_slow_lookups_succeed_and_a_second_crawler_asks_for_none(make, dns):
    dns.delay, names, first = 0.2, [f"h{n}.test" for n in range(600)], make()
    assert await asyncio.gather(*map(first.resolve, names)) == [HOME] * 600
    await first.close()
    dns.queries.clear()
    assert await asyncio.gather(*map(make().resolve, names)) == [HOME] * 600
    assert dns.queries == []


async def test_crawlers_that_want_one_name_at_once_send_one_query(make, dns):
    dns.delay = 0.1
    calls = [asyncio.create_task(r.resolve("a.test")) for r in [make(), make(), make()] * 5]
    await until(lambda: dns.queries)
    calls[0].cancel()
    assert await asyncio.gather(*calls[1:]) == [HOME] * 14
    assert Counter(dns.queries) == {("a.test", "A"): 1, ("a.test", "AAAA"): 1}


async def test_the_claim_of_a_dead_crawler_lapses(make, redis, monkeypatch):
    monkeypatch.setattr(dns_store, "CLAIM_SECONDS", 0.1)
    await dns_store.claim(redis, ["a.test"])
    assert await make().resolve("a.test") == HOME


async def test_a_ttl_of_one_second_is_honoured(make, dns):
    dns.ttl, resolver = 1, make()
    assert await resolver.resolve("a.test") == HOME
    dns.records["a.test"] = ["127.0.0.2"]
    await asyncio.sleep(1.2)
    assert await resolver.resolve("a.test") == ["127.0.0.2"]


async def test_all_addresses_come_ipv4_first_for_any_name_a_browser_opens(make, dns):
    dns.records = {"six.test": ["::1"], "both.test": ["::1", "127.0.0.2", "127.0.0.1"]}
    resolver = make()
    assert await resolver.resolve("six.test") == ["::1"]
    assert await resolver.resolve("both.test.") == ["127.0.0.2", "127.0.0.1", "::1"]
    for host in "my_shop.a.test", "ab--c.a.test", "xn--n3h.test":
        assert await resolver.resolve(host) == HOME


async def test_a_missing_name_is_final_shared_and_tried_with_no_search_domain(
    make, dns, monkeypatch
):
    monkeypatch.setenv("LOCALDOMAIN", "corp.test")
    for resolver in make(), make():
        error = await failure(resolver.resolve("intranet"))
        assert (error.kind, error.retry) == ("dns", False)
    assert [name for name, _ in dns.queries] == ["intranet"] * 2


@pytest.mark.parametrize("host", ["a..test", "x" * 64 + ".test", "a." * 200 + "test", "a.onion"])
async def test_a_name_that_dns_cannot_carry_is_final(make, host):
    error = await failure(make().resolve(host))
    assert (error.kind, error.retry) == ("dns", False)


async def test_servfail_and_silence_may_be_retried(make, dns, monkeypatch):
    monkeypatch.setattr(dns_query, "QUERY_SECONDS", 0.7)
    dns.failing, dns.ignored = {"a.test"}, {("b.test", "A"), ("b.test", "AAAA")}
    resolver = make()
    for host in "a.test", "b.test":
        error = await failure(resolver.resolve(host))
        assert (error.kind, error.retry) == ("dns", True)
    dns.failing.clear()
    assert await resolver.resolve("a.test") == HOME


async def test_a_server_that_ignores_aaaa_still_resolves(make, dns, monkeypatch):
    monkeypatch.setattr(dns_query, "SECOND_TYPE_SECONDS", 0.05)
    dns.ignored = {("a.test", "AAAA")}
    assert await make().resolve("a.test") == HOME


async def test_literals_localhost_and_the_hosts_file_stay_on_this_machine(
    make, dns, redis, tmp_path, monkeypatch
):
    (tmp_path / "hosts").write_text("# note\n\n127.0.0.9 Box box.test # ours\nbad line\n")
    monkeypatch.setattr(resolver_module, "HOSTS_FILE", tmp_path / "hosts")
    resolver = make()
    assert await resolver.resolve("box") == ["127.0.0.9"]
    assert await resolver.resolve("localhost") == ["127.0.0.1", "::1"]
    assert await resolver.resolve("localhost", "127.0.0.3") == ["127.0.0.3"]
    assert await resolver.resolve("::1", "127.0.0.3") == ["::1"]
    await resolver.close()
    assert (dns.queries, await redis.dbsize()) == ([], 0)


async def test_a_hint_needs_no_query_beats_the_cache_and_is_shared_briefly(make, dns, redis):
    dns.records["gone.test"], resolver = [], make()
    await failure(resolver.resolve("gone.test"))
    await resolver.resolve("old.test")
    dns.queries.clear()
    hosts = "gone.test", "old.test", "new.test"
    for host in hosts:
        assert await resolver.resolve(host, "127.0.0.7") == ["127.0.0.7"]
        assert await resolver.resolve(host) == ["127.0.0.7"]
    await resolver.close()
    assert await asyncio.gather(*map(make().resolve, hosts)) == [["127.0.0.7"]] * 3
    assert dns.queries == []
    assert 0 < await redis.ttl(HASH) <= 300


async def test_a_hint_outlasts_a_query_that_was_under_way(make, dns):
    dns.delay, resolver = 0.2, make()
    lookup = asyncio.create_task(resolver.resolve("a.test"))
    await until(lambda: dns.queries)
    await resolver.resolve("a.test", "127.0.0.7")
    await lookup
    await resolver.close()
    assert await resolver.resolve("a.test") == await make().resolve("a.test") == ["127.0.0.7"]


async def test_the_guard_covers_literals_names_hints_and_loaded_entries(make, dns, redis):
    dns.records = {"name.test": ["127.0.2.1"], "mixed.test": ["127.0.2.1", "127.0.1.1"]}
    await Loader(redis, 60).add([("loaded.test", "127.0.2.1")])
    resolver = make(allow="127.0.1.0/24")
    literals = "127.0.2.1", "2130706945", "0x7f000201", "[::ffff:127.0.2.1]"
    for text in *literals, "name.test", "loaded.test", "localhost":
        assert (
            await failure(resolver.resolve(host_of(parse_seed(text))))
        ).kind == "private_address"
    assert (await failure(resolver.resolve("mixed.test", "127.0.2.1"))).kind == "private_address"
    assert (await failure(resolver.resolve("mixed.test", "nonsense"))).kind == "dns"
    assert await resolver.resolve("mixed.test") == ["127.0.1.1"]


async def test_an_evicted_host_or_retired_channel_costs_no_answer(make, dns, redis, monkeypatch):
    monkeypatch.setattr(resolver_module, "CACHE_HOSTS", 1)
    monkeypatch.setattr(dns_query, "CHANNEL_SECONDS", 0)
    resolver = make()
    for host in "a.test", "b.test":
        assert await resolver.resolve(host) == HOME
    await Loader(redis, 60).add([("a.test", "127.0.0.2"), ("b.test", "127.0.0.2")])
    assert await resolver.resolve("b.test") == HOME
    assert await resolver.resolve("a.test") == ["127.0.0.2"]


async def test_a_full_redis_still_serves_and_a_dead_one_is_done_without(make, redis, redis_server):
    await Loader(redis, 60).add([("known.test", "127.0.0.5")])
    await Loader(redis, 0.001).add([("stale.test", "127.0.0.5")])
    await redis.config_set("maxmemory", 1)
    resolver = make()
    assert await resolver.resolve("a.test") == HOME
    assert await resolver.resolve("known.test") == ["127.0.0.5"]
    assert await dns_store.sweep(redis) == 1
    redis_server.finish(0)
    for host in "b.test", "c.test":
        assert await resolver.resolve(host) == HOME


async def test_the_sweep_deletes_only_what_expired_and_the_keys_expire_too(redis):
    await Loader(redis, 60).add([("keep.test", "127.0.0.1")])
    await Loader(redis, 0.001).add((f"h{n}.test", "127.0.0.1") for n in range(1200))
    await asyncio.sleep(0.01)
    assert [await dns_store.sweep(redis) for _ in range(2)] == [1200, 0]
    assert await redis.hkeys(HASH) == await redis.zrange(KEYS[1], 0, -1) == [b"keep.test"]
    assert all([0 < await redis.ttl(key) <= 60 for key in KEYS])
    assert len({key_slot(key.encode()) for key in KEYS}) == 1


@pytest.mark.parametrize("server", ["127.0.0.1:dns", "127.0.0.1:99999", "udp://127.0.0.1"])
def test_a_bad_dns_server_is_a_usage_error(server):
    with pytest.raises(UsageError, match="DNS_SERVERS"):
        dns_query.Querier((server,))
