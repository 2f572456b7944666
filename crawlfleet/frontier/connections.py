"""Opens what a service of the cluster works with."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crawlfleet.frontier.prefix import claim_prefix
from crawlfleet.frontier.store import Store, open_store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.streams.kafka_overflow import KafkaOverflow
from crawlfleet.streams.kafka_sink import KafkaSink
from crawlfleet.utils.settings import Settings


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[tuple[Store, Sink, Overflow]]:
    """Waits for Redis and Kafka for as long as that takes."""
    async with open_store(settings.redis_url, service=True) as store:
        await claim_prefix(store, settings)
        async with KafkaSink(settings) as sink, KafkaOverflow(settings) as overflow:
            yield store, sink, overflow
