"""Runs a real Redis on this machine."""

import functools
import secrets
import shutil
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from crawlfleet.local.downloads import conda_prefix, on_path
from crawlfleet.local.server import HOST, Server

# A queue of short URLs stays in Redis's compact encoding, and no key is ever evicted.
OPTIONS = ("--maxmemory-policy", "noeviction", "--zset-max-listpack-value", "256", "--save", "")
PERSISTENCE = ("--appendonly", "yes", "--appendfsync", "always")
_MAX_SOCKET_PATH = 100  # macOS allows 103 bytes, Linux 107.


@functools.cache
def redis_program() -> Path:
    """Redis or Valkey 7.0+ from PATH, else conda-forge's Redis, downloaded once."""
    for name in ("redis-server", "valkey-server"):
        if path := on_path(name, "--version", 7):
            return path
    remedy = "put redis-server or valkey-server 7.0 or later on PATH"
    return conda_prefix("redis", ["redis-server>=7"], remedy) / "bin" / "redis-server"


class RedisServer(Server):
    """Redis on `port` of 127.0.0.1, or without a port on a unix socket that only this user can use.

    With `persist`, every acknowledged write survives a crash. `extra` is further arguments, such
    as `["--maxmemory", "5mb"]`.
    """

    def __init__(
        self,
        directory: Path,
        *,
        port: int | None = None,
        persist: bool = False,
        extra: Sequence[str] = (),
    ) -> None:
        super().__init__("Redis", directory, port)
        self._options = [*OPTIONS, *(PERSISTENCE if persist else ()), *extra]
        # Not in `directory`, whose path may be too long and whose file system may have no sockets.
        self._socket = Path(tempfile.gettempdir(), f"crawlfleet-{secrets.token_hex(6)}", "redis")
        if len(bytes(self._socket)) > _MAX_SOCKET_PATH:
            self._socket = Path("/tmp", *self._socket.parts[-2:])
        self.url = f"redis://{HOST}:{port}/0" if port else f"unix://{quote(bytes(self._socket))}"

    def finish(self, grace: float) -> None:
        try:
            super().finish(grace)
        finally:
            shutil.rmtree(self._socket.parent, ignore_errors=True)

    def _prepare(self) -> Sequence[str | Path]:
        program = redis_program()
        if self.port:
            listen = ["--bind", HOST, "--port", str(self.port)]
        else:
            self._socket.parent.mkdir(mode=0o700)
            listen = ["--port", "0", "--unixsocket", str(self._socket), "--unixsocketperm", "600"]
        return [program, "--dir", self.directory, *listen, *self._options]

    def _answers(self) -> bool:
        try:
            with socket.socket(socket.AF_INET if self.port else socket.AF_UNIX) as client:
                client.settimeout(5)
                client.connect((HOST, self.port) if self.port else str(self._socket))
                client.sendall(b"PING\r\n")
                reply = client.recv(64)
        except OSError:
            return False
        return bool(reply) and not reply.startswith(b"-LOADING")
