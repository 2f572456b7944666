"""A request that the browser has paused, and the reply to it, as the DevTools protocol has them."""

import base64
import re
from typing import NamedTuple

from crawlfleet.crawler.config import Headers
from crawlfleet.net.client import Reply
from crawlfleet.utils.jsonio import Record

# These describe the way from the site to the crawler, or would make the browser act by itself.
_NOT_PASSED_ON = frozenset(
    b"content-encoding content-length transfer-encoding connection content-disposition "
    b"alt-svc refresh report-to reporting-endpoints nel clear-site-data".split()
)
_LEGAL_NAME = re.compile(rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


class BrowserRequest(NamedTuple):
    """`kind` is the protocol's resource type, such as `Script` or `XHR`."""

    id: str
    kind: str
    frame: str
    url: str
    fragment: str
    method: str
    headers: Headers
    body: bytes

    @classmethod
    def of(cls, event: Record) -> "BrowserRequest":
        request = event["request"]
        parts = (entry.get("bytes", "") for entry in request.get("postDataEntries", ()))
        return cls(
            event["requestId"],
            event["resourceType"],
            event.get("frameId", ""),
            request["url"],
            request.get("urlFragment", ""),
            request["method"],
            {
                name.title().encode(): [value.encode(errors="replace")]
                for name, value in request["headers"].items()
            },
            b"".join(map(base64.b64decode, parts)),
        )


def fulfilment(request: BrowserRequest, reply: Reply) -> Record:
    """The arguments of `Fetch.fulfillRequest`. The reply's body has been decompressed."""
    lines = [
        name + b": " + value.replace(b"\0", b"")
        for name, value in reply.headers
        if name.lower() not in _NOT_PASSED_ON and _LEGAL_NAME.fullmatch(name)
    ]
    return {
        "requestId": request.id,
        "responseCode": reply.status,
        "responsePhrase": "OK" if reply.status == 200 else "Status",
        "binaryResponseHeaders": base64.b64encode(b"\0".join(lines)).decode(),
        "body": base64.b64encode(reply.body).decode(),
    }
