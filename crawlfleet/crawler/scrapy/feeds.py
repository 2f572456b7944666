"""Keeps several processes from writing one feed file."""

import asyncio
import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from itemadapter import ItemAdapter
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.settings import Settings

from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.crawler.scrapy.values import NotStorable, load_value, store_value
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record

# The file's name up to its first dot, leaving aside a leading dot and those within `%(...)s`.
_STEM = re.compile(r"\.?(?:%\([^)]*\)|[^.?])*")


def give_feeds_own_names(crawler: Crawler, crawlid: str = "") -> None:
    """`items.json` becomes `items-<crawlid>-<random>.json`. Call it as the spider opens."""
    if not (exporter := crawler.get_extension(FeedExporter)):
        return
    parts = [re.sub(r"[^\w-]", "_", crawlid, flags=re.ASCII)[:64], secrets.token_hex(4)]
    label = "".join(f"-{part}" for part in parts if part)
    for uri in list(exporter.feeds):
        if not uri.startswith(("stdout:", "/dev/")):
            folder, slash, name = uri.rpartition("/")
            own = folder + slash + _STEM.sub(lambda stem: stem[0] + label, name, count=1)
            exporter.feeds[own] = exporter.feeds.pop(uri)
            exporter.filters[own] = exporter.filters.pop(uri)
            warn_once(
                f"each spider writes the feed {name} under a name of its own, with -CRAWLID-RANDOM "
                "added; the crawled topic has all the items in one place"
            )


def argument_that_leaves_feed_folder(scrapy: Settings, arguments: Record) -> str | None:
    """The name of a spider argument that a feed's URI has, and whose value is a path."""
    uris = " ".join(map(str, [*scrapy.getdict("FEEDS"), scrapy["FEED_URI"]]))
    for name, value in arguments.items():
        if f"%({name})" in uris and re.search(r"[/\\]|^\.\.$", str(value)):
            return name
    return None


class SharedFeeds:
    """Gives the workers of `crawl` one feed. Build it as the spider opens.

    Each worker appends its items to a file that it keeps locked. The last to close passes the items
    of all these files to its feed exporter, and the others' exporters write nothing.
    """

    def __init__(self, crawler: Crawler, folder: str) -> None:
        if not (exporter := crawler.get_extension(FeedExporter)):
            return
        self._exporter = exporter
        self._folder = Path(folder, "feed-items")
        self._folder.mkdir(exist_ok=True)
        self._turn = FileLock(self._folder / "lock")
        # The workers of one invocation have the same parent.
        self._written = self._folder / f"written-{os.getppid()}"
        with self._turn:
            self._file = (self._folder / f"{secrets.token_hex(8)}.jsonl").open("ab", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
        for signal, theirs, ours in (
            (signals.item_scraped, exporter.item_scraped, self._keep),
            (signals.spider_closed, exporter.close_spider, self._close),
        ):
            crawler.signals.disconnect(theirs, signal)
            crawler.signals.connect(ours, signal)

    def _keep(self, item: Any) -> None:
        try:
            stored = store_value(item, "the item")
        except NotStorable:
            stored = {
                str(name): _stored_or_text(value) for name, value in ItemAdapter(item).items()
            }
        self._file.write(jsonio.encode(stored) + b"\n")

    async def _close(self, spider: Spider) -> None:
        with self._turn:
            self._file.close()
            paths = sorted(self._folder.glob("*.jsonl"))
            if any(map(_is_in_use, paths)):
                return
            # A worker that opened its spider too late to get work must not empty the feed.
            if self._written.exists() and not any(path.stat().st_size for path in paths):
                return
            for path in paths:
                with path.open("rb") as file:
                    for item in _items_in(file):
                        self._exporter.item_scraped(item, spider)
                        # A feed in batches stores each in a task.
                        await asyncio.sleep(0)
            await self._exporter.close_spider(spider)
            self._written.touch()
            for path in paths:
                path.unlink()


def _stored_or_text(value: object) -> Any:
    """The formats that can export any object, such as CSV, write it as text."""
    try:
        return store_value(value, "")
    except NotStorable:
        return str(value)


def _is_in_use(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _items_in(file: IO[bytes]) -> Iterator[Any]:
    """A worker that was killed may have left half a line, whose page is fetched again."""
    return (load_value(jsonio.decode(line)) for line in file if line.endswith(b"\n"))
