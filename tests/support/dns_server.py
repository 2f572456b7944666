"""A DNS server on loopback for names under `.test`."""

import asyncio
import socket
import struct

from tests.support.web_server import BackgroundServer

A, AAAA = 1, 28
TYPES = {A: "A", AAAA: "AAAA"}
SERVFAIL, NXDOMAIN, SILENT = 2, 3, -1


class DnsServer(BackgroundServer, asyncio.DatagramProtocol):
    """Answers from `records`, and with `default` for any other `*.test` name.

    No addresses means NXDOMAIN. Names in `failing` get SERVFAIL, and a (name, type) in `ignored`
    gets no answer. `broken` is the code that every query gets, or SILENT.
    Packets are built by hand, so that the server is no benchmark's bottleneck.
    """

    def __init__(self, delay: float = 0) -> None:
        self.delay = delay
        self.ttl = 300
        self.records: dict[str, list[str]] = {}
        self.default = ["127.0.0.1"]
        self.failing: set[str] = set()
        self.ignored: set[tuple[str, str]] = set()
        self.broken: int | None = None
        self.queries: list[tuple[str, str]] = []

    async def listen(self) -> "DnsServer":
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 2**20)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self._transport, _ = await self._loop.create_datagram_endpoint(
            lambda: self, sock=self._socket
        )
        return self

    def close(self) -> None:
        self._transport.abort()

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        labels, at = [], 12
        while size := data[at]:
            labels.append(data[at + 1 : at + 1 + size].decode("latin-1").lower())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(data[at + 1 : at + 3])
        query = (name, TYPES.get(kind, str(kind)))
        self.queries.append(query)
        if query in self.ignored or self.broken == SILENT:
            return
        addresses = self.records.get(name, self.default if name.endswith(".test") else [])
        code = SERVFAIL if name in self.failing else 0 if addresses else NXDOMAIN
        code = self.broken or code
        packed = [
            socket.inet_pton(socket.AF_INET6 if kind == AAAA else socket.AF_INET, address)
            for address in addresses
            if not code and kind == (AAAA if ":" in address else A)
        ]
        reply = data[:2] + struct.pack("!5H", 0x8180 | code, 1, len(packed), 0, 0)
        reply += data[12 : at + 5]
        for address in packed:
            reply += struct.pack("!HHHIH", 0xC00C, kind, 1, self.ttl, len(address)) + address
        self._loop.call_later(self.delay, self._send, reply, addr)

    def _send(self, reply: bytes, addr: tuple[str, int]) -> None:
        if not self._transport.is_closing():
            self._transport.sendto(reply, addr)
