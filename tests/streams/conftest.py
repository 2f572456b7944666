import asyncio

import pytest

from crawlfleet.streams.topics import Topics
from crawlfleet.utils.settings import Settings


@pytest.fixture
def settings(kafka_hosts, topic_prefix):
    return Settings(kafka_hosts=kafka_hosts, topic_prefix=topic_prefix, kafka_incoming_partitions=2)


@pytest.fixture
def topics(topic_prefix):
    return Topics(Settings(topic_prefix=topic_prefix))


@pytest.fixture
async def background():
    """Starts a task that is cancelled when the test ends."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.ensure_future(coroutine))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
