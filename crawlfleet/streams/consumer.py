# mypy: disable-error-code="import-untyped"
"""Consumes a topic in a consumer group, at least once and through any outage."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self
from weakref import WeakKeyDictionary

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from crawlfleet.streams.connection import check_consumer, knows_topic, open_consumer, resume_join
from crawlfleet.streams.diagnosis import explained
from crawlfleet.streams.errors import KafkaRefused, KafkaUnavailable
from crawlfleet.streams.gaps import Gaps
from crawlfleet.streams.threads import Worker, briefly, in_thread
from crawlfleet.streams.topics import ensure_topics
from crawlfleet.utils.outage import Outage
from crawlfleet.utils.settings import Settings

# A service's consumers share one, so that it logs an outage once.
_OUTAGES: WeakKeyDictionary[asyncio.AbstractEventLoop, Outage] = WeakKeyDictionary()


class Incoming(NamedTuple):
    """One record that was read from Kafka, with its position."""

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
    async with Membership(settings, topic, group, on_ready, max_records=max_records) as member:
        while True:
            if records := await member.next_batch():
                await handle(records)
                member.mark_handled(records)


class Membership:
    """A place in a consumer group, for a reader that decides by itself when to commit.

    With `report_gaps`, records that Kafka deleted before the group read them are logged as errors.
    """

    def __init__(
        self,
        settings: Settings,
        topic: str,
        group: str,
        on_ready: Callable[[], object] | None = None,
        *,
        max_records: int = 500,
        report_gaps: bool = False,
    ) -> None:
        loop = asyncio.get_running_loop()
        self._on_ready = on_ready
        self._joined = False
        self._outage = _OUTAGES.setdefault(loop, Outage("Kafka"))
        self._failed = False
        self._member = _Member(
            settings,
            topic,
            group,
            max_records,
            lambda: loop.call_soon_threadsafe(self._on_join),
            Gaps(group) if report_gaps else None,
        )

    async def __aenter__(self) -> Self:
        self._worker = Worker()
        return self

    async def __aexit__(self, *_: object) -> None:
        # Not on the worker alone, where it would wait for a poll; there too, in case the worker
        # is just now opening a consumer.
        leaving = in_thread(self._member.leave)
        self._worker.run(self._member.leave).cancel()
        self._worker.stop()
        await briefly(leaving)

    @property
    def partitions(self) -> frozenset[int] | None:
        """Those held at the latest batch; None if the topic was deleted, and its offsets with it.

        Through a rebalance, reading goes on where it was in a partition that is kept. One that is
        newly assigned is read from its committed offset.
        """
        return self._member.partitions

    async def next_batch(self) -> list[Incoming]:
        """Commit what was marked, then read. Empty if the topic is quiet or Kafka is away."""
        try:
            records = await self._worker.run(partial(self._member.next_batch, self._failed))
        except KafkaUnavailable as error:
            if isinstance(error, KafkaRefused) and not self._joined:
                raise
            self._failed = True
            await self._outage.wait(error)
            return []
        # An empty poll of a member that has yet to notice the outage does not end it.
        if self._failed:
            self._failed = False
            self._outage.over()
        return records

    def mark_handled(self, records: list[Incoming]) -> None:
        """These, and all before them in their partitions, need not be read again."""
        self._member.mark_handled(records)

    async def commit(self) -> None:
        """Commit what was marked now, or with the next batch if Kafka is away."""
        with suppress(KafkaUnavailable):
            await self._worker.run(self._member.commit)

    def _on_join(self) -> None:
        if not self._joined:
            self._joined = True
            if self._on_ready:
                self._on_ready()


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """The blocking side. It keeps its place in the group while Kafka is away."""

    def __init__(
        self,
        settings: Settings,
        topic: str,
        group: str,
        max_records: int,
        on_join: Callable[[], object],
        gaps: Gaps | None,
    ) -> None:
        self.partitions: frozenset[int] | None = frozenset()
        self._gaps = gaps
        self._settings = settings
        self._topic = topic
        self._group = group
        self._max_records = max_records
        self._on_join = on_join
        self._consumer: Any = None
        self._handled: dict[Any, Any] = {}

    def next_batch(self, after_failure: bool) -> list[Incoming]:
        """Commit what was handled, then wait a moment for more."""
        with explained(self._settings):
            consumer = self._consumer or self._open()
            check_consumer(self._settings, consumer, in_doubt=after_failure)
            self.commit()
            spare = (
                not consumer.assignment() and consumer.group_metadata().state == MemberState.STABLE
            )
            if spare:
                # With no partition to fetch from, `poll` would wake ten times a second.
                time.sleep(0.5)
            resume_join(consumer)
            batches = consumer.poll(50 if spare else 1500, self._max_records)
            self.partitions = frozenset(held.partition for held in consumer.assignment())
            if self._gaps:
                self._gaps.check(consumer, batches)
            if not batches and not knows_topic(consumer, self._topic):
                # It was deleted; opening again creates it.
                self.partitions = None
                self.leave()
        return as_incoming(batches)

    def commit(self) -> None:
        if consumer := self._consumer:
            with explained(self._settings):
                self._commit(consumer, int(self._settings.kafka_timeout_seconds * 1000))

    def mark_handled(self, records: list[Incoming]) -> None:
        self._handled |= {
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
        consumer.subscribe([self._topic], listener=self)
        # With the subscription's metadata read beforehand, the first join is also the last.
        consumer.topics()
        return consumer

    def _commit(self, consumer: Any, timeout_ms: int) -> None:
        held = consumer.assignment()
        self._handled = {p: offset for p, offset in self._handled.items() if p in held}
        if self._handled:
            try:
                consumer.commit(self._handled, timeout_ms=timeout_ms)
            except errors.RebalanceInProgressError:
                return  # It is tried again afterwards, for the partitions that are kept.
            except errors.CommitFailedError:
                pass  # The group has moved on, and the partitions' next owner repeats the batch.
            except errors.KafkaTimeoutError:
                # The commit is tried again, unless its topic is gone.
                if knows_topic(consumer, self._topic):
                    raise
            self._handled = {}
