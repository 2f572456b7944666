"""Reads what crawls are waiting for: sites that are down, and crawlers that have stepped back."""

import time

from crawlfleet.frontier import calls
from crawlfleet.frontier.nodes import Awaited, live_nodes
from crawlfleet.frontier.runs import Run
from crawlfleet.frontier.store import Store

LISTED = 20


async def awaited_sites(store: Store, run: str | None = None) -> list[Awaited]:
    """Those of one run or of all, the one to be given up first at the top."""
    parts = await calls.everywhere(calls.read_awaited, store, limit=LISTED, run=run)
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
    nodes = await live_nodes(store)
    crawlers = [n.awaits for n in nodes if n.awaits and n.spiderid == run.crawl.spiderid]
    return crawlers[:LISTED] + await awaited_sites(store, run.id)


def describe(awaited: Awaited) -> str:
    """For people, in this machine's time zone."""
    what = awaited["name"]
    if awaited["kind"] == "crawler":
        what = f"the network of the crawler on {what}"
    return f"waiting for {what} {until_text(awaited)}: {awaited['cause']}"


def until_text(awaited: Awaited) -> str:
    until = awaited["until"]
    return time.strftime("until %H:%M:%S", time.localtime(until)) if until else "until it works"
