"""What comes of rendering a page."""

from dataclasses import dataclass
from typing import NamedTuple


class Problem(NamedTuple):
    """Why a rendered page may lack something. `note` names its cause in `plugins/summary.py`."""

    note: str
    message: str
    is_sites_own: bool = False
    """Every visitor's browser meets it too, so the page is built as they see it."""


@dataclass(frozen=True, slots=True)
class Built:
    """A page as its scripts have left it."""

    body: bytes
    """Its DOM as HTML in UTF-8."""
    truncated: bool
    location: str
    """Its address, which a script may have changed without loading another document."""
    status: int | None
    """That of its last document, if a script has reloaded it."""
    leads_to: str | None
    """Another document that it has tried to go to."""
    screenshot: str | None
    problems: list[Problem]


class RenderError(Exception):
    """The browser could not build the page."""
