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
    raw_body: NotRequired[str]
    encoding: str | None
    content_hash: str
    truncated: bool
    found_on: str | None
    run: int
    retry_of: NotRequired[str]
    change: NotRequired[Literal["new", "changed", "unchanged", "gone"] | None]
    last_changed: NotRequired[str]
    item: NotRequired[dict[str, Any]]
