"""Moves the crawled topic into a writer, committing only what is durable."""

import asyncio
import logging

from crawlfleet.storage.writer import Writer
from crawlfleet.streams.consumer import Membership
from crawlfleet.streams.errors import OutputError
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.outage import Outage
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import cancel_all

logger = logging.getLogger(__name__)

STOP_SECONDS = 25
_REPEATED = "the next store of this group reads the rest from Kafka again"


async def run_store(settings: Settings, topic: str, group: str, writer: Writer) -> None:
    """Runs until cancelled, and then stores and commits what it holds, within STOP_SECONDS."""
    stopping = asyncio.Event()
    work = asyncio.create_task(_work(settings, topic, group, writer, stopping))
    try:
        await asyncio.shield(work)
    except asyncio.CancelledError:
        stopping.set()
        try:
            await asyncio.wait_for(work, STOP_SECONDS)
        except TimeoutError:
            raise CrawlfleetError(f"could not finish in {STOP_SECONDS} s; {_REPEATED}") from None
        raise
    finally:
        await cancel_all([work])


async def _work(
    settings: Settings, topic: str, group: str, writer: Writer, stopping: asyncio.Event
) -> None:
    def joined() -> None:
        logger.info("Reading %s in the group %s", topic, group)

    outage = Outage("The destination")
    async with Membership(settings, topic, group, joined, report_gaps=True) as member:
        ending = False
        while not ending:
            records = await member.next_batch()
            await writer.take(records, member.partitions)
            while True:
                ending = stopping.is_set()
                try:
                    stored = await writer.store_next(ending=ending)
                except OutputError as error:
                    if ending:
                        raise CrawlfleetError(f"{error}. Stopping; {_REPEATED}") from None
                    await outage.wait(error)
                    continue
                outage.over()
                if stored is None:
                    break
                member.mark_handled(stored)
                await member.commit()
