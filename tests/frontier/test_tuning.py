"""The adaptive controller and back-off, on a simulated clock."""

import pytest

from crawlfleet.frontier.store import open_store
from tests.support.simulation import Site, simulate

KINDS_OF_SITE = [
    {"phase": phase, "counts_refused": counts, "retry_after": retry_after}
    for phase in (None, 0, 0.25, 0.55, 0.8)
    for counts in (False, True)
    for retry_after in (False, True)
]


@pytest.fixture
async def redis(redis_server):
    async with open_store(redis_server.url) as store:
        yield store.redis


async def test_it_settles_just_under_a_hidden_limit(redis):
    for kind in KINDS_OF_SITE:
        history = await simulate(redis, Site(((20, 1),), **kind), 80)
        assert 14 <= history.served(20, 80) <= 20, kind
        assert history.refused(0, 80) < 0.05, kind


@pytest.mark.parametrize("windows", [((20, 1), (100, 20)), ((100, 20),)])
async def test_it_infers_a_longer_window_and_keeps_to_it(redis, windows):
    for kind in KINDS_OF_SITE:
        history = await simulate(redis, Site(windows, **kind), 300)
        assert history.refused(60, 120) < 0.05 and history.refused(120, 300) < 0.05, kind
        assert history.served(60, 300) > 3.5, kind
        assert history.reason in ("adaptive_window", "back_off", "retry_after"), kind


async def test_it_learns_an_hourly_quota(redis):
    history = await simulate(redis, Site(((20, 1), (3000, 3600))), 6 * 3600)
    assert history.refused(3 * 3600, 6 * 3600) < 0.01
    assert history.served(3 * 3600, 6 * 3600) * 3600 > 2400


async def test_it_goes_below_one_request_a_second(redis):
    history = await simulate(redis, Site(((1, 5),)), 1800)
    assert history.refused(600, 1800) < 0.05 and history.served(600, 1800) > 0.14


async def test_a_standard_retry_after_is_not_taken_for_a_window(redis):
    for phase in (None, 0, 0.25, 0.55, 0.8):
        history = await simulate(redis, Site(((20, 1),), phase, retry_after=3), 120)
        assert history.served(20, 120) > 14, phase


async def test_it_starts_at_one_a_second_and_stops_at_the_ceiling(redis):
    history = await simulate(redis, Site(), 60, rate="10/1", burst=True)
    assert history.served(0, 2) == 1
    assert 9.5 < history.served(20, 60) <= 10
    assert (history.rate, history.reason) == ("10/1", "default")


async def test_failures_under_five_percent_do_not_hold_it_back(redis):
    history = await simulate(redis, Site(noise=0.03), 200, rate="40/1")
    assert history.served(60, 200) > 32


async def test_failures_well_over_five_percent_do(redis):
    history = await simulate(redis, Site(noise=0.2), 200, rate="40/1")
    assert history.served(60, 200) < 4


async def test_rising_latency_slows_it_before_anything_is_refused(redis):
    history = await simulate(redis, Site(capacity=15), 200, domain_concurrency=64)
    assert 9 < history.served(30, 200) < 14


async def test_pages_that_are_slow_at_any_rate_do_not(redis):
    history = await simulate(redis, Site(slower_from=20), 120, rate="40/1", domain_concurrency=64)
    assert history.served(90, 120) > 35


async def test_a_window_inferred_from_an_outage_is_forgotten(redis):
    history = await simulate(redis, Site(outage=(20, 40)), 900, rate="20/1")
    assert history.served(20, 40) == 0 and history.served(60, 120) < 10
    assert history.reason == "default"


async def test_back_off_slows_a_fixed_rate_and_recovers_gradually(redis):
    history = await simulate(redis, Site(outage=(5, 10)), 120, adaptive=False, rate="20/1")
    assert sum(not served for _, served in history.hits) < 10
    assert 0 < history.served(10, 30) < 5
    assert history.served(100, 120) > 19


async def test_back_off_slows_even_a_very_low_rate(redis):
    history = await simulate(redis, Site(outage=(0, 1e6)), 2400, adaptive=False, rate="1/120")
    assert len(history.hits) <= 10
