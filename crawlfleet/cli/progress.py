"""The live line and the summary of `crawl`, on standard error."""

import shutil
import sys
import time

from crawlfleet.cli.messages import CLEAR_LINE, counted, summary_lines, tell
from crawlfleet.frontier.runs import Totals
from crawlfleet.plugins.summary import summarise


class Progress:
    """Shows what this invocation has crawled, apart from what a resumed run had before."""

    def __init__(self, *, live: bool) -> None:
        self.totals: Totals | None = None
        self._live = live and sys.stderr.isatty()
        self._started = time.monotonic()
        self._earlier = 0

    def show(self, totals: Totals) -> None:
        if self.totals is None:
            self._earlier = totals.crawled
        elif totals.run != self.totals.run:
            # A new pass of an incremental crawl counts from nothing.
            self._earlier = 0
        self.totals = totals
        if self._live:
            line = f"{self._pages(totals)}, {totals.pending + totals.in_flight:,} to go"
            # The cursor goes back to the start, so that a log line overwrites this one.
            width = shutil.get_terminal_size().columns - 1
            print(CLEAR_LINE + line[:width], end="\r", file=sys.stderr, flush=True)

    def summarise(self, ending: str) -> None:
        if totals := self.totals:
            skips = ", ".join(f"{n:,} {reason}" for reason, n in sorted(totals.skipped.items()))
            tell(f"{ending}: {self._pages(totals)}" + (f"; skipped {skips}" if skips else ""))
            for line in summary_lines(summarise(totals).as_fields()):
                tell(line)

    def _pages(self, totals: Totals) -> str:
        seconds, new = time.monotonic() - self._started, totals.crawled - self._earlier
        earlier = f" after {self._earlier:,} earlier" if self._earlier else ""
        return (
            f"{counted(new, 'page')} in {seconds:.1f} s ({new / seconds:.1f}/s){earlier}, "
            f"{totals.failed:,} failed"
        )
