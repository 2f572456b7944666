"""A scriptable HTTP server on loopback, and the thread that the test servers run in."""

import abc
import asyncio
import contextlib
import inspect
import mimetypes
import ssl
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from http.client import responses
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import uvloop


class BackgroundServer(abc.ABC):
    """Runs an event loop in a thread for the length of a `with` block."""

    @abc.abstractmethod
    async def listen(self) -> Any:
        """Start serving, and return something to `close()`."""

    def __enter__(self) -> Self:
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = asyncio.run_coroutine_threadsafe(self.listen(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextlib.contextmanager
    def stopped(self):
        """Refuses connections meanwhile. Its port must be one that nothing else will take."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    async def _stop(self) -> None:
        self._listener.close()
        # A connection's task that is cancelled before it has begun would log that as an error.
        await asyncio.sleep(0.005)
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


@dataclass
class Request:
    """`headers` has lower-case names. `done` is the time of the reply's end, None until then."""

    time: float
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    done: float | None = None
    status: int | None = None

    @property
    def host(self) -> str:
        host = self.headers.get("host", "")
        return host if host.endswith("]") else host.rsplit(":", 1)[0]


@dataclass
class Response:
    """HTML unless `headers`, a mapping or pairs, has a Content-Type. Text is sent as UTF-8."""

    body: str | bytes = b""
    status: int = 200
    headers: Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes]] = ()
    delay: float = 0

    def encode(self, method: str) -> bytes:
        body = _bytes(self.body)
        pairs = list(self.headers.items() if isinstance(self.headers, Mapping) else self.headers)
        given = {name.lower() for name, _ in pairs}
        usual = [("Content-Type", "text/html"), ("Content-Length", str(len(body)))]
        pairs += [pair for pair in usual if pair[0].lower() not in given]
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, '')}".encode()]
        lines += [_bytes(name) + b": " + _bytes(value) for name, value in pairs]
        bodiless = method == "HEAD" or self.status in (204, 304)
        return b"\r\n".join([*lines, b"", b"" if bodiless else body])


@dataclass
class Raw:
    """Bytes written as they are; then the connection is closed."""

    data: bytes | AsyncIterator[bytes]


class WebServer(BackgroundServer):
    """Answers from `routes` (by path with its query, then without), then `handler`, else 404."""

    def __init__(
        self,
        handler: Callable[[Request], Any] | None = None,
        host: str = "127.0.0.1",
        tls: ssl.SSLContext | None = None,
        port: int = 0,
    ) -> None:
        self.handler, self.host, self.tls, self.port = handler, host, tls, port
        self.routes: dict[str, Any] = {}
        self.log: list[Request] = []
        self.connections = 0

    def url(self, path: str = "/", host: str = "a.test") -> str:
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}{path}"

    async def listen(self) -> asyncio.Server:
        server = await asyncio.start_server(
            self._serve, self.host, self.port, ssl=self.tls, backlog=4096, limit=2**20
        )
        self.port = server.sockets[0].getsockname()[1]
        return server

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        with serving(writer):
            while True:
                request = await read_request(reader)
                self.log.append(request)
                reply = await self._reply(request)
                if isinstance(reply, Raw):
                    await _write_raw(reply, writer)
                    request.done = time.time()
                    return
                if reply.delay:
                    await asyncio.sleep(reply.delay)
                # Set first, so that a client that has its reply finds the log complete.
                request.status, request.done = reply.status, time.time()
                writer.write(reply.encode(request.method))
                await writer.drain()
                if request.headers.get("connection", "").lower() == "close":
                    return

    async def _reply(self, request: Request) -> Response | Raw:
        fallback = self.routes.get(request.path.partition("?")[0], self.handler)
        reply = self.routes.get(request.path, fallback)
        if callable(reply):
            reply = reply(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if reply is None:
            return Response("not found", 404)
        return Response(reply) if isinstance(reply, str | bytes) else reply


def directory(root: str | Path) -> Callable[[Request], Response | None]:
    """A handler that serves the files under `root`, and `index.html` for a folder."""

    def handler(request: Request) -> Response | None:
        path = request.path.partition("?")[0]
        parts = unquote(path).split("/")
        file = Path(root, *parts)
        if ".." in parts:
            return None
        if file.is_dir():
            if not path.endswith("/"):
                return Response(status=301, headers={"Location": path + "/"})
            file /= "index.html"
        if not file.is_file():
            return None
        kind, packed = mimetypes.guess_type(file)
        kind = f"application/{packed}" if packed else kind or "application/octet-stream"
        return Response(file.read_bytes(), headers={"Content-Type": kind})

    return handler


@contextlib.contextmanager
def serving(writer: asyncio.StreamWriter):
    """Closes the connection at the end, and is quiet when the client or the server goes away."""
    try:
        yield
    except (OSError, EOFError, asyncio.CancelledError):
        writer.transport.abort()
    except RuntimeError:
        # uvloop's answer to a write after the client has closed.
        if not writer.is_closing():
            raise
    finally:
        writer.close()


async def read_request(reader: asyncio.StreamReader) -> Request:
    head = await reader.readuntil(b"\r\n\r\n")
    arrived = time.time()
    first, *lines = head[:-4].decode("latin-1").split("\r\n")
    method, path, _ = first.split(" ")
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        name, value = name.lower(), value.strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(arrived, method, path, headers, body)


async def _write_raw(reply: Raw, writer: asyncio.StreamWriter) -> None:
    if isinstance(reply.data, bytes):
        writer.write(reply.data)
        return
    async for part in reply.data:
        writer.write(part)
        await writer.drain()


def _bytes(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()
