"""The formats that are written in one go, from results that have been gathered first."""

from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Protocol

from crawlfleet.utils.errors import UsageError

Results = Callable[[], Iterable[bytes]]
"""Gives the JSON of each result, from the start each time that it is called."""

# Each format's module is imported only when it is used.
_MODULES = {".csv": "csv_table", ".parquet": "parquet_table", ".wacz": "wacz"}
ENDINGS = tuple(_MODULES)


class NotThisFormat(Exception):
    """The earlier file cannot be added to. The message says why."""


class Converter(Protocol):
    """Writes a whole file to `out`, which need not be seekable, in bounded memory. It blocks.

    `earlier` is a seekable file of the same format, whose content comes first.
    """

    def __call__(
        self, results: Results, out: IO[bytes], earlier: IO[bytes] | None = None
    ) -> None: ...


def require_converter(ending: str) -> None:
    """Raises UsageError if the format needs a library that is not installed."""
    if ending == ".parquet" and not find_spec("pyarrow"):
        raise UsageError(
            "Parquet needs pyarrow, which is the extra `parquet`: pip install pyarrow, "
            "or pip install '.[parquet]' in crawlfleet's folder"
        )


def converter_for(ending: str) -> Converter:
    converter: Converter = import_module(f"crawlfleet.formats.{_MODULES[ending]}").write
    return converter
