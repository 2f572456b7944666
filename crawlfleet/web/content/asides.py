"""Drops sections that have no telling name, but an English heading such as "Related articles"."""

import re

from crawlfleet.web.content.outline import Box
from crawlfleet.web.content.tags import HEADINGS

# A section with this share of the page's prose is kept, whatever its heading says.
CONTENT_SHARE = 0.3
_ASIDE_HEADING = re.compile(
    r"""(related|similar|recommended|popular|trending|suggested|latest|recent|more|other)\ (\w+\ )?
        (articles?|posts?|stories|products?|items|content|topics|threads|news|reading|resources
        |blogs?)\b
    |you\ (may|might|could)(\ \w+)?\ (like|enjoy|be\ interested|love)
    |(customers|people)\ (also|who)\ (bought|viewed|like)
    |(subscribe|sign\ up)\ (to|for)\b
    |leave\ a\ (reply|comment)
    |more\ from\b|recently\ viewed|about\ the\ author|share\ this|frequently\ bought
    |(read\ next|read\ more|related|(customer\ )?reviews|table\ of\ contents)$""",
    re.IGNORECASE | re.VERBOSE,
)


def drop_asides(scope: Box) -> None:
    """On a page with code they are kept: a manual's "Related topics" is part of its text."""
    if scope.code:
        return
    asides, stack = [], [scope]
    while stack:
        for box in stack.pop().children:
            if box.dropped or not box.size:
                continue
            is_minor = box.prose < CONTENT_SHARE * scope.prose and not box.is_landmark
            heading = _opening_heading(box) if is_minor else ""
            if heading and _ASIDE_HEADING.match(heading):
                asides.append(box)
            elif box.children:
                stack.append(box)
    scope.drop(asides)


def _opening_heading(box: Box) -> str:
    first: Box | None = box
    while first is not None and first.tag not in HEADINGS and not first.own:
        first = next((child for child in first.children if child.size and not child.dropped), None)
    if first is None or first.tag not in HEADINGS:
        return ""
    return " ".join(piece for part in first.kept() for piece in part.pieces)
