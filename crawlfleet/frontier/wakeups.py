"""Tells idle services at once that a partition has work. They also look once a second."""

from collections.abc import Callable
from typing import NoReturn

from crawlfleet.frontier.store import Store
from crawlfleet.utils.redis_client import persist

MONITOR = "monitor"


def spider_channel(spider: str) -> str:
    return f"spider/{spider}"


async def listen(store: Store, channel: str, wake: Callable[[int], None]) -> NoReturn:
    """Call `wake` with each partition that has news, and with all after a gap in listening."""
    partitions = {tag.encode(): partition for partition, tag in enumerate(store.tags)}

    async def subscription() -> None:
        async with store.redis.pubsub() as pubsub:
            await pubsub.subscribe(f"cf/wake/{channel}")
            while True:
                message = await pubsub.get_message(timeout=30)
                if message is None:
                    # A connection that died in silence fails once it is written to.
                    await pubsub.ping()
                elif message["type"] == "subscribe":
                    for partition in store.partitions:
                        wake(partition)
                elif message["type"] == "message" and message["data"] in partitions:
                    wake(partitions[message["data"]])

    while True:
        await persist(subscription, store.outage)
