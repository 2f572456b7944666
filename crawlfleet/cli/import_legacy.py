"""The `import-legacy` command."""

import asyncio
import sys
from typing import Annotated, NoReturn

import typer

from crawlfleet.cli.messages import CLEAR_LINE, counted, tell
from crawlfleet.cli.redis_errors import repeatable
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.adoption import Adoption
from crawlfleet.frontier.prefix import check_prefix
from crawlfleet.frontier.store import open_store
from crawlfleet.plugins.legacy.importer import Importer, Tally, check_distinct
from crawlfleet.plugins.legacy.source import Source
from crawlfleet.streams.kafka_overflow import KafkaOverflow
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.redis_client import Redis, connect
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of

NAMED_MEMBERS = 100
_WORDS = {
    "present": "already here",
    "spilled": "waiting in Kafka for room",
    "skipped": "over a page cap",
    "stopped": "of stopped crawls",
    "expired": "of expired crawls",
    "unreadable": "unreadable",
}


def import_legacy(
    source: Annotated[
        str,
        typer.Argument(
            metavar="REDIS_URL", envvar="LEGACY_REDIS_URL", help="Scrapy Cluster's Redis."
        ),
    ],
    obey_robots: Annotated[
        bool, typer.Option(help="Whether the requests obey robots.txt; Scrapy Cluster's did not.")
    ] = True,
) -> None:
    """Copy a Scrapy Cluster's queues, expiries and stops. Repeatable; the source is only read."""
    settings = load_settings()
    configure_logging(settings, "import-legacy", quiet=True)

    async def main() -> Tally:
        async with connect(source, name="the source URL") as legacy:
            with repeatable():
                async with connect(settings.redis_url) as target:
                    await check_distinct(legacy, target)
                return await _import(legacy, settings, obey_robots=obey_robots)

    if unreadable := asyncio.run(main()).requests["unreadable"]:
        raise CrawlfleetError(
            f"{counted(unreadable, 'member')} could not be read; see above, and feed those again"
        )


async def _import(legacy: Redis, settings: Settings, *, obey_robots: bool) -> Tally:
    def complain(problem: str) -> None:
        count = importer.tally.requests["unreadable"]
        if count <= NAMED_MEMBERS + 1:
            tell(problem if count <= NAMED_MEMBERS else "Further unreadable members are counted")

    async with open_store(settings.redis_url) as store, KafkaOverflow(settings) as overflow:
        await check_prefix(store, settings)
        adoption = Adoption(store, Admission(store, settings, overflow))
        importer = Importer(Source(legacy), adoption, complain, obey_robots=obey_robots)
        tally = importer.tally
        await first_of(importer.run(), _show_progress(tally))
    tell(
        f"{_requests(tally)}; {counted(adoption.crawls, 'open crawl')}, "
        f"{tally.stops:,} stopped, {tally.expiries:,} with an expiry"
    )
    return tally


async def _show_progress(tally: Tally) -> NoReturn:
    live = sys.stderr.isatty()
    while True:
        await asyncio.sleep(0.2 if live else 10)
        line = CLEAR_LINE * live + _requests(tally) + " so far"
        print(line, end="\r" if live else "\n", file=sys.stderr, flush=True)


def _requests(tally: Tally) -> str:
    others = [f"{n:,} {words}" for name, words in _WORDS.items() if (n := tally.requests[name])]
    imported = f"Imported {counted(tally.requests['imported'], 'request')}"
    return imported + (f" ({', '.join(others)})" if others else "")
