"""The Kafka monitor: `<prefix>.incoming` and the overflow topic in, Redis out."""

import asyncio
import logging

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.store import Store
from crawlfleet.kafka_monitor.intake import Intake
from crawlfleet.plugins.base import Context
from crawlfleet.streams.consumer import consume
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.streams.topics import Topics
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of

logger = logging.getLogger(__name__)


async def run_kafka_monitor(
    settings: Settings, store: Store, sink: Sink, overflow: Overflow
) -> None:
    """Runs until cancelled."""
    topic, joined = Topics(settings).incoming, asyncio.Event()
    admission, heartbeat = Admission(store, settings, overflow), Heartbeat(store, "kafka-monitor")
    intake = Intake(Context(settings, store), admission, sink, heartbeat)

    async def beat() -> None:
        await joined.wait()
        logger.info("reading %s", topic)
        await heartbeat.beat()

    group = Topics(settings).monitor_group
    await first_of(
        consume(settings, topic, group, intake.take, joined.set), admission.drain(), beat()
    )
