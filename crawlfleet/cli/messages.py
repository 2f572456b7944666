"""Lines for people, on standard error."""

import sys

from crawlfleet.utils.jsonio import Record

CLEAR_LINE = "\r\x1b[K"
_SORTED_BY = {"statuses": "Pages by status", "changes": "Pages by change", "failures": "Failures"}


def tell(message: str) -> None:
    """Print a line, in place of the live one if that is showing."""
    print(CLEAR_LINE * sys.stderr.isatty() + message, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary_lines(reply: Record) -> list[str]:
    """What `finished` or `info` says of a crawl's statuses, failures and warnings."""
    lines = []
    for field, title in _SORTED_BY.items():
        if counts := reply.get(field):
            lines.append(f"  {title}: " + ", ".join(f"{k}: {n:,}" for k, n in counts.items()))
    for warning in reply.get("warnings", ()):
        lines.append(f"  Warning ({warning['kind']}): {warning['message']}")
        if warning["example"]:
            lines.append(f"    such as {warning['example']}")
    return lines
