"""What a `--state` folder remembers of its last command, so that `--retry` needs no other flag."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from crawlfleet.frontier.options import Crawl
from crawlfleet.streams.errors import output_error
from crawlfleet.utils import jsonio
from crawlfleet.utils.errors import CrawlfleetError

_NAME = "crawl.json"


@dataclass(frozen=True, slots=True)
class CrawlNotes:
    """The part of a `crawl` command that is not in its Redis. The field names are stored."""

    crawl: Crawl
    typed_hosts: list[str]
    """Those that were typed in any command on this folder, and so may have private addresses."""
    has_all_seeds: bool


def read_notes(directory: Path) -> CrawlNotes | None:
    """None for a folder that has no crawl, or one of an earlier release."""
    path = directory / _NAME
    try:
        stored = jsonio.decode(path.read_bytes())
        return CrawlNotes(Crawl(**stored["crawl"]), stored["typed_hosts"], stored["has_all_seeds"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise CrawlfleetError(f"cannot read {path} ({error}); delete that file") from None


def write_notes(directory: Path, notes: CrawlNotes) -> None:
    draft = directory / f"{_NAME}.new"
    try:
        with draft.open("wb") as file:
            file.write(jsonio.encode(asdict(notes)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(directory / _NAME)
    except OSError as error:
        raise output_error(draft, error) from None
