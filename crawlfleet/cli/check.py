"""The `check` command."""

import os
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated

import typer

from crawlfleet.check.files import read_records, write_problems
from crawlfleet.check.report import Problem, Report
from crawlfleet.check.verdicts import Result
from crawlfleet.cli.crawl_flags import AddedOptions
from crawlfleet.cli.crawl_requests import CrawlRequests, SpiderKind
from crawlfleet.cli.messages import counted, summary_lines, tell
from crawlfleet.cli.progress import Progress
from crawlfleet.frontier.nodes import Awaited
from crawlfleet.frontier.runs import Totals
from crawlfleet.local.crawl import LocalCrawl
from crawlfleet.local.output import refuse_inputs
from crawlfleet.local.output_names import OutputName
from crawlfleet.plugins.summary import summarise
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import run_until_signal

DEAD_LINKS = 3
SHOWN_UNKNOWN = 50
PATIENCE_SECONDS = 90
# One site that is down is not to hold up the report for as long as a crawl would wait for it.
_WAITS = {"give_up_seconds": 30.0, "outage_seconds": 30.0}
# The report has these link by link.
_IN_REPORT = ("refused", "server_errors")


class _Stalled(Exception):
    """All that is left waits for sites that do not answer, or that have asked for a long rest."""


def check(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="Where to start.")] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="JSON Lines, *.jsonl.gz, *.csv or *.parquet."
        ),
    ] = None,
    depth: Annotated[
        int | None, typer.Option(min=-1, help="Levels of pages to read; by default all.")
    ] = None,
    max_pages: Annotated[int | None, typer.Option(min=0, help="Read at most this many.")] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Read only pages that match. May be repeated."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Check no link that matches. May be repeated."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="'Name: value'", help="Send it. May be repeated."),
    ] = None,
    cookies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A cookies.txt to start with.")
    ] = None,
    sitemaps: Annotated[
        bool, typer.Option("--sitemaps", help="Also check what the site's sitemaps list.")
    ] = False,
    ignore_robots: Annotated[
        bool, typer.Option("--ignore-robots", help="Ask for what robots.txt disallows.")
    ] = False,
    rate: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Per domain: 1/1 (default), 5/1,200/60, none."),
    ] = None,
    patience: Annotated[
        float,
        typer.Option(metavar="S", min=1, help="End once no URL has been settled for so long."),
    ] = PATIENCE_SECONDS,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Crawler processes.")] = 1,
    request: Annotated[
        str, typer.Option(metavar="JSON", help="Further fields of the crawl request.")
    ] = "{}",
    results: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Report on the records of a crawl that had check_links instead."
        ),
    ] = None,
) -> None:
    """Find a site's dead links, missing assets and missing anchors. Exit 3 if there are any."""
    name = _report_name(output, [cookies, *(results or ())])
    settings = load_settings(rate=rate)
    flags: Record = {
        "maxdepth": depth,
        "max_pages": max_pages,
        "sitemaps": sitemaps or None,
        "obey_robots": False if ignore_robots else None,
    }
    if results:
        given = (urls, include, exclude, header, cookies, rate, workers != 1, request != "{}")
        if (
            any(given)
            or patience != PATIENCE_SECONDS
            or any(value is not None for value in flags.values())
        ):
            raise UsageError("--results crawls nothing, so it goes with no other flag than -o")
        _report(results, name, Report(settings.ignored_parameters), crawled=False)
        return
    if not urls:
        raise UsageError("give the URL of the site to check")
    # With no ending ruled out, a link to a file is asked for once, like any other.
    flags |= {"check_links": True, "deny_extensions": []}
    added = AddedOptions(include or (), exclude or (), header or (), cookies)
    source = CrawlRequests(urls, request, flags, SpiderKind(), added)
    with tempfile.TemporaryDirectory(prefix="crawlfleet-") as directory:
        records = Path(directory, "results.jsonl.gz")
        ended = _crawl(source, settings, records, workers, patience)
        report = Report(settings.ignored_parameters, gave_up=not ended)
        _report([records] if records.exists() else [], name, report, crawled=True)


def _report_name(output: str | None, inputs: list[Path | None]) -> OutputName:
    name = OutputName.parse(output)
    if name.is_folder or name.is_archive:
        raise UsageError("a report is a table; name a .csv, .parquet, .jsonl or .jsonl.gz file")
    for path in inputs:
        refuse_inputs(name.path, {"an input": path})
    if path := name.path:
        # Better to learn this before the crawl than after it.
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise CrawlfleetError(f"cannot write {path}; choose a file in a directory that exists")
        if name.caution:
            tell(name.caution)
    return name


def _crawl(
    source: CrawlRequests, settings: Settings, records: Path, workers: int, patience: float
) -> bool:
    """False if it was given up before its end."""
    own: dict[str, object] = {"allow_hosts": (*settings.allow_hosts, *source.typed_hosts)}
    own |= {name: v for name, v in _WAITS.items() if name not in settings.model_fields_set}
    settings = settings.model_copy(update=own)
    configure_logging(settings, "check", quiet=True)
    progress = Progress(live=True)
    settled, settled_at = 0, time.monotonic()

    def show(totals: Totals, awaited: list[Awaited]) -> None:
        nonlocal settled, settled_at
        progress.show(totals, awaited)
        count = totals.crawled + totals.failed + sum(totals.skipped.values())
        if count != settled:
            settled, settled_at = count, time.monotonic()
        elif time.monotonic() - settled_at > patience:
            raise _Stalled

    ended = True
    local = LocalCrawl(
        settings,
        records.parent,
        OutputName(records),
        None,
        keep=False,
        follows_links=True,
        renders=source.renders,
    )
    local.shows_failures = False
    try:
        local.start(workers)
        if not run_until_signal(local.run(source.crawl, source.read(None, tell), show)):
            raise typer.Exit(143)
    except _Stalled:
        ended = False
        tell(f"No URL was settled for {patience:g} s, so the rest is given up; see --patience.")
    finally:
        local.stop()
    if progress.totals:
        summary = summarise(progress.totals)
        warnings = summary.as_fields()["warnings"]
        others = [w for w in warnings if w["kind"] not in (*_IN_REPORT, *summary.failures)]
        for line in summary_lines({"warnings": others}):
            tell(line.removeprefix("  "))
    return ended


def _report(paths: list[Path], name: OutputName, report: Report, *, crawled: bool) -> None:
    with closing(report):
        report.read(partial(read_records, paths))
        if not crawled and not report.pages:
            raise CrawlfleetError('no record lists its links; crawl with "check_links": true')
        if name.path:
            write_problems(
                report.problems(Result.DEAD, Result.UNKNOWN, Result.UNCHECKED), name.path
            )
        else:
            for problem in report.problems(Result.DEAD):
                fields = (problem.reason, problem.url, problem.page, problem.text)
                sys.stdout.buffer.write("\t".join(map(_printable, fields)).encode() + b"\n")
            sys.stdout.flush()
        counts = report.count_problems()
        _tell_unknown(report, counts[Result.UNKNOWN])
        left_out = f", {counts[Result.UNCHECKED]:,} not checked" * bool(counts[Result.UNCHECKED])
        tell(
            f"Checked {counted(report.count_urls(), 'URL')} on {counted(report.pages, 'page')}: "
            f"{counts[Result.DEAD]:,} dead, {counts[Result.UNKNOWN]:,} could not tell{left_out}"
            + (f"; wrote {name.path}" if name.path else "")
        )
    if counts[Result.DEAD]:
        raise typer.Exit(DEAD_LINKS)
    if not report.pages:
        raise CrawlfleetError("no HTML page could be read, so no link was checked")


def _tell_unknown(report: Report, count: int) -> None:
    by_url = groupby(report.problems(Result.UNKNOWN), key=lambda problem: problem.url)
    for _, problems in islice(by_url, SHOWN_UNKNOWN):
        first: Problem = next(problems)
        others = sum(1 for _ in problems)
        place = f", on {first.page}" * bool(first.page) + f" and {others:,} more" * bool(others)
        tell(_printable(f"Could not tell: {first.url} ({first.reason}){place}"))
    if count > SHOWN_UNKNOWN:
        tell(f"Could not tell: {count - SHOWN_UNKNOWN:,} more, which -o FILE lists")


def _printable(text: str) -> str:
    """A site's text is not to move a terminal's cursor, or to add a column."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
