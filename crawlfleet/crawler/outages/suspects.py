"""Finds a page that brings its site down, or that only claims that the site is down.

Such a page would otherwise be every trial, and so have the whole site given up.
"""

from dataclasses import dataclass, field

# A page that was the first to fail in this many outages is taken for their cause.
CAUSED_OUTAGES = 3
_REMEMBERED = 20


@dataclass(slots=True)
class Suspects:
    """The pages of one origin with which an outage began, and that have not been served since."""

    _outages: dict[str, int] = field(default_factory=dict)
    _first_failure: str = ""
    _in_outage: bool = False
    _check_is_next: bool = False
    _declares_for_pages: bool = False

    def note_failure(self, url: str) -> None:
        self._first_failure = self._first_failure or url

    def note_outage(self, *, declared: bool) -> None:
        if self._first_failure and not self._in_outage:
            self._in_outage, self._check_is_next = True, declared
            self._outages[self._first_failure] = self._outages.pop(self._first_failure, 0) + 1
            if len(self._outages) > _REMEMBERED:
                del self._outages[next(iter(self._outages))]

    def note_answer(self, url: str = "") -> None:
        """The site has answered a check, or the page at `url`."""
        self._first_failure, self._in_outage = "", False
        self._outages.pop(url, None)

    def believes_declaration(self, url: str) -> bool:
        """Whether a long Retry-After means the site. Not once a page has repeated it by itself."""
        self._declares_for_pages |= url in self._outages and not self._in_outage
        return not self._declares_for_pages

    def yields_to_check(self, url: str) -> bool:
        """Whether a check is the trial in place of `url`. A suspect yields every other time."""
        if url not in self._outages:
            return False
        self._check_is_next = not self._check_is_next
        return not self._check_is_next

    def gives_up(self, url: str) -> bool:
        """Whether `url` is to fail unsent. It is then forgotten, so that a retry can send it."""
        if self._outages.get(url, 0) < CAUSED_OUTAGES:
            return False
        del self._outages[url]
        return True
