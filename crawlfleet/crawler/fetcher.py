"""Spends a permit on one HTTP request, and tells the frontier when it was sent and how it went."""

import asyncio
import time
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime

from crawlfleet.crawler.courier import Courier
from crawlfleet.crawler.plans import Headers
from crawlfleet.frontier.leases import Permit
from crawlfleet.frontier.rules import claim_address
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import HttpClient, Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.net.resolver import Resolver
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.web.compression import decompress_gently
from crawlfleet.web.urls import host_of

MAX_RETRY_AFTER = 3600
# Work on a body above this size goes to a thread, so that other fetches go on.
LARGE_BODY = 512 * 1024
_UNREACHABLE = ("connect", "timeout", "dns")
_GATEWAY_ERRORS = (502, 504)


class LeaseLost(Exception):
    """The request was not sent: its permit's deadline passed, or its address has no turn free."""

    def __init__(self, seconds: float = 0) -> None:
        super().__init__()
        self.seconds = seconds
        """How long the request is to wait before it is leased again."""


@dataclass(frozen=True, slots=True)
class Fetch:
    url: str
    headers: Headers
    max_bytes: int
    hint: str = ""
    method: str = "GET"
    body: bytes = b""
    verify_tls: bool = True
    proxy: str = ""


class Fetcher:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        resolver: Resolver,
        client: HttpClient,
        courier: Courier,
    ) -> None:
        self._settings = settings
        self._store = store
        self._resolver = resolver
        self._client = client
        self._courier = courier

    async def fetch(self, permit: Permit, fetch: Fetch, *, judge_origin: bool) -> Reply:
        """The reply, decompressed. Frees the permit's share of the domain's concurrency."""
        try:
            reply = await self._send(permit, fetch)
        except FetchError as error:
            findings = self.findings_of(error) if judge_origin else {}
            pace: Record = {
                "overloaded": error.kind == "timeout",
                "errored": error.kind == "connect",
            }
            self._courier.report(permit, "fetched", **pace, **findings)
            raise
        findings = {"answered": True}
        if reply.status == 503:
            findings = self.failure("unavailable", "the site keeps answering 503")
        self._courier.report(
            permit, "fetched", **_pace(reply), **(findings if judge_origin else {})
        )
        return await _decompressed(reply, fetch.max_bytes)

    def findings_of(self, error: FetchError) -> Record:
        """Only an error that any request would meet counts against the origin."""
        unreachable = error.retry and error.kind in _UNREACHABLE
        return self.failure(error.kind, error.message) if unreachable else {}

    def failure(self, kind: str, message: str) -> Record:
        seconds = self._settings.give_up_seconds
        message = f"{message}; given up after failing for over GIVE_UP_SECONDS ({seconds:g})"
        return {"error": {"kind": kind, "message": message}, "give_up": seconds * 1000}

    async def _send(self, permit: Permit, fetch: Fetch) -> Reply:
        def on_send() -> None:
            if time.monotonic() >= permit.deadline:
                raise LeaseLost
            if permit.counted:
                self._courier.report(permit, "sent")

        addresses = await self._resolver.resolve(host_of(fetch.url), fetch.hint or None)
        if self._settings.address_rate != "none":
            await self._await_turn(permit, min(addresses))
        permit.hit = True
        return await self._client.fetch(
            fetch.url,
            addresses=addresses,
            method=fetch.method,
            headers=[(name, value) for name, values in fetch.headers.items() for value in values],
            body=fetch.body,
            verify_tls=fetch.verify_tls,
            max_bytes=fetch.max_bytes,
            proxy=fetch.proxy or self._client.next_proxy(),
            on_send=on_send,
        )

    async def _await_turn(self, permit: Permit, address: str) -> None:
        taken, seconds = await claim_address(self._store, self._settings, address)
        if not taken:
            # The whole domain rests, or each of its requests in turn would be leased in vain.
            self._courier.report(permit, "fetched", address_wait=seconds * 1000)
            raise LeaseLost(seconds)
        await asyncio.sleep(seconds)


def header_values(reply: Reply, name: bytes) -> list[bytes]:
    """`name` in lower case."""
    return [value for key, value in reply.headers if key.lower() == name]


def retry_after(value: bytes, now: float) -> float | None:
    """The seconds that a Retry-After header asks for, bounded; None if it is nonsense."""
    text = value.decode("latin-1").strip()
    try:
        seconds = float(text) if text[:1].isdigit() and " " not in text else _unix_time(text) - now
    except (ValueError, OverflowError):
        return None
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else None


def _unix_time(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _pace(reply: Reply) -> Record:
    """What the reply says about how fast the domain may be crawled."""
    if reply.status in _GATEWAY_ERRORS:
        return {"errored": True}
    if reply.status not in (429, 503):
        return {"served": True, "latency": round(reply.seconds * 1000)}
    asked = header_values(reply, b"retry-after")
    seconds = retry_after(asked[0], time.time()) if asked else None
    return {"overloaded": True} | ({"retry_after": round(seconds * 1000)} if seconds else {})


async def _decompressed(reply: Reply, limit: int) -> Reply:
    codings = header_values(reply, b"content-encoding")
    if not codings:
        return reply
    body, cut = await decompress_gently(reply.body, codings, limit)
    return replace(reply, body=body, truncated=reply.truncated or cut)
