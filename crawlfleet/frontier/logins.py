"""The state of a crawl's login, which every crawler shares."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import LoginReply
from crawlfleet.frontier.options import Login
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio


@dataclass(frozen=True, slots=True)
class LoginState:
    """Where a login stands. While it is `pending`, the crawler `owner` is logging in."""

    status: Literal["out", "pending", "in", "failed"]
    generation: int
    """How many times the crawl has logged in."""
    owner: str
    check_url: str
    """The page that showed the text `success` after the last login, if it can be fetched again."""
    message: str
    """Why it failed."""


class SharedLogin:
    """One `login` of one run. Seeds that have the same `login` share it."""

    def __init__(self, store: Store, run: str, login: Login) -> None:
        self._store = store
        self._run = run
        named = jsonio.encode([login["url"], sorted(login["fields"].items()), login["success"]])
        self._name = hashlib.blake2b(named, digest_size=12).hexdigest()

    async def read(self) -> LoginState:
        return await self._step("read")

    async def claim(self, owner: str, seconds: float) -> LoginState:
        """Become the owner if nobody is logged in or logging in. Call again to stay the owner."""
        return await self._step("claim", owner=owner, claim_ms=int(seconds * 1000))

    async def succeed(self, owner: str, check_url: str) -> None:
        await self._step("done", owner=owner, check_url=check_url)

    async def fail(self, owner: str, message: str) -> None:
        await self._step("failed", owner=owner, message=message)

    async def lapse(self, generation: int) -> None:
        """Does nothing if the crawl has logged in again since that generation."""
        await self._step("lapsed", generation=generation)

    async def _step(
        self,
        step: Literal["read", "claim", "done", "failed", "lapsed"],
        *,
        owner: str | None = None,
        claim_ms: int | None = None,
        check_url: str | None = None,
        message: str | None = None,
        generation: int | None = None,
    ) -> LoginState:
        reply: LoginReply = await calls.update_login(
            self._store,
            self._store.home_of(self._run),
            run=self._run,
            login=self._name,
            step=step,
            owner=owner,
            claim_ms=claim_ms,
            check_url=check_url,
            message=message,
            generation=generation,
        )
        return LoginState(**reply)
