"""Lines for people, on standard error."""

import sys

from crawlfleet.frontier.awaited import describe
from crawlfleet.utils.jsonio import Record

CLEAR_LINE = "\r\x1b[K"
_SORTED_BY = {"statuses": "Pages by status", "changes": "Pages by change", "failures": "Failures"}


def tell(message: str) -> None:
    """Print a line, in place of the live one if that is showing."""
    print(CLEAR_LINE * sys.stderr.isatty() + message, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary_lines(reply: Record) -> list[str]:
    """What `finished` or `info` says of a crawl's waits, statuses, failures and warnings."""
    lines = [f"  Now {describe(awaited)}" for awaited in reply.get("waiting_for", ())]
    for field, title in _SORTED_BY.items():
        if counts := reply.get(field):
            lines.append(f"  {title}: " + ", ".join(f"{k}: {n:,}" for k, n in counts.items()))
    for warning in reply.get("warnings", ()):
        lines.append(f"  Warning ({warning['kind']}): {warning['message']}")
        if warning["example"]:
            lines.append(f"    such as {warning['example']}")
    return lines


def retry_lines(reply: Record, crawl: str) -> list[str]:
    """What the reply to `retry` says."""
    retried, not_kept = reply["total_retried"], reply["total_not_kept"]
    lines = [
        f"Retrying {counted(retried, 'request')} of {crawl}"
        if retried
        else f"Nothing to retry: {crawl} has no failure or 5xx page on its list"
    ]
    if reply.get("state") == "paused":
        lines.append("  It is paused, and fetches nothing until `crawlfleet resume`")
    if not_kept:
        lines.append(
            f"  Not on the list, and so not retried: {not_kept:,}; "
            "give their records as the seed file of a new crawl"
        )
    return lines
