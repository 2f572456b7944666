"""Takes one incoming record through validation to its plugin."""

import heapq
import logging
from collections import defaultdict
from collections.abc import Iterable

from redis.exceptions import RedisError

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.replies import keep_reply
from crawlfleet.plugins.base import ID, Context
from crawlfleet.plugins.registry import parse_json, validate
from crawlfleet.streams.consumer import Incoming
from crawlfleet.streams.interfaces import Sink
from crawlfleet.utils.errors import CrawlfleetError, InvalidRequest, monitor_failure
from crawlfleet.utils.jsonio import Record

logger = logging.getLogger(__name__)


class Intake:
    """Validates each incoming record, and gives it to its plugin or announces its rejection."""

    def __init__(
        self, context: Context, admission: Admission, sink: Sink, heartbeat: Heartbeat
    ) -> None:
        self._context = context
        self._admission = admission
        self._sink = sink
        self._heartbeat = heartbeat

    async def take(self, records: list[Incoming]) -> None:
        """Returns once Redis has the work of every record, or Kafka has its rejection."""
        for record in _as_sent(records):
            self._heartbeat.count("total")
            fields: Record = {}
            try:
                fields = parse_json(record.value)
                await self._dispatch(fields, record)
            except InvalidRequest as error:
                await self._reject(record, fields, error)
            except (CrawlfleetError, RedisError):
                # The record is sound: leave it uncommitted for when the cause has been mended.
                raise
            except Exception as error:
                logger.exception("failed on the record at offset %d", record.offset)
                await self._reject(record, fields, InvalidRequest(None, monitor_failure(error)))

    async def _dispatch(self, fields: Record, record: Incoming) -> None:
        plugin = validate(fields)
        self._heartbeat.count("plugin", plugin.handler)
        if plugin.name == "stats":
            await self._heartbeat.report()
        position = Position(f"{record.topic}/{record.partition}", record.offset, record.timestamp)
        await plugin.handle(fields, position, self._context, self._admission)

    async def _reject(self, record: Incoming, fields: Record, error: InvalidRequest) -> None:
        self._heartbeat.count("fail")
        logger.info("rejected the record at %d/%d: %r", record.partition, record.offset, str(error))
        ids = {
            name: value[: ID["maxLength"]]
            for name in ("appid", "crawlid", "spiderid", "uuid")
            if isinstance(value := fields.get(name), str)
        }
        event = {
            "action": "rejected",
            "error": {"field": error.field, "message": str(error)},
            **ids,
            "partition": record.partition,
            "offset": record.offset,
        }
        await self._sink.event(event)
        await keep_reply(self._context.store, fields, event)


def _as_sent(records: list[Incoming]) -> Iterable[Incoming]:
    """The partitions' records merged by their timestamps, with each partition still in order."""
    partitions = defaultdict(list)
    for record in records:
        partitions[record.partition].append(record)
    return heapq.merge(*partitions.values(), key=lambda record: record.timestamp)
