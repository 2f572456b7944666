"""Tells whether a page shows anything that no earlier page of its domain did."""

import asyncio
import heapq
import zlib
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from crawlfleet.frontier.store import Store
from crawlfleet.frontier.trap_state import DomainCrawl, sketch_phrases
from crawlfleet.utils.recent import Recent
from crawlfleet.web.document import Document
from crawlfleet.web.figures import Figure, figures_of
from crawlfleet.web.phrases import Phrases

T = TypeVar("T")

SKETCH_SIZE = 200
# A quick look takes only so many characters and phrases.
QUICK_CHARACTERS = 12_000
QUICK_SKETCH_SIZE = 20
# In characters.
SHORTEST_PROSE = 30
# A longer text is cut up in a thread, so that other fetches go on.
LONG_TEXT = 64_000
# Fewer changing numbers than this may be a visitor counter and the time that the page took.
FEWEST_FIGURES = 3
FIGURES_COMPARED = 30


class Finding(Enum):
    """What a page turned out to add to its crawl."""

    NEW_CONTENT = auto()
    NEW_FIGURES = auto()
    """Only its numbers are new."""
    STALE = auto()


class Novelty:
    """Compares pages with the phrases in Redis, and with the numbers that this crawler last saw."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known_phrases: Recent[int, bool] = Recent(50_000)
        self._last_figures: Recent[int, str] = Recent(50_000)

    async def start_is_new(
        self, crawl: DomainCrawl, document: Document, *, from_same_pattern: bool
    ) -> bool:
        """A quick look at the start of an HTML page. If that is not new, the rest may still be."""
        if not (html := document.html):
            return False
        if len(html) > QUICK_CHARACTERS:
            document = replace(document, text=html[:QUICK_CHARACTERS].rpartition("<")[0])
        phrases = Phrases(document, from_same_pattern=from_same_pattern)
        return await self._has_new_phrase(crawl, phrases, most=QUICK_SKETCH_SIZE)

    async def examine(
        self,
        crawl: DomainCrawl,
        document: Document,
        body: bytes,
        *,
        from_same_pattern: bool,
        only_prose: bool,
    ) -> Finding:
        """`from_same_pattern` says that a page with the same URL pattern linked to this one.

        With `only_prose`, a new heading, file name or short phrase is not enough.
        """
        if document.text is None:
            new = await sketch_phrases(self._store, crawl, [f"bytes {zlib.crc32(body)}"])
            return Finding.NEW_CONTENT if new else Finding.STALE
        phrases = await _read(document, partial(Phrases, from_same_pattern=from_same_pattern))
        if await self._has_new_phrase(crawl, phrases, shortest=SHORTEST_PROSE if only_prose else 0):
            return Finding.NEW_CONTENT
        if not await self._has_new_figures(crawl, document):
            return Finding.STALE
        is_data_file = not document.html and "?" not in document.url
        return Finding.NEW_CONTENT if is_data_file else Finding.NEW_FIGURES

    async def _has_new_phrase(
        self, crawl: DomainCrawl, phrases: Phrases, *, most: int = SKETCH_SIZE, shortest: int = 0
    ) -> bool:
        # A bottom-k MinHash, taken past the known phrases so that boilerplate cannot fill it.
        salt, known = hash(crawl), self._known_phrases
        unknown = [phrase for phrase in phrases.body if not known.get(salt ^ hash(phrase))]
        sketch = heapq.nsmallest(most, unknown, key=_rank)
        stripped = {phrase: phrases.stripped(phrase) for phrase in sketch}
        if not shortest:
            stripped |= {name: name for name in phrases.names if not known.get(salt ^ hash(name))}
        new = await sketch_phrases(self._store, crawl, list({*stripped, *stripped.values()}))
        for phrase in stripped:
            known.put(salt ^ hash(phrase), True)
        return any(
            whole in new and rest in new and len(rest) >= shortest
            for whole, rest in stripped.items()
        )

    async def _has_new_figures(self, crawl: DomainCrawl, document: Document) -> bool:
        """Whether numbers have changed since the last page, mostly to values never seen together.

        A price that stays with its product has not changed, and the days in a month's grid have
        been seen together before.
        """
        figures, changed = await _read(document, figures_of), []
        for figure in figures:
            place = hash((crawl, figure.place))
            if self._last_figures.get(place) not in (None, figure.value):
                changed.append(figure)
            self._last_figures.put(place, figure.value)
        groups = _groups_of(changed) if document.html else [figures] if figures else []
        texts = {"figures " + " ".join(figure.value for figure in group) for group in groups}
        return 2 * len(await sketch_phrases(self._store, crawl, list(texts))) > len(texts)


def _groups_of(changed: list[Figure]) -> list[list[Figure]]:
    """The changed numbers in groups, such that one counter cannot make most of the groups new."""
    starts = range(0, min(len(changed), FIGURES_COMPARED) - 2, 3)
    if len(starts) >= 3:
        return [changed[start : start + 3] for start in starts]
    # A short list is taken whole, since three small numbers soon come again.
    if cells := [figure for figure in changed if figure.fills_cell]:
        return [cells]
    # Numbers that count upwards, as the weeks of a month do, report nothing.
    wholes = {int(f.value) for f in changed if f.value.isdigit() and len(f.value) < 10}
    counting = {str(n) for n in wholes if n - 1 in wholes or n + 1 in wholes}
    others = [figure for figure in changed if figure.value.lstrip("0") not in counting]
    return [others] if len(others) >= FEWEST_FIGURES else []


async def _read(document: Document, reader: Callable[[Document], T]) -> T:
    if len(document.text or "") > LONG_TEXT:
        return await asyncio.to_thread(reader, document)
    return reader(document)


def _rank(phrase: str) -> int:
    return zlib.crc32(phrase.encode("utf-8", "replace"))
