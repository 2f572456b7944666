"""The `HITS/SECONDS[,HITS/SECONDS...]` notation for rate limits."""

import math
from typing import NamedTuple

# A window is exact because Redis keeps one timestamp per hit in it.
MAX_HITS = 1_000_000
MAX_SECONDS = 31 * 86400


class Window(NamedTuple):
    """A limit of so many hits in so many seconds."""

    hits: int
    seconds: float


def parse_rate(spec: str) -> tuple[Window, ...]:
    """Return the windows, shortest first; `none` has no window. Raises ValueError."""
    if spec.strip().lower() == "none":
        return ()
    return tuple(sorted(map(_parse_window, spec.split(",")), key=lambda w: (w.seconds, w.hits)))


def format_rate(windows: tuple[Window, ...]) -> str:
    return ",".join(f"{hits}/{seconds:.10g}" for hits, seconds in windows) or "none"


def _parse_window(text: str) -> Window:
    hits, _, seconds = text.partition("/")
    try:
        window = Window(int(hits), float(seconds))
    except ValueError:
        raise ValueError(
            f"{text.strip()!r} is not HITS/SECONDS; write for example 5/1, 5/1,200/60 or none"
        ) from None
    if not 1 <= window.hits <= MAX_HITS:
        raise ValueError(f"the hits of {text.strip()!r} must be from 1 to {MAX_HITS}")
    if math.isnan(window.seconds) or not 0.001 <= window.seconds <= MAX_SECONDS:
        raise ValueError(f"the seconds of {text.strip()!r} must be from 0.001 to {MAX_SECONDS}")
    return window
