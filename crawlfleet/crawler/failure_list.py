"""Decides which requests are listed for the action `retry`, and how much room the list has."""

from crawlfleet.crawler.job import Delivered, Failed, Outcome, Skipped
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.reports import ListRoom

# The list may have this many bytes for each request that MAX_KEPT_FAILURES allows.
BYTES_PER_FAILURE = 300


def room_in_list(outcome: Outcome, runtime: Runtime) -> ListRoom | None:
    """None for an outcome that a retry leaves alone."""
    match outcome:
        case Failed():
            # Refusals seldom change and can be very many, so they leave room for other failures.
            share = 2 if outcome.kind == "out_of_scope" or outcome.disallowed else 1
        case Delivered(status=status) | Skipped(status=status) if 500 <= status < 600:
            share = 1
        case Delivered() if {"render_incomplete", "render_failed"} & {*outcome.notes}:
            share = 1
        case _:
            return None
    most = max(1, runtime.settings.max_kept_failures // share // len(runtime.store.partitions))
    return {"most": most, "most_bytes": most * BYTES_PER_FAILURE}
