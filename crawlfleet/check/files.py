"""Reads a crawl's records from files, and writes a report to one."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

from crawlfleet.check.report import Problem
from crawlfleet.formats.cells import write_cells
from crawlfleet.formats.entries import read_object
from crawlfleet.streams.errors import output_error
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record, encode

_GROUP_ROWS = 20_000


def read_records(paths: Iterable[Path]) -> Iterator[Record]:
    """The pages and failures in files of JSON Lines. Other events are passed over."""
    for path in paths:
        try:
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as lines:
                for number, line in enumerate(lines, 1):
                    record = read_object(line) if line.strip() else {}
                    if record is None:
                        raise CrawlfleetError(f"line {number} of {path} is not a JSON object")
                    is_result = "status_code" in record or record.get("action") == "failed"
                    # A page's summary on the outbound topic lacks its links.
                    if (
                        is_result
                        and "requested_url" in record
                        and record.get("action") != "crawled"
                    ):
                        yield record
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise CrawlfleetError(f"cannot read {path}: {cause}") from None


def write_problems(problems: Iterator[Problem], path: Path) -> None:
    """In the format that the file's name asks for. Raises OutputError."""
    name = path.name.lower()
    try:
        with path.open("wb") as out:
            if name.endswith(".csv"):
                write_cells(chain([Problem._fields], problems), out)
            elif name.endswith(".parquet"):
                _write_parquet(problems, out)
            elif name.endswith(".jsonl.gz"):
                with gzip.open(out, "wb") as packed:
                    packed.writelines(_lines(problems))
            else:
                out.writelines(_lines(problems))
    except OSError as error:
        raise output_error(path, error) from None


def _lines(problems: Iterator[Problem]) -> Iterator[bytes]:
    return (encode(problem._asdict()) + b"\n" for problem in problems)


def _write_parquet(problems: Iterator[Problem], out: IO[bytes]) -> None:
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    schema = pa.schema([(name, pa.string()) for name in Problem._fields])
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        while rows := [problem._asdict() for problem in islice(problems, _GROUP_ROWS)]:
            writer.write_table(pa.Table.from_pylist(rows, schema))
