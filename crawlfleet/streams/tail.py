# mypy: disable-error-code="import-untyped"
"""Follows a topic from a command, outside any consumer group. Every call blocks."""

import logging
from collections.abc import Mapping
from typing import Self

from kafka import TopicPartition

from crawlfleet.streams.connection import check_consumer, open_consumer
from crawlfleet.streams.consumer import Incoming, as_incoming
from crawlfleet.streams.diagnosis import explained
from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.utils.settings import Settings

logger = logging.getLogger(__name__)


class Tail:
    """Sees every record written after it was entered. Entering raises KafkaUnavailable.

    `start` gives other offsets to begin at, by partition number.
    """

    def __init__(
        self,
        settings: Settings,
        topic: str,
        *,
        from_beginning: bool = False,
        start: Mapping[int, int] | None = None,
    ) -> None:
        self._settings = settings
        self._topic = topic
        self._from_beginning = from_beginning
        self._start = start or {}
        self._away = False

    def __enter__(self) -> Self:
        with explained(self._settings):
            consumer = self._consumer = open_consumer(self._settings, fetch_max_wait_ms=250)
            try:
                numbers = consumer.partitions_for_topic(self._topic)
                partitions = [TopicPartition(self._topic, number) for number in numbers]
                consumer.assign(partitions)
                find = consumer.beginning_offsets if self._from_beginning else consumer.end_offsets
                for partition, offset in find(partitions).items():
                    consumer.seek(partition, self._start.get(partition.partition, offset))
            except BaseException:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close(autocommit=False, timeout_ms=500)

    def poll(self) -> list[Incoming]:
        """The next records, or none after a quarter of a second. An outage is logged once."""
        with explained(self._settings):
            records = as_incoming(self._consumer.poll(250))
        try:
            if not records:
                check_consumer(self._settings, self._consumer)
        except KafkaUnavailable as error:
            if not self._away:
                logger.warning("Waiting for Kafka to come back: %s", error)
            self._away = True
        else:
            self._away = False
        return records

    def is_at_end(self) -> bool:
        """Tells a quiet topic from a slow broker. Raises KafkaUnavailable if Kafka is away."""
        with explained(self._settings):
            ends = self._consumer.end_offsets(list(self._consumer.assignment()))
            return all(
                (self._consumer.position(partition, timeout_ms=1000) or 0) >= end
                for partition, end in ends.items()
            )
