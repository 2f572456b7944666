"""Recognises links to other views of a page: its editor, its history, another order of its rows.

A *view* is a URL that names the page that links to it and adds a parameter whose value is a word:
`/a?do=edit` or `/index.php?title=a&action=edit`, found on `/a`. What it adds is its *kind*. A
parameter with only a number, such as `page=2` or `id=7`, usually names another page, so it makes
no view. A page has other names than its URL (`/` for `/?id=start`), and a list of changes links to
views of many pages, so `/?id=a&do=edit` is also a view wherever it stands beside `/?id=a`.
"""

import re
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

from crawlfleet.web.document import Document
from crawlfleet.web.shapes import fold
from crawlfleet.web.urls import without_login

MAX_KIND = 200

_SEPARATOR = re.compile("[&;]")
_DIGIT = re.compile(r"\d")

Parameters = set[tuple[str, str]]


class ViewFinder:
    """Finds the views among the links of one page.

    If the page is itself a view, `kind` is its kind. Its links are then compared with the page
    that it is a view of, and any that has one of the parameters of `kind` is a view too.
    `tidy` takes tracking and session parameters out of a URL, since they make no view.
    """

    def __init__(
        self, document: Document, kind: str = "", tidy: Callable[[str], str] = str
    ) -> None:
        self._document = document
        self._tidy = tidy
        self._address, parameters = _split(tidy(document.url))
        self._view_names = {name for name, _ in _parameters(kind)}
        self._own = {pair for pair in parameters if fold(pair[0]) not in self._view_names}
        self._own_names = {name for name, _ in self._own}
        self._page_name = unquote(self._address.rstrip("/").rpartition("/")[2])

    def kind_of(self, url: str) -> str:
        """The kind of view that a link is, with numbers folded; nothing if it is no view."""
        if "?" not in url:
            return ""
        address, parameters = _split(self._tidy(url))
        added = self._added(address, parameters) or self._added_to_link(address, parameters)
        if all(_DIGIT.search(value) for _, value in added):
            return ""
        kind = "&".join(f"{name}={value}" for name, value in sorted(added))
        return fold(kind)[:MAX_KIND]

    def _added(self, address: str, parameters: Parameters) -> Parameters:
        """What a link adds to the page's own URL; nothing if it does not name the page."""
        if any(fold(name) in self._view_names for name, _ in parameters):
            return {pair for pair in parameters if pair[0] not in self._own_names}
        if self._own or address == self._address:
            return parameters - self._own if self._own <= parameters else set()
        naming = {p for p in parameters if p[1].rpartition("/")[2] == self._page_name}
        return parameters - naming if naming else set()

    def _added_to_link(self, address: str, parameters: Parameters) -> Parameters:
        """What a link adds to another of the page's links, which has a single parameter."""
        for pair in sorted(parameters):
            if (address, pair) in self._links_with_one_parameter:
                return parameters - {pair}
        return set()

    @cached_property
    def _links_with_one_parameter(self) -> set[tuple[str, tuple[str, str]]]:
        split = (_split(link.url) for link in self._document.links if "?" in link.url)
        return {(address, min(parameters)) for address, parameters in split if len(parameters) == 1}


def has_numbers(kind: str) -> bool:
    """Whether views of this kind differ by a number, and so may each be a page of its own."""
    return "#" in kind


def _split(url: str) -> tuple[str, Parameters]:
    address, _, query = without_login(url).partition("?")
    return address, _parameters(query)


def _parameters(query: str) -> Parameters:
    parts = (part.partition("=") for part in _SEPARATOR.split(query) if part)
    # In `?edit` the name is the word, and in `?1234` the number.
    return {(unquote(name), unquote(value if equals else name)) for name, equals, value in parts}
