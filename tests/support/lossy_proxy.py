"""A proxy on loopback that passes every command to Redis, and loses replies on demand."""

import asyncio
import random

from tests.support.web_server import BackgroundServer


class LossyProxy(BackgroundServer):
    """`cut` is the share of replies that end the connection instead of being passed on.

    While `mute` is set, a reply is swallowed, with all later ones of its connection, and the client
    is left to time out. `lost` counts both.
    """

    def __init__(self, redis_port: int, seed: int = 0) -> None:
        self.cut = 0.0
        self.mute = False
        self.lost = 0
        self._redis_port = redis_port
        self._random = random.Random(seed)

    async def listen(self) -> asyncio.Server:
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}/0"
        return server

    async def _serve(self, commands: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        try:
            replies, redis = await asyncio.open_connection("127.0.0.1", self._redis_port)
        except (OSError, asyncio.CancelledError):
            client.close()
            return
        await asyncio.gather(
            _pump(commands, redis), _pump(replies, client, self._losing()), return_exceptions=True
        )

    def _losing(self):
        muted = False

        def passes(_: bytes) -> bool:
            nonlocal muted
            if self.mute and not muted:
                muted, self.lost = True, self.lost + 1
            elif self.cut and self._random.random() < self.cut:
                self.lost += 1
                raise ConnectionResetError
            return not muted

        return passes


async def _pump(source: asyncio.StreamReader, target: asyncio.StreamWriter, passes=bool) -> None:
    try:
        while data := await source.read(2**16):
            if passes(data):
                target.write(data)
    finally:
        target.close()
