"""Trap defence's shared state: a run's accounts, and the phrases that its pages have shown."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent

MOST_ACCOUNTS = 50_000
MOST_GAIN = 500
# Deep enough that one stray new page does not reopen an account.
MOST_DEBT = 50
CACHED_ACCOUNTS = 10_000
FRESH_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Account:
    gain: int = 0
    """Pages earned less pages spent."""
    allowance: int = 1
    stale: int = 0
    """How many of its pages in a row brought nothing new."""
    template: str = ""
    """For a pattern, the account of its last page's template."""

    @property
    def spent(self) -> bool:
        return self.allowance + self.gain <= 0


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    change: int | None = None
    allowance: int | None = None
    """Opens the account if there is none."""
    stale: bool | None = None
    template: str | None = None


@dataclass(frozen=True, slots=True)
class Book:
    """One run's crawl of one domain."""

    run: str
    domain: str

    def name(self, text: str) -> str:
        """A short digest that no other domain has for the same text."""
        data = f"{self.domain} {text}".encode("utf-8", "replace")
        return blake2b(data, digest_size=6).hexdigest()


class Accounts:
    """Keeps the latest that Redis has said of each account."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: Recent[tuple[str, str], tuple[Account | None, float]] = Recent(CACHED_ACCOUNTS)

    def get(self, book: Book, name: str) -> Account | None:
        cached = self._cache.get((book.run, name))
        return cached[0] if cached else None

    async def refresh(self, book: Book, names: Iterable[str]) -> None:
        since = time.monotonic() - FRESH_SECONDS
        cached = {name: self._cache.get((book.run, name)) for name in names if name}
        if old := [Entry(name) for name, found in cached.items() if not found or found[1] < since]:
            await self.post(book, old)

    async def post(self, book: Book, entries: Sequence[Entry]) -> None:
        reply = await calls.post_accounts(
            self._store,
            self._store.partition_of(book.domain),
            run=book.run,
            most_accounts=MOST_ACCOUNTS,
            most_gain=MOST_GAIN,
            most_debt=MOST_DEBT,
            entries=[
                {f: value for f in Entry.__slots__ if (value := getattr(entry, f)) is not None}
                for entry in entries
            ],
        )
        for entry in entries:
            fields = reply["accounts"].get(entry.name)
            account = Account(*fields[:4]) if fields else None
            self._cache.put((book.run, entry.name), (account, time.monotonic()))


async def sketch_phrases(store: Store, book: Book, phrases: Sequence[str]) -> set[str]:
    """Those that no page of the domain has shown before, as far as Redis remembers."""
    if not phrases:
        return set()
    digests = [book.name(phrase)[:9] for phrase in phrases]
    partition = store.partition_of(book.domain)
    reply = await calls.sketch_phrases(store, partition, run=book.run, digests=digests)
    return {phrase for phrase, new in zip(phrases, reply["new"], strict=True) if new == "1"}
