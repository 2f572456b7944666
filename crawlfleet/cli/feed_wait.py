"""`feed --wait`: prints the answers to what was fed."""

import math
import sys
import time

from crawlfleet.cli.messages import tell
from crawlfleet.client.answers import CRAWL_ENDS, Answers, fed_again_warning, poll_events
from crawlfleet.streams.tail import Tail
from crawlfleet.utils.jsonio import Record, encode

HINT_SECONDS = 5


def print_answers(answers: Answers, tail: Tail, timeout: float | None) -> None:
    """Print each answer as one line, and return once all have come."""
    started = time.monotonic()
    hinted = False
    while answers:
        waited = time.monotonic() - started
        if waited > (math.inf if timeout is None else timeout):
            raise answers.overdue(timeout or 0)
        if waited > HINT_SECONDS and not hinted:
            tell(f"Still waiting: {answers.missing()}; {answers.causes()}")
            hinted = True
        for event in filter(answers.take, poll_events(tail)):
            sys.stdout.buffer.write(encode(event) + b"\n")
            sys.stdout.buffer.flush()
            _explain_skips(event)
            if warning := fed_again_warning(event):
                tell(warning)


def _explain_skips(event: Record) -> None:
    skipped = event.get("skipped")
    if event.get("action") in CRAWL_ENDS and isinstance(skipped, dict):
        for reason in ("stopped", "expired"):
            if skipped.get(reason):
                tell(
                    f"Links were not followed, because the crawlid {event.get('crawlid')!r} was "
                    f"ended earlier ({reason}). Use a new crawlid."
                )
