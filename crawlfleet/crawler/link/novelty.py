"""Tells whether a page brings anything new, and which pages are worth asking that of."""

import asyncio
import heapq
import zlib
from dataclasses import dataclass

from crawlfleet.frontier.accounts import Book, sketch_phrases
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent
from crawlfleet.web.document import Document
from crawlfleet.web.phrases import Phrases

# A domain is large once this crawler has queued this many of its links.
LARGE_DOMAIN = 100
# Until this crawler has had this many pages of a pattern, they are sampled with their domain's.
LARGE_PATTERN = 4
LONGEST_GAP = 32
SKETCH_SIZE = 200
# A longer text is cut up in a thread, so that other fetches go on.
LONG_TEXT = 64_000


@dataclass(slots=True)
class Pace:
    """The longer a run of new pages, the fewer of them are read."""

    size: int = 0
    streak: int = 0
    unread: int = 0

    def take(self) -> int:
        """How many pages this one stands for; 0 if it is not to be read."""
        self.unread += 1
        if self.unread <= min(self.streak // 6, LONGEST_GAP):
            return 0
        pages, self.unread = self.unread, 0
        return pages

    def note(self, *, new: bool) -> None:
        self.streak = min(self.streak + 1, 6 * LONGEST_GAP) if new else self.streak // 2


class Novelty:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._paces: Recent[int, Pace] = Recent(20_000)
        self._known: Recent[int, bool] = Recent(50_000)

    def count_links(self, book: Book, links: int) -> None:
        self._pace(book, "").size += links

    def is_large(self, book: Book) -> bool:
        pace = self._paces.get(hash((book.run, book.domain, "")))
        return pace is not None and pace.size >= LARGE_DOMAIN

    def pace_of(self, book: Book, pattern: str, doubt: str, *, leads_on: bool) -> Pace | None:
        """Call once for each page. Those of small patterns share a pace by their `doubt`.

        None for a page that cannot be part of a trap: in no doubt, and with no unknown link.
        """
        pace = self._pace(book, pattern)
        pace.size += 1
        if pace.size > LARGE_PATTERN:
            return pace
        return self._pace(book, doubt) if doubt or leads_on else None

    async def is_new(self, book: Book, document: Document, body: bytes, among_kin: bool) -> bool:
        """Whether the page has a phrase that no page of its domain had, for any crawler."""
        if document.text is None:
            return bool(await sketch_phrases(self._store, book, [f"bytes {zlib.crc32(body)}"]))
        if len(document.text) > LONG_TEXT:
            phrases = await asyncio.to_thread(Phrases, document, among_kin=among_kin)
        else:
            phrases = Phrases(document, among_kin=among_kin)
        # A bottom-k MinHash, taken past the known phrases so that boilerplate cannot fill it.
        salt, known = hash(book), self._known
        unknown = [phrase for phrase in phrases.body if not known.get(salt ^ hash(phrase))]
        sketch = heapq.nsmallest(SKETCH_SIZE, unknown, key=_rank)
        gists = {phrase: phrases.gist(phrase) for phrase in sketch}
        gists |= {name: name for name in phrases.names if not known.get(salt ^ hash(name))}
        new = await sketch_phrases(self._store, book, list({*gists, *gists.values()}))
        for phrase in gists:
            known.put(salt ^ hash(phrase), True)
        return any(phrase in new and gist in new for phrase, gist in gists.items())

    def _pace(self, book: Book, pattern: str) -> Pace:
        key = hash((book.run, book.domain, pattern))
        return self._paces.get(key) or self._paces.put(key, Pace())


def _rank(phrase: str) -> int:
    return zlib.crc32(phrase.encode("utf-8", "replace"))
