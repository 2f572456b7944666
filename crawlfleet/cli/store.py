"""The `store` command."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer
from pydantic import ByteSize, Field, TypeAdapter

from crawlfleet.formats.converters import require_converter
from crawlfleet.storage.destination import Destination
from crawlfleet.storage.drafts import (
    CsvDraft,
    Draft,
    JsonLinesDraft,
    ParquetDraft,
    RedactedJsonLinesDraft,
    WaczDraft,
    WarcDraft,
)
from crawlfleet.storage.markdown_files import MarkdownFiles
from crawlfleet.storage.rotation import Rotation
from crawlfleet.storage.service import run_store
from crawlfleet.storage.tree import Tree
from crawlfleet.storage.writer import Writer
from crawlfleet.streams.threads import in_thread
from crawlfleet.streams.topics import Topics
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.tasks import run_until_signal


class Format(StrEnum):
    """The values of `--format`."""

    WARC = "warc"
    JSONL = "jsonl"
    TREE = "tree"
    CSV = "csv"
    PARQUET = "parquet"
    WACZ = "wacz"
    MARKDOWN = "markdown"


_DRAFTS: dict[Format, type[Draft]] = {
    Format.WARC: WarcDraft,
    Format.JSONL: JsonLinesDraft,
    Format.CSV: CsvDraft,
    Format.PARQUET: ParquetDraft,
    Format.WACZ: WaczDraft,
}


def store(
    to: Annotated[
        str, typer.Option(metavar="URL", help="A folder, or any fsspec URL: s3://bucket/folder.")
    ],
    format: Annotated[
        Format, typer.Option(help="jsonl is compressed; tree and markdown are a file per page.")
    ] = Format.WARC,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Stores of one group share the work. By default one per format and --to.",
        ),
    ] = None,
    appid: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this app's topic; needs APPID_TOPICS.")
    ] = None,
    rotate_size: Annotated[
        str, typer.Option(metavar="SIZE", help="End a file at this size: 500kB, 1GB, 64MiB.")
    ] = "256MB",
    rotate_seconds: Annotated[
        float, typer.Option(metavar="S", help="End a file this long after its first record.")
    ] = 60,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option",
            metavar="NAME=VALUE",
            help="For the fsspec driver; repeat for several. A value that is JSON is read as such.",
        ),
    ] = None,
) -> None:
    """Write the crawled topic to files, on a disk, S3, HDFS or anything else that fsspec knows."""
    if not to.strip() or group == "":
        raise UsageError("--to and --group cannot be empty")
    if not rotate_seconds > 0:
        raise UsageError("--rotate-seconds must be above 0")
    require_converter(f".{format}")
    max_bytes = _size(rotate_size)
    driver_options = dict(map(_option, options or ()))
    settings = load_settings()
    configure_logging(settings, "store")
    topics = Topics(settings)
    topic = topics.crawled if appid is None else topics.crawled_for(appid)

    async def main() -> None:
        destination = await in_thread(lambda: Destination(to, driver_options))
        writer: Writer
        if format is Format.TREE:
            writer = Tree(destination)
        elif format is Format.MARKDOWN:
            writer = MarkdownFiles(destination)
        else:
            redacts = format is Format.JSONL and settings.redact_secrets
            kind = RedactedJsonLinesDraft if redacts else _DRAFTS[format]
            writer = Rotation(destination, kind, max_bytes, rotate_seconds)
        # One fixed name would split the pages between two stores that each want them all.
        own = f"{topic}.store.{format}.{destination.identity}"
        await run_store(settings, topic, group or own, writer)

    run_until_signal(main())


def _size(text: str) -> int:
    try:
        return int(TypeAdapter(Annotated[ByteSize, Field(gt=0)]).validate_python(text))
    except ValueError:
        raise UsageError(f"--rotate-size {text!r} is not a size such as 500kB or 1GB") from None


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise UsageError("--option takes NAME=VALUE, such as endpoint_url=http://localhost:8333")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
