"""What extraction is given and what it returns. Importing this loads no parser."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Source:
    """What is known of a page beside its body. The body of `html` and `text` is UTF-8."""

    kind: Literal["html", "xhtml", "text", "pdf"]
    url: str
    encoding: str = "utf-8"
    """The one that the page came in, which its links' queries use."""
    language: str | None = None
    """The header `Content-Language`."""


@dataclass(frozen=True, slots=True)
class Wanted:
    """What a crawl asks of each page. The first five are its options of those names."""

    extract: list[str] = field(default_factory=list)
    main_content: bool | str = True
    fields: dict[str, str] | None = None
    each: str | None = None
    dedupe: str = "off"
    change_hash: bool = False
    ignored_parameters: list[str] = field(default_factory=list)
    """Taken out of the content's links."""


@dataclass(slots=True)
class Extracted:
    """What was made of one page."""

    record: dict[str, Any] = field(default_factory=dict)
    """The fields for the page's record."""
    notes: list[str] = field(default_factory=list)
    """What the crawl's summary counts the page under."""
    text_hash: str | None = None
    """Equal for pages whose main content has the same text. None if it has no text."""
    signature: str | None = None
    """Alike for pages whose main content is alike; see similarity.py."""
    change_hash: str | None = None
    """Of the main content's text and links, and of the fields."""


class ExtractionError(Exception):
    """Nothing could be made of a page. `kind` names the warning that counts it."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
