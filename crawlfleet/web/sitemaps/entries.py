"""What reading a sitemap gives."""

from enum import StrEnum
from typing import NamedTuple

# With this limit, a file of tiny tags costs about as much as the largest real sitemap.
MAX_TOKENS = 4_000_000


class SitemapEntry(NamedTuple):
    """A normal URL that a sitemap or a feed lists."""

    url: str
    is_sitemap: bool
    """True for an entry of an index, and for the next page of a feed."""


class WrittenLink(NamedTuple):
    """A link as the file has it, which may be relative or invalid."""

    line: int
    href: str
    base: str | None
    is_sitemap: bool = False


class Stop(StrEnum):
    """Why a file was not read to its proper end. Each value completes "the sitemap ..."."""

    CUT = "is cut short"
    TOO_LARGE = "is above the size limit"
    TOO_MANY_ELEMENTS = "has too many elements"


class ReadingStopped(Exception):
    """Raised by the reader of a format after the last link that it can give."""

    def __init__(self, reason: Stop) -> None:
        self.reason = reason
