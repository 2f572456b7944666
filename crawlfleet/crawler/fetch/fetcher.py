"""Spends a permit on one request, and tells the frontier when it was sent and how it went."""

import asyncio
import time

from crawlfleet.crawler.budgets.pages import PageMemory
from crawlfleet.crawler.fetch.pace import pace_after_error, pace_after_reply
from crawlfleet.crawler.fetch.transport import FetchRequest, Transport
from crawlfleet.crawler.leases import LeaseManager
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.leases import Permit
from crawlfleet.frontier.reports import OriginNews
from crawlfleet.frontier.rules import claim_address
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.net.resolver import Resolver
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import host_of

_UNREACHABLE = ("connect", "timeout", "dns")


class NotSent(Exception):
    """The request was not sent, because its permit ran out or ADDRESS_RATE had no turn for it."""

    def __init__(self, seconds: float = 0) -> None:
        super().__init__()
        self.seconds = seconds
        """How long the request is to wait before it is leased again."""


class Fetcher:
    """Puts DNS, the address guard, the limits and decompression around any transport."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        admission: Admission,
        resolver: Resolver,
        transport: Transport,
        leases: LeaseManager,
        memory: PageMemory,
    ) -> None:
        self._settings = settings
        self._store = store
        self._admission = admission
        self._resolver = resolver
        self._transport = transport
        self._leases = leases
        self._memory = memory

    async def fetch(
        self,
        permit: Permit,
        request: FetchRequest,
        transport: Transport | None = None,
        *,
        report_origin: bool = False,
        borrowed: bool = False,
    ) -> Reply:
        """Raises FetchError or NotSent. With `report_origin`, the result counts for the origin."""
        try:
            reply = await self._send(permit, request, transport or self._transport)
        except FetchError as error:
            news = self.origin_news(error) if report_origin else {}
            self._leases.report_fetched(permit, {**pace_after_error(error), **news})
            raise
        news = {"answered": True} if report_origin else {}
        if report_origin and reply.status == 503:
            news = self.origin_failure("unavailable", "the site keeps answering 503")
        self._leases.report_fetched(permit, {**pace_after_reply(reply), **news})
        return await self._memory.load(reply, request.max_bytes, None if borrowed else permit)

    async def fetch_unqueued(
        self, request: FetchRequest, patience: float, transport: Transport | None = None
    ) -> Reply:
        """Fetch a request that has no lease, once its domain's limits allow. Raises FetchError."""
        domain = self._admission.domain_of(request.url)
        while permit := await self._leases.borrow(domain, patience):
            try:
                return await self.fetch(permit, request, transport, borrowed=True)
            except NotSent as error:
                await asyncio.sleep(error.seconds)
            finally:
                self._leases.settle(permit, {})
        raise FetchError("timeout", f"{domain} is banned or at its limit", retry=True)

    def origin_news(self, error: FetchError) -> OriginNews:
        """Only an error that any request would meet counts against the origin."""
        unreachable = error.retry and error.kind in _UNREACHABLE
        return self.origin_failure(error.kind, error.message) if unreachable else {}

    def origin_failure(self, kind: str, message: str) -> OriginNews:
        seconds = self._settings.give_up_seconds
        message = f"{message}; given up after failing for over GIVE_UP_SECONDS ({seconds:g})"
        return {"error": {"kind": kind, "message": message}, "give_up": seconds * 1000}

    async def _send(self, permit: Permit, request: FetchRequest, transport: Transport) -> Reply:
        def on_send() -> None:
            if time.monotonic() >= permit.deadline:
                raise NotSent
            if permit.counted:
                self._leases.report_sent(permit)

        addresses = await self._resolver.resolve(host_of(request.url), request.ip or None)
        if self._settings.address_rate != "none":
            await self._wait_for_address(permit, min(addresses))
        permit.hit = True
        return await transport.send(request, addresses, on_send)

    async def _wait_for_address(self, permit: Permit, address: str) -> None:
        taken, seconds = await claim_address(self._store, self._settings, address)
        if not taken:
            # The whole domain waits, or each of its requests in turn would be leased in vain.
            self._leases.report_fetched(permit, {"address_wait": seconds * 1000})
            raise NotSent(seconds)
        await asyncio.sleep(seconds)
