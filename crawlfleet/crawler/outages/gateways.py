"""Recognises a reply that a gateway may have given without asking the server behind it."""

import secrets

from crawlfleet.crawler.fetch.transport import header_values
from crawlfleet.net.client import Reply

_CACHE_HEADERS = (b"x-cache", b"x-cache-status", b"cf-cache-status")


def turns_stranger_away(reply: Reply) -> bool:
    return reply.status in (401, 403, 302, 303, 307)


def is_from_cache(reply: Reply) -> bool:
    """Most caches ignore a request's `Cache-Control`."""
    states = (value.lower() for name in _CACHE_HEADERS for value in header_values(reply, name))
    return bool(header_values(reply, b"age")) or any(b"hit" in s or b"stale" in s for s in states)


def uncached(url: str) -> str:
    """The same page under an address that no cache has."""
    return f"{url}{'&' if '?' in url else '?'}_={secrets.token_hex(4)}"
