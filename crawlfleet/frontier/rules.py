"""Limits per domain: a crawler's defaults, and operators' rules and bans."""

from dataclasses import dataclass

from crawlfleet.frontier.options import escape
from crawlfleet.frontier.store import Store
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.rates import Window, format_rate, parse_rate
from crawlfleet.utils.settings import Settings

# An adaptive rule under the default RATE could only ever slow down, which is not what it asks for.
ADAPTIVE_CEILING = (Window(50, 1),)


@dataclass(frozen=True, slots=True)
class Tuning:
    """What the adaptive controller has found out about a domain."""

    rate: str
    reason: str
    safe: str
    """A rate that the site bears."""
    cut: bool
    """It has had to slow down."""
    blocked: bool
    """The site is refusing every request."""
    window_seconds: float | None
    """The length of the longer window that it has inferred."""


def default_policy(settings: Settings, spiderid: str) -> Record:
    """What holds for a domain with no rule, as include/limits.lua reads it."""
    scope = [escape(spiderid) if settings.limit_per_spider else "", escape(settings.egress_label)]
    unset = settings.rate == Settings.model_fields["rate"].default
    return {
        "windows": _in_milliseconds(parse_rate(settings.rate)),
        "concurrency": settings.domain_concurrency,
        "burst": settings.burst,
        "adaptive": settings.adaptive,
        **({"ceiling": _in_milliseconds(ADAPTIVE_CEILING)} if unset else {}),
        "scope": "/".join([*scope, ""]) if any(scope) else "",
    }


async def update_rule(
    store: Store,
    domain: str,
    *,
    windows: tuple[Window, ...] | None = None,
    concurrency: int | None = None,
    adaptive: bool | None = None,
) -> None:
    """What is None stays as it was. A window of 0 hits holds the domain."""
    given = {
        "windows": None if windows is None else _in_milliseconds(windows),
        "concurrency": concurrency,
        "adaptive": adaptive,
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


async def read_tuning(store: Store, domain: str, policy: Record) -> Tuning:
    found = await store.run("read_tuning", store.partition_of(domain), domain=domain, policy=policy)
    return Tuning(
        rate=rate_text(found["windows"]),
        reason=found["reason"],
        safe=rate_text(found["safe"]),
        cut=found["cut"],
        blocked=found["blocked"],
        window_seconds=found["window_ms"] / 1000 if "window_ms" in found else None,
    )


async def claim_address(store: Store, settings: Settings, address: str) -> tuple[bool, float]:
    """Whether a turn under ADDRESS_RATE was taken, and the seconds until it or until a retry."""
    gap = max(seconds / hits for hits, seconds in parse_rate(settings.address_rate))
    name = f"{escape(settings.egress_label)}/{address}"
    found = await store.run("claim_address", store.partition_of(name), address=name, gap=gap * 1000)
    return "wait" in found, found.get("wait", found.get("later")) / 1000


def rate_text(windows: list[tuple[int, float]]) -> str:
    """Of windows as a script gives them."""
    return format_rate(tuple(Window(hits, ms / 1000) for hits, ms in windows))


def _in_milliseconds(windows: tuple[Window, ...]) -> list[tuple[int, float]]:
    return [(hits, seconds * 1000) for hits, seconds in windows]
