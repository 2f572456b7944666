"""Opens connections: to the first address that answers, through a proxy if any, then TLS."""

import asyncio
import errno
import os
from collections.abc import Callable, Coroutine
from typing import Any

from crawlfleet.net.connection import Connection, Pool
from crawlfleet.net.errors import FetchError, OwnFault
from crawlfleet.net.parser import ReplyParser
from crawlfleet.net.proxies import Proxy
from crawlfleet.net.request import Target
from crawlfleet.net.tls import Tls
from crawlfleet.utils.settings import Settings

CONNECT_SECONDS = 15.0
# How long an address has to itself before the next is tried beside it (RFC 8305). A tunnel
# takes several round trips, and proxies limit connections, so it gets longer.
HEAD_START = 0.25
TUNNEL_HEAD_START = 2.0
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Dialer:
    """Opens a connection that is ready for a request, within the time limit for connecting."""

    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._pool = pool
        self._tls = Tls(settings.ca_file)
        self._seconds = min(CONNECT_SECONDS, settings.fetch_seconds / 2)

    async def dial(
        self, target: Target, addresses: list[str], proxy: Proxy | None, *, verify: bool
    ) -> Connection:
        """A connection that is ready for a request. On any failure no socket stays open."""
        connection = None
        try:
            async with asyncio.timeout(self._seconds):
                connection = await self._reach(target, addresses, proxy)
                if target.tls:
                    await self._tls.start(connection, target.host, verify=verify)
            return connection
        except BaseException as error:
            if connection is not None:
                connection.close()
            if not isinstance(error, TimeoutError):
                raise
        late = f"within {self._seconds:g} s"
        if proxy and connection is None:
            raise proxy.error(f"did not connect {late}")
        step = "accept a connection" if connection is None else "finish the TLS handshake"
        raise FetchError("timeout", f"{target.authority} did not {step} {late}", retry=True)

    async def dial_plain(self, addresses: list[str], port: int, proxy: Proxy | None) -> Connection:
        """A connection to the site itself, even through a proxy, on which nothing has been said."""
        try:
            async with asyncio.timeout(self._seconds):
                if proxy:
                    return await _race(
                        lambda ip: self._tunnel(proxy, ip, port), addresses, TUNNEL_HEAD_START
                    )
                return await _race(lambda ip: self._open(ip, port), addresses, HEAD_START)
        except TimeoutError:
            message = f"no connection within {self._seconds:g} s"
            raise FetchError("timeout", message, retry=True) from None

    async def _reach(self, target: Target, addresses: list[str], proxy: Proxy | None) -> Connection:
        port = target.port
        if proxy is None:
            return await _race(lambda ip: self._open(ip, port), addresses, HEAD_START)
        if target.tls:
            return await _race(
                lambda ip: self._tunnel(proxy, ip, port), addresses, TUNNEL_HEAD_START
            )
        return await self._open(proxy.host, proxy.port, proxy)

    async def _open(self, host: str, port: int, proxy: Proxy | None = None) -> Connection:
        connection = Connection(self._pool, None if proxy else host)
        try:
            await asyncio.get_running_loop().create_connection(lambda: connection, host, port)
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError | UnicodeError):
                raise
            code = getattr(error, "errno", None) or 0
            reason = os.strerror(code).lower() if code > 0 else str(error)
            fault = OwnFault.MACHINE if code in _OUT_OF_RESOURCES else None
            if proxy:
                what = f"cannot be reached: {reason}"
                raise proxy.error(what, fault or OwnFault.PROXY_DOWN) from None
            raise FetchError(
                "connect",
                f"cannot connect to {host} port {port}: {reason}",
                retry=True,
                own_fault=fault,
                refused=code == errno.ECONNREFUSED,
            ) from None
        return connection

    async def _tunnel(self, proxy: Proxy, ip: str, port: int) -> Connection:
        """Names the checked address, not the host, so that the proxy cannot resolve another."""
        connection = await self._open(proxy.host, proxy.port, proxy)
        connection.ip = ip
        site = (f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}").encode()
        request = b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (site, site, proxy.lines)
        try:
            reply = await connection.send(request, ReplyParser(head_only=True, max_bytes=0))
        except BaseException as error:
            connection.close()
            if isinstance(error, FetchError):
                raise proxy.error(f"failed: {error.message}") from None
            raise
        if reply.status >= 300:
            connection.close()
            raise proxy.refusal(reply.status)
        return connection


async def _race(
    attempt: Callable[[str], Coroutine[Any, Any, Connection]],
    addresses: list[str],
    head_start: float,
) -> Connection:
    """The first attempt to succeed; if none does, the first address's error."""
    if len(addresses) == 1:
        return await attempt(addresses[0])
    waiting = addresses[::-1]
    tasks: list[asyncio.Task[Connection]] = []
    running: set[asyncio.Task[Connection]] = set()
    try:
        while waiting or running:
            if waiting:
                tasks.append(asyncio.create_task(attempt(waiting.pop())))
                running.add(tasks[-1])
            done, running = await asyncio.wait(
                running, timeout=head_start if waiting else None, return_when="FIRST_COMPLETED"
            )
            for task in done:
                if task.exception() is None:
                    tasks.remove(task)
                    return task.result()
        return tasks[0].result()
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(_close_loser)


def _close_loser(task: asyncio.Task[Connection]) -> None:
    if not task.cancelled() and task.exception() is None:
        task.result().close()
