"""Lines for people, on standard error."""

import sys

CLEAR_LINE = "\r\x1b[K"


def tell(message: str) -> None:
    """Print a line, in place of the live one if that is showing."""
    print(CLEAR_LINE * sys.stderr.isatty() + message, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
