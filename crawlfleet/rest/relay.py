"""Sends a request to Kafka, and picks up its reply from Redis."""

import asyncio
import time
from contextlib import suppress

from crawlfleet.client.batching import checked
from crawlfleet.frontier.replies import Expected, expect_reply, take_reply
from crawlfleet.overview.observer import Observer, RedisUnavailable
from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.streams.producer import Message, Producer
from crawlfleet.streams.threads import in_thread
from crawlfleet.streams.topics import Topics, crawl_key
from crawlfleet.utils.jsonio import Record

REPLY_SECONDS = 5


class Relay:
    """Raises InvalidRequest, KafkaUnavailable and RedisUnavailable. Call `aclose` at the end."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._settings = observer.settings
        self._producer = Producer(observer.settings)

    async def aclose(self) -> None:
        await self._producer.close()

    async def feed(self, request: Record) -> Record | None:
        """The reply; a `poll_id` if it is late; None for a request that has no reply."""
        # Checking thousands of seeds takes a while.
        data = await in_thread(lambda: checked(request, self._settings.kafka_max_record_bytes))
        if problem := await self._observer.kafka_problem():
            raise KafkaUnavailable(problem)
        expected = None
        if isinstance(request.get("uuid"), str):
            async with self._observer.redis() as store:
                expected = await expect_reply(store, request)
        await self._send(Message(Topics(self._settings).incoming, crawl_key(request), data))
        if expected is None:
            return None
        return await self._await(request["uuid"], expected) or {"poll_id": request["uuid"]}

    async def poll(self, uuid: str, expected: Expected | None = None) -> Record | None:
        async with self._observer.redis() as store:
            return await take_reply(store, uuid, expected)

    async def _send(self, message: Message) -> None:
        seconds = self._settings.kafka_timeout_seconds
        try:
            await asyncio.wait_for(self._producer.deliver([message]), seconds)
        except TimeoutError:
            raise KafkaUnavailable(
                f"Kafka did not confirm the request in {seconds:g} s, but may yet store it"
            ) from None

    async def _await(self, uuid: str, expected: Expected) -> Record | None:
        started = time.monotonic()
        while (waited := time.monotonic() - started) < REPLY_SECONDS:
            await asyncio.sleep(min(max(waited / 4, 0.01), 0.2))
            # The request is on Kafka, and will be answered once Redis is back.
            with suppress(RedisUnavailable):
                if reply := await self.poll(uuid, expected):
                    return reply
        return None
