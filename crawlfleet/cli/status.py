"""`crawlfleet status`: is it running, is it done, what failed, and why is it slow?"""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from crawlfleet.cli.messages import counted
from crawlfleet.cli.tables import open_console, plain, table
from crawlfleet.overview.activity import Activity
from crawlfleet.overview.observer import Observer, Overview
from crawlfleet.utils.config import load_settings

WATCH_SECONDS = 2
CRAWL_ROWS = 15
ROWS = 5


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Show it anew every 2 s.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
) -> None:
    """Show crawls, services and failures, and what holds work back."""
    overview = asyncio.run(_show(Observer(load_settings()), watch, as_json))
    if not (overview.redis_connected and overview.kafka_connected):
        raise typer.Exit(1)


async def _show(observer: Observer, watch: bool, as_json: bool) -> Overview:
    console = open_console()
    with ExitStack() as stack:
        show: Callable[[Group], None] = console.print
        if watch and console.is_terminal and not as_json:
            live = stack.enter_context(Live(console=console, screen=True, auto_refresh=False))
            show = partial(live.update, refresh=True)
        try:
            while True:
                overview = await observer.overview()
                if as_json:
                    print(json.dumps(asdict(overview)), flush=True)
                else:
                    show(Group(*_render(overview)))
                if not watch:
                    return overview
                await asyncio.sleep(WATCH_SECONDS)
        finally:
            await observer.aclose()


def _render(overview: Overview) -> Iterator[RenderableType]:
    activity = overview.activity
    if activity:
        yield plain(
            f"{counted(activity.open_crawls, 'open crawl')}, {activity.queued:,} queued, "
            f"{activity.pages_per_second:,.1f} pages/s",
            "bold",
        )
        roles = Counter(
            f"{'renderer' if node.renders else 'crawler'} ({node.spiderid})"
            if node.spiderid
            else node.role
            for node in activity.services
        )
        yield plain(f"Services: {', '.join(f'{n} {role}' for role, n in roles.items()) or 'none'}")
    if behind := [f"{lag.group} {lag.records:,}" for lag in overview.lags if lag.records]:
        yield plain(f"Kafka lag: {', '.join(behind)}")
    if overview.causes:
        yield ""
    for cause in overview.causes:
        label = plain("STALL ", "bold red") if cause.stalls else plain("slow  ", "yellow")
        yield Text.assemble(label, plain(cause.message))
    for section in _tables(activity) if activity else ():
        if section.row_count:
            yield from ("", section)


def _tables(activity: Activity) -> Iterator[Table]:
    yield table(
        ("App", "Crawl", "State", "Pages", "Failed", "Waiting", "Domains", "Time"),
        (
            (
                *(c.appid, c.crawlid, c.state, c.crawled, c.failed),
                *(c.pending + c.spilled, c.domains, timedelta(seconds=int(c.seconds))),
            )
            for c in activity.crawls[:CRAWL_ROWS]
        ),
    )
    yield table(
        ("Domain", "Crawl", "Waiting", "Rate", "Held back by"),
        ((d.domain, d.crawlid, d.pending, d.rate, d.held_by) for d in activity.domains[:ROWS]),
    )
    yield table(
        ("Latest failures", "Crawl", "Cause"),
        ((f.url, f.crawlid, f"{f.outcome}: {f.text}") for f in activity.latest.failures[:ROWS]),
    )
