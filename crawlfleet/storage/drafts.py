"""The files that rotate, while they are being filled. Every call blocks."""

import base64
import gzip
import tempfile
import time
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime

from crawlfleet.formats.converters import converter_for
from crawlfleet.formats.entries import is_duplicate, read_entry, read_object
from crawlfleet.formats.warc import warc_records, warcinfo
from crawlfleet.streams.consumer import Incoming
from crawlfleet.utils.jsonio import encode
from crawlfleet.utils.redaction import redact


class Draft(ABC):
    """A file in the making. It has no name on disk, so a killed process leaves nothing behind."""

    suffix: str

    def __init__(self, first: Incoming) -> None:
        self.name = (
            f"crawlfleet-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-p{first.partition}"
            f"-{first.offset:012}-{uuid.uuid4().hex[:8]}{self.suffix}"
        )
        self.began = time.monotonic()
        self.first = self.last = first._replace(value=b"")
        self.count = 0
        self.commits = True
        self.file = tempfile.SpooledTemporaryFile(64 * 1024)  # noqa: SIM115
        self._begin()

    def add(self, record: Incoming) -> None:
        if not is_duplicate(record.value):
            self.file.write(self._render(record.value))
            self.count += 1
        self.last = record._replace(value=b"")

    def end(self) -> None:
        self.file.flush()

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _render(self, value: bytes) -> bytes: ...


class WarcDraft(Draft):
    """A WARC file that is being filled."""

    suffix = ".warc.gz"

    def _begin(self) -> None:
        self.file.write(warcinfo(self.name))

    def _render(self, value: bytes) -> bytes:
        return warc_records(read_entry(value))


class JsonLinesDraft(Draft):
    """A gzipped JSON Lines file that is being filled."""

    suffix = ".jsonl.gz"

    def _begin(self) -> None:
        self._gzip = zlib.compressobj(6, wbits=zlib.MAX_WBITS | 16)

    def _render(self, value: bytes) -> bytes:
        if read_object(value) is None:
            value = encode({"unreadable": base64.b64encode(value).decode()})
        # In valid JSON, a raw line break can only be white space.
        return self._gzip.compress(value.translate(None, b"\r\n") + b"\n")

    def end(self) -> None:
        self.file.write(self._gzip.flush())
        super().end()


class RedactedJsonLinesDraft(JsonLinesDraft):
    """The same, under REDACT_SECRETS."""

    def _render(self, value: bytes) -> bytes:
        record = read_object(value)
        if record and (redacted := redact(record, every_cookie=True)) is not record:
            value = encode(redacted)
        return super()._render(value)


class _ConvertedDraft(JsonLinesDraft):
    """Is filled as JSON Lines, and takes the format of its suffix when it ends."""

    def end(self) -> None:
        super().end()
        with self.file as gathered:

            def results() -> Iterator[bytes]:
                gathered.seek(0)
                with gzip.open(gathered) as lines:
                    yield from lines

            self.file = tempfile.SpooledTemporaryFile(64 * 1024)  # noqa: SIM115
            converter_for(self.suffix)(results, self.file)
        self.file.flush()


class CsvDraft(_ConvertedDraft):
    """A CSV file that is being filled."""

    suffix = ".csv"


class ParquetDraft(_ConvertedDraft):
    """A Parquet file that is being filled."""

    suffix = ".parquet"


class WaczDraft(_ConvertedDraft):
    """A WACZ file that is being filled."""

    suffix = ".wacz"
