"""Limits per domain: a crawler's defaults, and operators' rules and bans."""

from crawlfleet.frontier.options import escape
from crawlfleet.frontier.store import Store
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.rates import Window, parse_rate
from crawlfleet.utils.settings import Settings


def default_policy(settings: Settings, spiderid: str) -> Record:
    """What holds for a domain with no rule, as include/limits.lua reads it."""
    scope = [escape(spiderid) if settings.limit_per_spider else "", escape(settings.egress_label)]
    return {
        "windows": _in_milliseconds(parse_rate(settings.rate)),
        "concurrency": settings.domain_concurrency,
        "burst": settings.burst,
        "scope": "/".join([*scope, ""]) if any(scope) else "",
    }


async def update_rule(
    store: Store,
    domain: str,
    *,
    windows: tuple[Window, ...] | None = None,
    concurrency: int | None = None,
) -> None:
    """What is None stays as it was. A window of 0 hits holds the domain."""
    given = {
        "windows": None if windows is None else _in_milliseconds(windows),
        "concurrency": concurrency,
    }
    rule = {name: value for name, value in given.items() if value is not None}
    await store.run("set_rule", store.partition_of(domain), domain=domain, rule=rule)


async def remove_rule(store: Store, domain: str) -> None:
    await store.run("set_rule", store.partition_of(domain), domain=domain, rule=False)


async def set_ban(store: Store, domain: str, *, banned: bool) -> None:
    """A ban covers every queue at or under the name, so every partition has it."""
    for partition in store.partitions:
        reply = await store.run("set_rule", partition, domain=domain, ban=banned)
        more = not banned
        while more:
            more = (await store.run("wake_banned", partition, before=reply["now"]))["more"]


def _in_milliseconds(windows: tuple[Window, ...]) -> list[tuple[int, float]]:
    return [(hits, seconds * 1000) for hits, seconds in windows]
