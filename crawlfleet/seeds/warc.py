# mypy: disable-error-code="import-untyped"
"""Reads seeds from a WARC archive. Its records are numbered in place of lines."""

from collections.abc import Iterator
from typing import IO

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawlfleet.seeds.entries import BadLine, Seed, link_seed
from crawlfleet.seeds.results import result_seed
from crawlfleet.seeds.text import MAX_LINE
from crawlfleet.utils import jsonio


def read_warc(stream: IO[bytes]) -> Iterator[Seed | BadLine]:
    """The captured pages, and the items and failures that crawlfleet stores beside them."""
    # A capture waits for the next record, which has its `attrs` if crawlfleet wrote the file.
    capture: list[Seed | BadLine] = []
    number, capture_id = 0, None
    try:
        for number, record in enumerate(ArchiveIterator(stream, no_record_parse=True), 1):
            header = record.rec_headers.get_header
            is_result = header("Crawlfleet-Kind") in ("page", "item", "failure")
            # These belong to a page that has a record of its own.
            is_part = header("Crawlfleet-Kind") == "redirect" or (
                header("WARC-Target-URI") or ""
            ).startswith("urn:")
            if not (is_result and header("WARC-Concurrent-To") == capture_id):
                yield from capture
            capture = []
            if is_result:
                yield from _read_result(number, record.content_stream().read(MAX_LINE))
            elif record.rec_type in ("response", "revisit", "resource") and not is_part:
                capture = list(link_seed(number, header("WARC-Target-URI") or ""))
                capture_id = header("WARC-Record-ID")
    except ArchiveLoadFailed:
        capture.append(BadLine(number + 1, "not a WARC record; the rest of the file is left out"))
    yield from capture


def _read_result(number: int, content: bytes) -> Iterator[Seed | BadLine]:
    try:
        record = jsonio.decode(content)
    except ValueError:
        record = None
    if isinstance(record, dict):
        yield from result_seed(number, record)
    else:
        yield BadLine(number, "the record is not a JSON object; is the file cut short?")
