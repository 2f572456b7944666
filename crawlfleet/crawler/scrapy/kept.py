"""Requests that stay in this process as they are, while the frontier holds a reference to each."""

import secrets
from collections.abc import Iterable
from itertools import count, islice
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler

from crawlfleet.crawler.scrapy.values import NotStorable

KEPT = "kept"
# Scrapy's own lists in `meta`, which it copies at each hop.
_NEVER_SHARED = ("redirect_urls", "redirect_reasons")
_SCALARS = (str, bytes, int, float, bool, type(None))
# A request that holds more values than this gets no stored copy beside the reference.
_SMALL = 200


class KeptRequests:
    """An extension for `crawl` with one worker and no `--state`, to which every request returns.

    So lambdas, item loaders and objects that several requests share work as they do in Scrapy.
    """

    def __init__(self) -> None:
        self._prefix = secrets.token_hex(3)
        self._numbers = count()
        self._requests: dict[str, Request] = {}
        self._references: dict[Request, list[str]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        kept = cls()
        crawler.signals.connect(kept.drop, signals.request_dropped)
        return kept

    def add(self, request: Request) -> str:
        reference = f"{self._prefix}{next(self._numbers)}"
        self._requests[reference] = request
        self._references.setdefault(request, []).append(reference)
        return reference

    def get(self, reference: str) -> Request | None:
        return self._requests.get(reference)

    def forget(self, reference: str) -> None:
        if request := self._requests.pop(reference, None):
            self._references[request].remove(reference)
            if not self._references[request]:
                del self._references[request]

    def drop(self, request: Request) -> None:
        """The frontier has not taken the request that was last added as this object."""
        if references := self._references.get(request):
            self.forget(references[-1])


def lost_request() -> NotStorable:
    return NotStorable(
        "the request was only in the memory of a worker that has died; --state keeps every request"
    )


def changeable_values(request: Request) -> dict[tuple[str, Any], object]:
    """What of `meta` and `cb_kwargs` differs from a copy of it, by attribute and key."""
    return {
        (attribute, key): value
        for attribute in ("meta", "cb_kwargs")
        for key, value in getattr(request, attribute).items()
        if type(value) not in _SCALARS and key not in _NEVER_SHARED
    }


def are_few(values: Iterable[object]) -> bool:
    """Whether the values, with all that they hold, are few enough to be copied for each request."""
    # Importing this is slow, and the link spider alone has no need of it.
    from itemadapter import ItemAdapter

    waiting, room = list(values), _SMALL
    while waiting and (room := room - 1):
        value = waiting.pop()
        if isinstance(value, list | tuple | set | frozenset):
            waiting += islice(value, room)
        elif not isinstance(value, _SCALARS) and ItemAdapter.is_item(value):
            waiting += islice(ItemAdapter(value).values(), room)
    return not waiting and room > 0
