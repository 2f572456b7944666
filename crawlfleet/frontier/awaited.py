"""Reads what crawls are waiting for: sites that are down, crawlers that stepped back, renderers."""

import time

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import AwaitedOrigins
from crawlfleet.frontier.nodes import Awaited, live_nodes
from crawlfleet.frontier.runs import Run
from crawlfleet.frontier.store import Store

LISTED = 20


async def awaited_sites(store: Store, run: str | None = None) -> list[Awaited]:
    """Those of one run or of all, the one to be given up first at the top."""
    return _sites(await calls.everywhere(calls.read_awaited, store, limit=LISTED, run=run))


def _sites(parts: list[AwaitedOrigins]) -> list[Awaited]:
    origins = sorted((o for part in parts for o in part["awaited"]), key=lambda o: o["till"])
    return [
        Awaited(
            kind="site",
            name=origin["origin"],
            cause=origin["cause"],
            since=origin["since"] // 1000,
            until=origin["till"] // 1000,
        )
        for origin in origins[:LISTED]
    ]


async def awaited_by(store: Store, run: Run) -> list[Awaited]:
    """What the run is waiting for: its spider's crawlers first, and then its sites."""
    nodes = [node for node in await live_nodes(store) if node.spiderid == run.crawl.spiderid]
    crawlers = [node.awaits for node in nodes if node.awaits][:LISTED]
    parts = await calls.everywhere(calls.read_awaited, store, limit=LISTED, run=run.id)
    if any(part["renders"] for part in parts) and not any(node.renders for node in nodes):
        cause = "no crawler has a browser; start `crawlfleet crawler --render`"
        since = run.started // 1000
        crawlers.append(
            Awaited(kind="renderer", name="a renderer", cause=cause, since=since, until=None)
        )
    return crawlers + _sites(parts)


def describe(awaited: Awaited) -> str:
    """For people, in this machine's time zone."""
    what = awaited["name"]
    if awaited["kind"] == "crawler":
        what = f"the network of the crawler on {what}"
    return f"waiting for {what} {until_text(awaited)}: {awaited['cause']}"


def until_text(awaited: Awaited) -> str:
    until = awaited["until"]
    if awaited["kind"] == "renderer":
        return "until one starts"
    return time.strftime("until %H:%M:%S", time.localtime(until)) if until else "until it works"
