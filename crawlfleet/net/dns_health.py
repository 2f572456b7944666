"""Tells a name that cannot be resolved from a resolver that resolves nothing."""

import asyncio
import math
import time
from collections import deque

from crawlfleet.net.dns_query import MISSING, NO_ADDRESS, Querier
from crawlfleet.net.dns_store import Answer

KNOWN_NAMES = 3
# In a busy crawl, another name's answer comes this soon and spares the check.
OTHERS_SECONDS = 0.05
SLOW_CHECK_SECONDS = 1.0
# Every working resolver answers for this name, if only that it has no address.
ROOT = "."


class ResolverDown(Exception):
    """The resolver fails for other names too, so its answer says nothing about this one."""


class CheckedQuerier:
    """Asks DNS, and believes a failure only while the resolver answers for names that it knew."""

    def __init__(self, servers: tuple[str, ...]) -> None:
        self._querier = Querier(servers)
        self._known: deque[str] = deque(maxlen=KNOWN_NAMES)
        # When the latest queries were sent that found an address, and that failed a check.
        self._worked_at = self._broken_at = -math.inf
        self._checking = asyncio.Lock()

    async def ask(self, host: str) -> Answer:
        """Raises ResolverDown."""
        asked_at, worked_at = time.monotonic(), self._worked_at
        answer = await self._querier.ask(host)
        if answer.failure:
            failed_at = time.monotonic()
            if not await self._works(host, answer, asked_at):
                raise ResolverDown(answer.failure)
            # The trouble may have ended between the failure and the check.
            if self._broken_at > worked_at or time.monotonic() - failed_at > SLOW_CHECK_SECONDS:
                answer = await self._querier.ask(host)
        if answer.addresses:
            self._worked_at = max(self._worked_at, asked_at)
            if host not in self._known:
                self._known.appendleft(host)
        return answer

    def close(self) -> None:
        self._querier.close()

    async def _works(self, host: str, answer: Answer, asked_at: float) -> bool:
        others = [name for name in self._known if name != host]
        # A resolver may deny every name, but one other name can really have gone as well.
        denied = _is_denial(answer)
        if denied and len(others) < 2:
            return True
        if others and self._worked_at < asked_at:
            await asyncio.sleep(OTHERS_SECONDS)
        async with self._checking:
            if max(self._worked_at, self._broken_at) < asked_at:
                await self._check(others or [ROOT], denial_will_do=not denied)
            return self._worked_at >= asked_at and self._worked_at > self._broken_at

    async def _check(self, names: list[str], *, denial_will_do: bool) -> None:
        started = time.monotonic()
        self._querier.forget_answers()
        for name in names:
            answer = await self._querier.ask(name)
            if answer.addresses or (denial_will_do and _is_denial(answer)):
                self._worked_at = max(self._worked_at, started)
                return
        self._broken_at = started
        # The denials that c-ares has cached meanwhile are not to be trusted.
        self._querier.forget_answers()


def _is_denial(answer: Answer) -> bool:
    return answer.failure in (MISSING, NO_ADDRESS)
