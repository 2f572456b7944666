# mypy: disable-error-code="import-untyped"
"""Notices records that Kafka deleted before a group read them, which a consumer skips silently."""

import logging
from contextlib import suppress
from typing import Any

from kafka import errors

logger = logging.getLogger(__name__)

_TIMEOUT_MS = 2000


class Gaps:
    """Notices records that Kafka deleted before a consumer group had read them."""

    def __init__(self, group: str) -> None:
        self._group = group
        self._expected: dict[Any, int] = {}
        self._jumps: list[tuple[Any, int | None, int]] = []

    def check(self, consumer: Any, batches: dict[Any, list[Any]]) -> None:
        """Call with the result of every poll, before any of it is committed. Blocks."""
        held = consumer.assignment()
        self._expected = {p: offset for p, offset in self._expected.items() if p in held}
        for partition in held:
            if batch := batches.get(partition):
                self._note(partition, batch[0].offset, batch[-1].offset + 1)
        # An error here must not cost the batch; what is unanswered is asked again next time.
        with suppress(errors.KafkaError):
            for partition in held - batches.keys():
                if (position := consumer.position(partition, timeout_ms=50)) is not None:
                    self._note(partition, position, position)
            while self._jumps:
                self._explain(consumer, *self._jumps[0])
                del self._jumps[0]

    def _note(self, partition: Any, start: int, end: int) -> None:
        expected = self._expected.get(partition)
        if start > (expected or 0):
            self._jumps.append((partition, expected, start))
        self._expected[partition] = end

    def _explain(self, consumer: Any, partition: Any, expected: int | None, start: int) -> None:
        """A jump is also what another member's progress or a transaction's marker looks like."""
        committed = consumer.committed(partition, timeout_ms=_TIMEOUT_MS)
        first = max(expected or 0, committed or 0)
        if first >= start:
            return
        end = min(start, consumer.beginning_offsets([partition], _TIMEOUT_MS)[partition])
        if first < end:
            logger.error(
                "RECORDS LOST: Kafka deleted %d records of %s (partition %d, offsets %d to %d) "
                "before the group %s read them. Raise the topic's retention.ms and "
                "retention.bytes or keep the group running, and crawl those pages again",
                *(end - first, partition.topic, partition.partition, first, end - 1, self._group),
            )
