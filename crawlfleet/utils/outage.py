"""Waits out a server that is away."""

import asyncio
import logging
import random
import time

logger = logging.getLogger(__name__)


class Outage:
    """Logs once when a server goes and once when it is back, and paces the attempts between."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._since: float | None = None
        self.count = 0

    async def wait(self, cause: object) -> None:
        """Call after a failed attempt."""
        if self._since is None:
            self._since = time.monotonic()
            self.count += 1
            logger.warning("%s is unavailable, retrying until it is back: %s", self._server, cause)
        delay = min(max((time.monotonic() - self._since) / 2, 0.05), 2)
        await asyncio.sleep(delay * random.uniform(0.5, 1))

    def over(self) -> None:
        """Call after a successful attempt."""
        if self._since is not None:
            seconds, self._since = time.monotonic() - self._since, None
            logger.warning("%s is back after %.1f s", self._server, seconds)
