"""Limits per domain: a crawler's defaults, and operators' rules and bans."""

from dataclasses import dataclass
from typing import Literal

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import Policy, Rule, Windows
from crawlfleet.frontier.crawls import Position, describe_position
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.store import Store
from crawlfleet.utils.rates import Window, format_rate, parse_rate
from crawlfleet.utils.settings import Settings

# RATE is the most that an adaptive domain may reach. The default RATE would leave no room to speed
# up, so an adaptive rule gets this ceiling instead.
ADAPTIVE_CEILING = (Window(50, 1),)


@dataclass(frozen=True, slots=True)
class Tuning:
    """What the adaptive controller has found out about a domain."""

    rate: str
    reason: str
    safe: str
    """A rate that the site accepts."""
    cut: bool
    """It has had to slow down."""
    blocked: bool
    """The site is refusing every request."""
    window_seconds: float | None
    """The length of the longer window that it has inferred."""


def default_policy(settings: Settings, spiderid: str) -> Policy:
    """The limits for a domain that has no rule."""
    scope = [escape(spiderid) if settings.limit_per_spider else "", escape(settings.egress_label)]
    unset = settings.rate == Settings.model_fields["rate"].default
    policy: Policy = {
        "windows": _in_milliseconds(parse_rate(settings.rate)),
        "concurrency": settings.domain_concurrency,
        "burst": settings.burst,
        "adaptive": settings.adaptive,
        "scope": "/".join([*scope, ""]) if any(scope) else "",
    }
    if unset:
        policy["ceiling"] = _in_milliseconds(ADAPTIVE_CEILING)
    return policy


async def update_rule(
    store: Store,
    domain: str,
    position: Position,
    *,
    windows: tuple[Window, ...] | None = None,
    concurrency: int | None = None,
    adaptive: bool | None = None,
) -> bool:
    """What is None stays as it was. A window of 0 hits makes all requests to the domain wait.

    This and the next two return whether a later request had already set all or part of it.
    """
    rule: Rule = {}
    if windows is not None:
        rule["windows"] = _in_milliseconds(windows)
    if concurrency is not None:
        rule["concurrency"] = concurrency
    if adaptive is not None:
        rule["adaptive"] = adaptive
    return await _set_rule(store, domain, position, rule)


async def remove_rule(store: Store, domain: str, position: Position) -> bool:
    return await _set_rule(store, domain, position, False)


async def set_ban(store: Store, domain: str, position: Position, *, banned: bool) -> bool:
    """A ban covers every queue at or under the name, so every partition has it."""
    record = describe_position(position)
    for partition in store.partitions:
        reply = await calls.set_rule(store, partition, domain=domain, record=record, ban=banned)
        more = not banned
        while more:
            more = (await calls.wake_banned(store, partition, before=reply["now"]))["more"]
    return reply["superseded"]


async def _set_rule(
    store: Store, domain: str, position: Position, rule: Rule | Literal[False]
) -> bool:
    partition, record = store.partition_of(domain), describe_position(position)
    reply = await calls.set_rule(store, partition, domain=domain, record=record, rule=rule)
    return reply["superseded"]


async def read_tuning(store: Store, domain: str, policy: Policy) -> Tuning:
    found = await calls.read_tuning(store, store.partition_of(domain), domain=domain, policy=policy)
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
    found = await calls.claim_address(store, store.partition_of(name), address=name, gap=gap * 1000)
    return found["taken"], found["wait"] / 1000


def rate_text(windows: Windows) -> str:
    """Windows from a script, written as in the setting RATE."""
    return format_rate(tuple(Window(hits, ms / 1000) for hits, ms in windows))


def _in_milliseconds(windows: tuple[Window, ...]) -> list[tuple[int, float]]:
    return [(hits, seconds * 1000) for hits, seconds in windows]
