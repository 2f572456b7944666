"""The sink of a crawler that has REDACT_SECRETS on."""

from crawlfleet.streams.interfaces import Sink
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.redaction import redact


class RedactingSink:
    """Passes records on to another `Sink` without their cookies, keys and passwords."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    async def page(self, record: Record) -> None:
        await self._sink.page(redact(record, every_cookie=True))

    async def event(self, record: Record) -> None:
        await self._sink.event(redact(record, every_cookie=True))
