"""Cookies that last through one redirect chain, which carries them from crawler to crawler."""

from itertools import islice

from scrapy import Request
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawlfleet.web.domains import site_at

MAX_CHAIN_CHARACTERS = 32 * 1024
# Twice what browsers keep of a name and value, which leaves room for the attributes.
MAX_COOKIE_BYTES = 8192
# The jar works on text. In Latin-1 it would strip the last byte of a UTF-8 `à` as a space.
_BYTES_AS_TEXT = "cp437"


def with_cookies(
    chain: list[list[str]] | None, url: str, set_cookies: list[bytes]
) -> list[list[str]]:
    """The chain's `[URL, Set-Cookie]` pairs after one more response; the oldest go if too many."""
    source, kept = url.partition("?")[0], (v for v in set_cookies if len(v) <= MAX_COOKIE_BYTES)
    pairs = [*(chain or ()), *([source, v.decode(_BYTES_AS_TEXT)] for v in islice(kept, 200))]
    while sum(len(url) + len(value) for url, value in pairs) > MAX_CHAIN_CHARACTERS:
        del pairs[0]
    return pairs


def cookie_header(chain: list[list[str]], url: str, given: bytes) -> bytes:
    """The chain's cookies that apply to `url`, after those of `given` that they do not replace."""
    jar, site = CookieJar(), site_at(url)
    for source, value in chain:
        # This also keeps a cookie for a public suffix from reaching another site.
        if site_at(source) == site:
            jar.extract_cookies(Response(source, headers={"Set-Cookie": value}), _request(source))
    request = _request(url)
    jar.add_cookie_header(request)
    header = (request.headers.get("Cookie") or b"").decode().encode(_BYTES_AS_TEXT)
    return merge_cookie_headers([given], [header])


def merge_cookie_headers(given: list[bytes], newer: list[bytes]) -> bytes:
    """The cookies of `given` that `newer` does not replace, and then those of `newer`."""
    fresh = [pair for pair in b"; ".join(newer).split(b"; ") if pair]
    names = {pair.partition(b"=")[0] for pair in fresh}
    pairs = filter(None, (pair.strip() for pair in b";".join(given).split(b";")))
    return b"; ".join([*(pair for pair in pairs if pair.partition(b"=")[0] not in names), *fresh])


def _request(url: str) -> Request:
    return Request(url, meta={"verbatim_url": True})
