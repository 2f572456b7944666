"""The type of a record on the crawled topic."""

from typing import Any, Literal, NotRequired, TypedDict


class Link(TypedDict):
    """An entry of a page's `links`."""

    url: str
    text: str
    nofollow: NotRequired[bool]


class Page(TypedDict):
    """A plain dict. An item from a spider of your own has `item` instead of the page's fields."""

    appid: str
    crawlid: str
    spiderid: str
    attrs: dict[str, Any] | None
    result_id: str
    timestamp: str
    url: str
    response_url: str
    requested_url: str
    redirect_urls: list[str]
    status_code: int
    status_msg: str
    title: str | None
    depth: int
    ip: str | None
    request_headers: dict[str, list[str]]
    response_headers: dict[str, list[str]]
    links: list[Link]
    body: str
    body_encoding: Literal["text", "base64"]
    """This and `body` are absent under `keep_body: false`."""
    raw_body: NotRequired[str]
    encoding: str | None
    content_hash: str
    truncated: bool
    found_on: str | None
    run: int
    retry_of: NotRequired[str]
    change: NotRequired[Literal["new", "changed", "unchanged", "gone"] | None]
    last_changed: NotRequired[str]
    body_changed_at: NotRequired[str]
    markdown: NotRequired[str | None]
    text: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any] | None]
    fields: NotRequired[dict[str, Any] | list[dict[str, Any]] | None]
    duplicate_of: NotRequired[str | None]
    extraction_error: NotRequired[dict[str, str]]
    item: NotRequired[dict[str, Any]]
