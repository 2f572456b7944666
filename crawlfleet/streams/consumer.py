# mypy: disable-error-code="import-untyped"
"""Consumes a topic in a consumer group, at least once and through any outage."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from crawlfleet.streams.connection import check_consumer, knows_topic, open_consumer
from crawlfleet.streams.diagnosis import explained
from crawlfleet.streams.errors import KafkaRefused, KafkaUnavailable
from crawlfleet.streams.threads import Worker, briefly, in_thread
from crawlfleet.streams.topics import ensure_topics
from crawlfleet.utils.outage import Outage
from crawlfleet.utils.settings import Settings


class Incoming(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    """Milliseconds since 1970."""
    value: bytes


def as_incoming(batches: dict[Any, list[Any]]) -> list[Incoming]:
    """The result of the library's `poll`, as one list."""
    return [
        Incoming(r.topic, r.partition, r.offset, r.timestamp, bytes(r.value or b""))
        for batch in batches.values()
        for r in batch
    ]


async def consume(
    settings: Settings,
    topic: str,
    group: str,
    handle: Callable[[list[Incoming]], Awaitable[None]],
    on_ready: Callable[[], object] | None = None,
    *,
    max_records: int = 500,
) -> NoReturn:
    """Await `handle` for each batch, in partition order, and commit only after it returns.

    A new group starts at the earliest offset. `on_ready` is called once, on first joining the
    group. Ends by cancellation, by an error of `handle`, or by KafkaRefused before that join.
    """
    loop = asyncio.get_running_loop()
    joined = asyncio.Event()

    def on_join() -> None:
        if not joined.is_set():
            joined.set()
            if on_ready:
                on_ready()

    member = _Member(
        settings, topic, group, max_records, lambda: loop.call_soon_threadsafe(on_join)
    )
    outage = Outage("Kafka")
    worker = Worker()
    try:
        while True:
            try:
                records = await worker.run(member.next_batch)
            except KafkaUnavailable as error:
                if isinstance(error, KafkaRefused) and not joined.is_set():
                    raise
                await outage.wait(error)
                continue
            outage.over()
            if records:
                await handle(records)
                member.mark_handled(records)
    finally:
        # Not on the worker alone, where it would wait for a poll; there too, in case the worker
        # is just now opening a consumer.
        leaving = in_thread(member.leave)
        worker.run(member.leave).cancel()
        worker.stop()
        await briefly(leaving)


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """The blocking side. It keeps its place in the group while Kafka is away."""

    def __init__(
        self,
        settings: Settings,
        topic: str,
        group: str,
        max_records: int,
        on_join: Callable[[], object],
    ) -> None:
        self._settings = settings
        self._topic = topic
        self._group = group
        self._max_records = max_records
        self._on_join = on_join
        self._consumer: Any = None
        self._handled: dict[Any, Any] = {}

    def next_batch(self) -> list[Incoming]:
        """Commit what was handled, then wait a moment for more."""
        with explained(self._settings):
            consumer = self._consumer or self._open()
            check_consumer(self._settings, consumer)
            self._commit(consumer, int(self._settings.kafka_timeout_seconds * 1000))
            spare = (
                not consumer.assignment() and consumer.group_metadata().state == MemberState.STABLE
            )
            if spare:
                # With no partition to fetch from, `poll` would wake ten times a second.
                time.sleep(0.5)
            batches = consumer.poll(50 if spare else 1500, self._max_records)
            if not batches and not knows_topic(consumer, self._topic):
                # It was deleted; opening again creates it.
                self.leave()
        return as_incoming(batches)

    def mark_handled(self, records: list[Incoming]) -> None:
        self._handled = {
            TopicPartition(r.topic, r.partition): OffsetAndMetadata(r.offset + 1, "", -1)
            for r in records
        }

    def leave(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            with suppress(errors.KafkaError):
                self._commit(consumer, 400)
            self._handled = {}
            consumer.close(autocommit=False, timeout_ms=400)

    def on_partitions_assigned(self, assigned: object) -> None:
        self._on_join()

    def on_partitions_revoked(self, revoked: object) -> None:
        """Nothing is owed here: every poll, and so every rebalance, follows a commit."""

    def _open(self) -> Any:
        ensure_topics(self._settings, [self._topic])
        consumer = open_consumer(
            self._settings,
            group_id=self._group,
            # The least that brokers allow by default: a dead member's partitions move this soon.
            session_timeout_ms=6000,
            heartbeat_interval_ms=1500,
            # A fetch returns as soon as there is a record; this only paces an idle consumer.
            fetch_max_wait_ms=1000,
            # Heartbeats go on while a batch is handled, and this is how long that may take.
            max_poll_interval_ms=30 * 60 * 1000,
        )
        self._consumer = consumer
        # With the partitions known beforehand, the first join is also the last.
        consumer.partitions_for_topic(self._topic)
        consumer.subscribe([self._topic], listener=self)
        return consumer

    def _commit(self, consumer: Any, timeout_ms: int) -> None:
        if self._handled:
            try:
                consumer.commit(self._handled, timeout_ms=timeout_ms)
            except (errors.CommitFailedError, errors.RebalanceInProgressError):
                pass  # The group has moved on, and the partitions' next owner repeats the batch.
            except errors.KafkaTimeoutError:
                # The commit is tried again, unless its topic is gone.
                if knows_topic(consumer, self._topic):
                    raise
            self._handled = {}
