"""Turns a URL, headers and a body into the bytes of an HTTP/1.1 request."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from crawlfleet.net.errors import FetchError

_URL = re.compile(
    r"(https?)://(?:([^/?#]*)@)?"
    r"((?:\[([0-9a-fA-F:.]+)\]|([^\x00-\x20\x7f/?#:@\[\]]+))(?::(\d{1,5}))?)"
    r'([/?][!"$-~]*)?(?:#.*)?',
    re.S,
)
_TOKEN = re.compile(rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_LINE_BREAK = re.compile(rb"[\r\n\0]")
# Framing is the client's alone, and a proxy's password must not reach a site through a tunnel.
_DROPPED = frozenset((b"content-length", b"transfer-encoding", b"proxy-authorization"))


class Target(NamedTuple):
    """The parts of a URL. `host` has no brackets; `authority` is the Host header."""

    tls: bool
    host: str
    port: int
    authority: str
    path: str
    userinfo: str | None


def split_url(url: str) -> Target:
    """Split a normalised http(s) URL, leaving its path and query exactly as they are."""
    if match := _URL.fullmatch(url):
        scheme, userinfo, authority, ipv6, name, digits, path = match.groups()
        tls = scheme == "https"
        port = int(digits) if digits else 443 if tls else 80
        if port <= 65535 and authority.isascii():
            path = path if path and path[0] == "/" else "/" + (path or "")
            return Target(tls, ipv6 or name, port, authority, path, userinfo)
    raise FetchError("protocol", "the URL is not a well-formed http or https URL", retry=False)


def basic_auth(userinfo: str) -> bytes:
    """The header value for a URL's percent-encoded `user:password`."""
    user, _, password = userinfo.partition(":")
    return b"Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}"))


def encode_request(
    target: Target,
    method: str,
    headers: list[tuple[bytes, bytes]],
    body: bytes,
    *,
    proxy_lines: bytes | None,
) -> bytes:
    """With `proxy_lines`, the header lines that a proxy needs, the request is in absolute form."""
    if not _TOKEN.fullmatch(method.encode("ascii", "replace")):
        raise FetchError("protocol", "the request's method is not a single word", retry=False)
    origin = "" if proxy_lines is None else "http://" + target.authority
    host = target.authority.encode()
    login = basic_auth(target.userinfo) if target.userinfo else None
    lines = []
    for name, value in headers:
        if not _TOKEN.fullmatch(name):
            raise FetchError("protocol", "a request header has an illegal name", retry=False)
        if _LINE_BREAK.search(value):
            message = f"the request header {name.decode()} holds a line break or a NUL"
            raise FetchError("protocol", message, retry=False)
        key = name.lower()
        if key == b"host":
            host = value
        elif key not in _DROPPED:
            lines.append(b"%b: %b\r\n" % (name, value))
            if key == b"authorization":
                login = None
    if login:
        lines.append(b"Authorization: %b\r\n" % login)
    if body or method in ("POST", "PUT", "PATCH"):
        lines.append(b"Content-Length: %d\r\n" % len(body))
    first = f"{method} {origin}{target.path} HTTP/1.1\r\nHost: ".encode()
    return b"".join((first, host, b"\r\n", *lines, proxy_lines or b"", b"\r\n", body))
