"""Keeps a crawler within its budgets, by the number of leases that it may have at once."""

import asyncio
import logging
import time
from dataclasses import replace
from typing import NoReturn

from crawlfleet.crawler.budgets import machine
from crawlfleet.crawler.budgets.gauges import Gauge, LagGauge, MemoryGauge, RateGauge
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of

logger = logging.getLogger(__name__)

# For Redis, Kafka, DNS, logs and imports.
OTHER_FILES = 64
BUSY_TICK_SECONDS = 0.05
IDLE_TICK_SECONDS = 0.2
# A budget that binds does so in bursts, and is shown as binding between them.
SHOWN_SECONDS = 3
LOG_SECONDS = 300


async def keep_budgets(runtime: Runtime) -> None:
    """Runs until cancelled. Raises UsageError for a budget that cannot be worked out."""
    settings, client = runtime.settings, runtime.client
    most, idle = share_sockets(settings)
    client.limit_idle(idle)
    gauges: list[Gauge] = [MemoryGauge(runtime.memory, most)]
    if settings.cpu_percent < 100:
        reason = f"CPU_PERCENT ({settings.cpu_percent:g})"
        gauges.append(RateGauge(reason, time.process_time, settings.cpu_percent / 100, most))
    if rate := machine.bytes_per_second(settings.bandwidth):
        reason = f"BANDWIDTH ({settings.bandwidth})"
        gauges.append(RateGauge(reason, lambda: client.bytes_received, rate, most))
    lags = [LagGauge(settings, most)] if settings.lag_group else []
    # Nothing is leased until the gauges have been read once.
    runtime.leases.set_capacity(0)
    await first_of(_steer(runtime, [*lags, *gauges], most), *(lag.watch() for lag in lags))


def share_sockets(settings: Settings) -> tuple[int, int]:
    """How many requests may be in flight, and connections idle. Raises the open-file limit."""
    sockets = settings.concurrency + settings.idle_connections
    sockets = min(sockets, settings.max_sockets or sockets)
    # A request may try a host's next address while it waits for the first.
    wanted = sockets + min(sockets, settings.concurrency) + OTHER_FILES
    files = machine.raise_open_files(wanted)
    if files < wanted:
        sockets = max(1, min(sockets, (files - OTHER_FILES) * 3 // 4))
    most = min(settings.concurrency, sockets - min(sockets // 4, settings.idle_connections))
    if files < wanted:
        logger.warning(
            "this process may open %d files and needs %d, so it keeps %d requests in flight and "
            "%d connections idle; raise the hard limit (ulimit -Hn) or lower CONCURRENCY",
            *(files, wanted, most, sockets - most),
        )
    return most, sockets - most


async def _steer(runtime: Runtime, gauges: list[Gauge], most: int) -> NoReturn:
    leases, heartbeat = runtime.leases, runtime.heartbeat
    bound_at = -float(SHOWN_SECONDS)
    reason: str | None = None
    since: float | None = None
    logged: dict[str, float] = {}
    while True:
        in_flight, now = leases.in_flight, time.monotonic()
        room, tightest = min((gauge.room(in_flight), i) for i, gauge in enumerate(gauges))
        leases.set_capacity(room)
        if room < most and in_flight >= room:
            reason, bound_at, since = gauges[tightest].reason, now, since or now
        elif runtime.memory.has_waiters:
            reason, bound_at, since = runtime.memory.reason, now, since or now
        elif now - bound_at > SHOWN_SECONDS:
            reason = since = None
        # A moment's wait, as at the start, is no news.
        shown = reason if since and bound_at - since > 1 else None
        if shown != heartbeat.node.held_back:
            heartbeat.node = replace(heartbeat.node, held_back=shown)
        if shown and now >= logged.get(shown, 0):
            logger.warning("this crawler is held back by %s", shown)
            logged[shown] = now + LOG_SECONDS
        await asyncio.sleep(BUSY_TICK_SECONDS if in_flight or reason else IDLE_TICK_SECONDS)
