"""Cookies by RFC 6265: reading Set-Cookie, and choosing what a request sends back.

`http.cookiejar` follows older rules. It sends a host's cookie to the host's subdomains, knows no
public suffixes, and drops or re-quotes values that browsers pass on as they are.

Names and values are bytes, kept as Latin-1 text so that they can be stored as JSON.
"""

import re
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from crawlfleet.web.domains import site_of
from crawlfleet.web.urls import host_of, path_of

# Twice what browsers keep of a name and value.
MAX_COOKIE_BYTES = 8192
MAX_PER_RESPONSE = 200
# Browsers keep no cookie for longer.
MAX_SECONDS = 400 * 86400

_SPACE = " \t"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")
_DATE_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


class Cookie(NamedTuple):
    """One cookie. It is stored as a list of these fields, in this order."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    """It also goes to the hosts under `domain`."""
    secure: bool = False
    expires: float | None = None
    """Unix time. None lasts as long as the crawl."""

    @property
    def identity(self) -> str:
        """A later cookie with the same identity replaces this one."""
        return f"{self.domain};{self.path};{self.name}"

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now


def parse_set_cookies(headers: list[bytes], url: str, now: float) -> list[Cookie]:
    """The cookies that a response from `url` may set. An expired one deletes its predecessor."""
    cookies = (_parse(header.decode("latin-1"), url, now) for header in headers[:MAX_PER_RESPONSE])
    return [cookie for cookie in cookies if cookie]


def cookie_header(cookies: Iterable[Cookie], url: str, now: float) -> bytes:
    """The Cookie header for `url`, from cookies in the order of their creation."""
    host, path, secure = host_of(url), path_of(url), _is_secure(url)
    chosen = [
        cookie
        for cookie in {cookie.identity: cookie for cookie in cookies}.values()
        if (host == cookie.domain or (cookie.subdomains and host.endswith("." + cookie.domain)))
        and _path_matches(path, cookie.path)
        and (secure or not cookie.secure)
        and not cookie.has_expired(now)
    ]
    chosen.sort(key=lambda cookie: -len(cookie.path))
    pairs = (f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in chosen)
    return "; ".join(pairs).encode("latin-1")


def merge_cookie_headers(given: list[bytes], newer: list[bytes]) -> bytes:
    """The cookies of `given` that `newer` does not replace, and then those of `newer`."""
    replaced = cookie_names(b";".join(newer))
    pairs = (pair.strip() for pair in b";".join(given).split(b";"))
    kept = [pair for pair in pairs if pair and pair.partition(b"=")[0] not in replaced]
    return b"; ".join([*kept, *filter(None, newer)])


def cookie_pairs(header: bytes) -> set[bytes]:
    return {pair.strip() for pair in header.split(b";")} - {b""}


def cookie_names(header: bytes) -> set[bytes]:
    return {pair.partition(b"=")[0].strip() for pair in cookie_pairs(header)}


def cookie_mark(header: bytes) -> int:
    """A short mark of a header's cookies and their values, in any order; 0 for none."""
    return zlib.crc32(b";".join(sorted(cookie_pairs(header))))


def cookie_names_mark(header: bytes) -> int:
    """The same, whatever their values are."""
    return zlib.crc32(b";".join(sorted(cookie_names(header))))


def _parse(header: str, url: str, now: float) -> Cookie | None:
    if len(header) > MAX_COOKIE_BYTES or _CONTROL.search(header):
        return None
    pair, *rest = header.split(";")
    name, equals, value = pair.partition("=")
    # Browsers take a lone word for a value with no name.
    name, value = (name.strip(_SPACE), value.strip(_SPACE)) if equals else ("", name.strip(_SPACE))
    if not name and not value:
        return None
    attributes = {}
    for attribute in rest:
        key, _, text = attribute.partition("=")
        attributes[key.strip(_SPACE).lower()] = text.strip(_SPACE)
    host, domain = host_of(url), attributes.get("domain", "").removeprefix(".").lower()
    # A cookie may be for the host or a name above it, but not for a public suffix.
    if domain and not (f".{host}".endswith(f".{domain}") and len(domain) >= len(site_of(host))):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = path_of(url).rpartition("/")[0] or "/"
    expires = _expiry(attributes, now)
    return Cookie(name, value, domain or host, path, bool(domain), "secure" in attributes, expires)


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    if _MAX_AGE.fullmatch(max_age := attributes.get("max-age", "")):
        return max(0, now + min(float(max_age), MAX_SECONDS)) if float(max_age) > 0 else 0
    date = _parse_date(attributes.get("expires", ""))
    return None if date is None else max(0, min(date, now + MAX_SECONDS))


def _parse_date(text: str) -> float | None:
    """RFC 6265 finds the parts of a date in any order, and among any punctuation."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    try:
        year, month = int(found["year"][0]), _MONTHS.index(found["month"][0]) + 1
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].groups())
        return datetime(year, month, int(found["day"][0]), hour, minute, second, 0, UTC).timestamp()
    except (KeyError, ValueError):
        return None


def _path_matches(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith(prefix if prefix.endswith("/") else prefix + "/")


def _is_secure(url: str) -> bool:
    """Browsers count the machine's own names as secure, so that local sites need no TLS."""
    host = host_of(url)
    return url.startswith("https:") or host in ("localhost", "127.0.0.1", "::1")
