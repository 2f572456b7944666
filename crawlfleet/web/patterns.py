"""Users' regular expressions, bounded in the time they take to compile and to match."""

import re
import time
from collections.abc import Sequence

import regex

MAX_PATTERN_LENGTH = 10_000
_MAX_UNROLLED = 100_000

# All in seconds of CPU.
_MAX_SEARCH = 0.05
_FREE_SEARCH = 20e-6
_MAX_CREDIT = 0.15
_CREDIT_PER_SECOND = 0.05

_TOKEN = re.compile(
    r"\(\?#(?:\\.|[^)])*\)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]]|(?!))*+\]"
    r"|\{(?P<count>\d+)(?P<open>,\d*)?\}|.",
    re.S,
)
_VERBOSE_OR_V1 = re.compile(r"\(\?[\w-]*(?:x|V1)")


def check_pattern(pattern: str) -> None:
    """Raise ValueError unless `pattern` is a regular expression that is safe to compile."""
    _compile(pattern)


class Patterns:
    """Searches URLs on a credit of CPU time.

    Ordinary searches cost nothing. Slow ones spend the credit, which comes back slowly; while it
    is gone, quick searches still get their answer and slow ones time out at once.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._credit = _MAX_CREDIT
        self._credited_at = time.monotonic()

    def search(self, url: str) -> bool | None:
        """Whether any pattern is found in `url`; None if one timed out first."""
        now = time.monotonic()
        self._credit += (now - self._credited_at) * _CREDIT_PER_SECOND
        self._credit, self._credited_at = min(self._credit, _MAX_CREDIT), now
        for pattern in self._patterns:
            allowed = max(_FREE_SEARCH, min(self._credit, _MAX_SEARCH))
            started = time.thread_time()
            try:
                if pattern.search(url, timeout=allowed, concurrent=False):
                    return True
            except (TimeoutError, MemoryError):
                return None
            finally:
                self._credit += _FREE_SEARCH - min(time.thread_time() - started, allowed)
        return False


def _compile(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"the pattern is over {MAX_PATTERN_LENGTH} characters; split it up")
    if _is_explosive(pattern):
        raise ValueError("the pattern repeats too much; use smaller counts or less nesting")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except Exception as error:  # The parser also raises KeyError, RecursionError and others.
        raise ValueError(f"not a valid regular expression: {error}") from None


def _is_explosive(pattern: str) -> bool:
    """`regex` writes out the least count of each repeat, so `(a{9999}){9999}` takes gigabytes."""
    # Under these flags a bracket may be no bracket, so each repeat is taken to cover everything.
    flat = _VERBOSE_OR_V1.search(pattern) is not None
    if flat:
        pattern = re.sub(r"[\s()\[\]\\]", "", pattern)
        if re.search(r"\{[\d,]*#", pattern):
            return True
    sizes, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            sizes.append(0)
        elif token[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif token[0] == "+" or token["count"]:
            least = int((token["count"] or "1").lstrip("0")[:9] or "0")
            sizes[-1] += (sizes[-1] if flat else last) * least
        elif not token[0].startswith("(?#"):
            last = 1
            sizes[-1] += 1
        if sizes[-1] > _MAX_UNROLLED:
            return True
    return False
