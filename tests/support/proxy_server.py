"""A forward proxy on loopback that reaches nothing but loopback."""

import asyncio
import base64
from urllib.parse import urlsplit

from tests.support.web_server import BackgroundServer, Request, Response, read_request, serving


class ProxyServer(BackgroundServer):
    """Takes any name for 127.0.0.1. With `credentials` (`user:password`), it demands them."""

    def __init__(self, credentials: str | None = None, port: int = 0) -> None:
        self.port = port
        self.credentials = credentials
        self.hangs_up = False
        self.unreachable_status = 502
        self.log: list[Request] = []

    async def listen(self) -> asyncio.Server:
        server = await asyncio.start_server(self._serve, "127.0.0.1", self.port, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        login = f"{self.credentials}@" if self.credentials else ""
        self.url = f"http://{login}127.0.0.1:{self.port}"
        return server

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with serving(writer):
            request = await read_request(reader)
            self.log.append(request)
            if self.hangs_up:
                return
            login = "Basic " + base64.b64encode((self.credentials or "").encode()).decode()
            if self.credentials and request.headers.get("proxy-authorization") != login:
                writer.write(Response(status=407).encode(request.method))
                return
            tunnel = request.method == "CONNECT"
            target = urlsplit("//" + request.path if tunnel else request.path)
            host = target.hostname if target.hostname.startswith("127.") else "127.0.0.1"
            try:
                from_site, to_site = await asyncio.open_connection(host, target.port)
            except OSError:
                writer.write(Response(status=self.unreachable_status).encode(request.method))
                return
            with serving(to_site):
                if tunnel:
                    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    await asyncio.gather(_pipe(reader, to_site), _pipe(from_site, writer))
                else:
                    to_site.write(_origin_form(request))
                    await _pipe(from_site, writer)


def _origin_form(request: Request) -> bytes:
    headers = {**request.headers, "connection": "close"}
    headers.pop("proxy-authorization", None)
    lines = [f"{request.method} /{request.path.split('/', 3)[3]} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + request.body


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with serving(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
