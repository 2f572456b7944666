"""Asks DNS for a name's A and AAAA records, with c-ares driven by the event loop.

aiodns runs c-ares on a thread, whose callbacks must win the GIL from a busy crawler many times
per answer; hence pycares directly. A name is asked exactly as given, with no search domain.
"""

import asyncio
import socket
import time
from typing import Any
from urllib.parse import urlsplit

import pycares
from pycares import errno

from crawlfleet.net.dns_store import MAX_ADDRESSES, Answer
from crawlfleet.net.guard import parse_address
from crawlfleet.utils.errors import UsageError

QUERY_SECONDS = 10.0
# Some servers never answer one of the two types.
SECOND_TYPE_SECONDS = 1.0
MIN_TTL, MAX_TTL = 1, 3600
MISSING_SECONDS = 30.0
# Shorter than the wait before a retry, which must ask again.
TROUBLE_SECONDS = 0.5
# The answers to this many queries fit a socket's default buffer while the loop is busy.
CHANNEL_QUERIES = 200
# c-ares has a cache with no bound on its size, which goes only with the channel.
CHANNEL_SECONDS = 60.0

MISSING = "no such name"
NO_ADDRESS = "no address record"
_FINAL = {
    errno.ARES_ENOTFOUND: MISSING,
    errno.ARES_EBADNAME: MISSING,
    errno.ARES_ENODATA: NO_ADDRESS,
}
_PASSING = {
    errno.ARES_ETIMEOUT: "the DNS server did not answer in time",
    errno.ARES_ESERVFAIL: "the DNS server failed (SERVFAIL)",
    errno.ARES_EREFUSED: "the DNS server refused the query",
    errno.ARES_ECONNREFUSED: "the DNS server cannot be reached; check DNS_SERVERS",
}


class Querier:
    """Sends DNS queries to the given servers, or to the system's."""

    def __init__(self, servers: tuple[str, ...]) -> None:
        self._servers = [_server_address(server) for server in servers]
        self._channels: list[_Channel] = []

    async def ask(self, host: str) -> Answer:
        """IPv4 addresses come first. A failure is an Answer too."""
        lookup = _Lookup()
        try:
            channel = self._channel()
        except pycares.AresError as error:
            return Answer(TROUBLE_SECONDS, failure=f"the resolver cannot start: {error}")
        for kind in (pycares.QUERY_TYPE_A, pycares.QUERY_TYPE_AAAA):
            channel.query(host, kind, lookup)
        return await lookup.answer

    def forget_answers(self) -> None:
        """Have the next queries sent to the server, whatever c-ares has cached."""
        for channel in self._channels:
            channel.retires = 0

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()

    def _channel(self) -> "_Channel":
        now = time.monotonic()
        for channel in list(self._channels):
            if channel.retires > now:
                if channel.queries < CHANNEL_QUERIES:
                    return channel
            elif not channel.queries:
                self._channels.remove(channel)
                channel.close()
        self._channels.append(_Channel(self._servers))
        return self._channels[-1]


class _Lookup:
    """Joins the results of a name's two queries."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.answer: asyncio.Future[Answer] = self._loop.create_future()
        self._timer = self._loop.call_later(QUERY_SECONDS, self._finish)
        self._addresses: list[str] = []
        self._ttl = MAX_TTL
        self._codes: list[int] = []

    def add(self, result: pycares.DNSResult | None, code: int | None) -> None:
        records = result.answer if result else []
        found = [
            record.data.addr
            for record in records
            if isinstance(record.data, pycares.ARecordData | pycares.AAAARecordData)
        ]
        self._addresses += found[: MAX_ADDRESSES // 2]
        self._ttl = min([self._ttl, *(record.ttl for record in records)])
        self._codes.append(code or errno.ARES_ENODATA)
        if len(self._codes) == 2:
            self._finish()
        elif found:
            self._timer.cancel()
            self._timer = self._loop.call_later(SECOND_TYPE_SECONDS, self._finish)

    def _finish(self) -> None:
        self._timer.cancel()
        if not self.answer.done():
            self.answer.set_result(self._outcome())

    def _outcome(self) -> Answer:
        if self._addresses:
            ordered = sorted(dict.fromkeys(self._addresses), key=lambda address: ":" in address)
            return Answer(max(self._ttl, MIN_TTL), tuple(ordered))
        codes = [*self._codes, errno.ARES_ETIMEOUT, errno.ARES_ETIMEOUT][:2]
        for code in codes:
            if code not in _FINAL:
                failure = _PASSING.get(code) or str(errno.strerror(code))
                return Answer(TROUBLE_SECONDS, failure=failure)
        return Answer(MISSING_SECONDS, failure=_FINAL[codes[0]])


class _Channel:
    """A c-ares channel, with its own socket, that the loop polls while it has queries."""

    def __init__(self, servers: list[str]) -> None:
        self.queries = 0
        self.retires = time.monotonic() + CHANNEL_SECONDS
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        # c-ares shortens the time-out to suit a quick server, to as little as 250 ms, and doubles
        # it with each try: five tries leave a slow name some seconds.
        self._ares = pycares.Channel(servers=servers, timeout=2, tries=5, sock_state_cb=self._watch)

    def query(self, host: str, kind: int, lookup: _Lookup) -> None:
        reported = False

        def report(result: Any, code: int | None) -> None:
            nonlocal reported
            if not reported:
                reported = True
                self.queries -= 1
                lookup.add(result, code)

        self.queries += 1
        try:
            self._ares.query(host, kind, callback=report)
        except pycares.AresError as error:
            # c-ares may or may not have called back already.
            report(None, error.args[0])
        if self._timer is None:
            self._timer = self._loop.call_later(0.1, self._tick)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        # Closes the sockets on this thread; pycares would do it on another.
        self._ares.cancel()
        self._ares.close()

    def _tick(self) -> None:
        self._ares.process_fd(pycares.ARES_SOCKET_BAD, pycares.ARES_SOCKET_BAD)
        self._timer = self._loop.call_later(0.1, self._tick) if self.queries else None

    def _watch(self, fd: int, readable: bool, writable: bool) -> None:
        if readable:
            self._loop.add_reader(fd, self._ares.process_read_fd, fd)
        elif not self._loop.is_closed():
            self._loop.remove_reader(fd)
        if writable:
            self._loop.add_writer(fd, self._ares.process_write_fd, fd)
        elif not self._loop.is_closed():
            self._loop.remove_writer(fd)


def _server_address(server: str) -> str:
    """`address:port` for c-ares. A server given by name is looked up once, by the system."""
    try:
        parts = urlsplit(
            f"//[{server.strip('[]')}]"
            if ":" in server and parse_address(server)
            else f"//{server}"
        )
        if not parts.hostname or parts.path:
            raise ValueError("write it as host[:port]")
        found = socket.getaddrinfo(parts.hostname, parts.port or 53, type=socket.SOCK_DGRAM)
    except (OSError, ValueError) as error:
        raise UsageError(f"bad value for DNS_SERVERS: {server!r}: {error}") from None
    address, port = map(str, min(found)[4][:2])
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
