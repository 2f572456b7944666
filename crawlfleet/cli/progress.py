"""The live line and the summary of `crawl`, on standard error."""

import shutil
import sys
import time
from collections.abc import Sequence

from crawlfleet.cli.messages import CLEAR_LINE, counted, summary_lines, tell
from crawlfleet.frontier.awaited import describe, until_text
from crawlfleet.frontier.nodes import Awaited
from crawlfleet.frontier.runs import Totals
from crawlfleet.plugins.summary import summarise

ANNOUNCED_SITES = 20


class Progress:
    """Shows what this invocation has crawled, apart from what a resumed run had before."""

    def __init__(self, *, live: bool) -> None:
        self.totals: Totals | None = None
        self._live = live and sys.stderr.isatty()
        self._started = time.monotonic()
        self._earlier = 0
        self._announced: set[str] = set()

    def show(self, totals: Totals, awaited: Sequence[Awaited] = ()) -> None:
        if self.totals is None:
            self._earlier = totals.crawled
        elif totals.run != self.totals.run:
            # A new pass of an incremental crawl counts from nothing.
            self._earlier = 0
        self.totals = totals
        self._announce([site for site in awaited if site["kind"] == "site"])
        if self._live:
            line = f"{self._pages(totals)}, {totals.pending + totals.in_flight:,} to go"
            if awaited:
                line = f"{_in_short(awaited)}; {line}"
            # The cursor goes back to the start, so that a log line overwrites this one.
            width = shutil.get_terminal_size().columns - 1
            print(CLEAR_LINE + line[:width], end="\r", file=sys.stderr, flush=True)

    def summarise(self, ending: str) -> None:
        if totals := self.totals:
            skips = ", ".join(f"{n:,} {reason}" for reason, n in sorted(totals.skipped.items()))
            tell(f"{ending}: {self._pages(totals)}" + (f"; skipped {skips}" if skips else ""))
            for line in summary_lines(summarise(totals).as_fields()):
                tell(line)

    def _announce(self, sites: list[Awaited]) -> None:
        """A line of its own gives the cause, and reaches a log file too."""
        for site in sites:
            if site["name"] not in self._announced and len(self._announced) < ANNOUNCED_SITES:
                self._announced.add(site["name"])
                tell(f"Now {describe(site)}")

    def _pages(self, totals: Totals) -> str:
        seconds, new = time.monotonic() - self._started, totals.crawled - self._earlier
        earlier = f" after {self._earlier:,} earlier" if self._earlier else ""
        return (
            f"{counted(new, 'page')} in {seconds:.1f} s ({new / seconds:.1f}/s){earlier}, "
            f"{counted(totals.items, 'item') + ', ' if totals.items else ''}"
            f"{totals.failed:,} failed"
        )


def _in_short(awaited: Sequence[Awaited]) -> str:
    first = awaited[0]
    name = "the network" if first["kind"] == "crawler" else first["name"]
    return f"waiting for {name}{' and more' if awaited[1:] else ''} {until_text(first)}"
