"""`crawl --retry`: what a `--state` folder must remember for it, and what it checks first."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crawlfleet.cli.crawl_requests import DEFAULT_IDS, CrawlRequests
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.local.crawl_notes import CrawlNotes, read_notes, write_notes
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.jsonio import Record

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings as ScrapySettings


def noting_seeds(
    state: Path, source: CrawlRequests, requests: Iterator[Record]
) -> Iterator[Record]:
    """Passes the requests on, and notes in the folder whether all of them have been taken."""
    notes = replace(_notes_with(source, read_notes(state)), has_all_seeds=False)
    write_notes(state, notes)
    yield from requests
    write_notes(state, replace(notes, has_all_seeds=True))


def crawl_to_retry(state: Path | None, source: CrawlRequests) -> CrawlNotes:
    """The folder's last crawl, unless `--request` names another."""
    if not state:
        raise UsageError(
            "--retry needs the --state DIR that the crawl was made with; without one, give its "
            "failure records to --urls"
        )
    if not (state / "redis").is_dir():
        raise CrawlfleetError(f"{state} holds no crawl to retry; check --state")
    stored = read_notes(state)
    notes = _notes_with(source, stored)
    named = {"appid": source.crawl.appid, "crawlid": source.crawl.crawlid}
    if not stored or named not in (DEFAULT_IDS, _ids_of(stored)):
        return notes
    if (spider := stored.crawl.spiderid) != source.crawl.spiderid:
        remedy = "leave out --spider" if spider == LINK_SPIDER else "give the same --spider again"
        raise UsageError(f"the crawl in {state} was made with the spider {spider}; {remedy}")
    if not stored.has_all_seeds:
        raise CrawlfleetError(
            f"the crawl in {state} was stopped before it had read all its seeds; "
            "resume it without --retry first"
        )
    return replace(notes, crawl=stored.crawl)


def refuse_replacing_feeds(scrapy: "ScrapySettings", spider: str) -> None:
    """A retry opens the spider anew, and such a feed would then hold the retry's items alone."""
    for uri, options in scrapy.getdict("FEEDS").items():
        path = Path(str(uri).removeprefix("file://").replace("%(name)s", spider))
        if options.get("overwrite") and path.is_file():
            raise UsageError(
                f"--retry would overwrite the feed {path} with the new items alone; move that file "
                "first, or name another with -s FEEDS=..."
            )


def _ids_of(notes: CrawlNotes) -> Record:
    return {"appid": notes.crawl.appid, "crawlid": notes.crawl.crawlid}


def _notes_with(source: CrawlRequests, stored: CrawlNotes | None) -> CrawlNotes:
    hosts = {*source.typed_hosts, *(stored.typed_hosts if stored else ())}
    return CrawlNotes(source.crawl, sorted(hosts), has_all_seeds=True)
