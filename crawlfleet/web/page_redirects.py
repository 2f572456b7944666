"""Recognises a page that is only there to send the browser on, by a refresh or by a script."""

import math
import re
from typing import NamedTuple

from crawlfleet.web.document import read_document
from crawlfleet.web.links import base_url
from crawlfleet.web.markup import attribute, start_tags, text_of
from crawlfleet.web.redirects import refresh_target, script_targets
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

MAX_BYTES = 16 * 1024
MAX_TEXT = 500
MAX_DELAY_SECONDS = 10
# A page that stays for longer than this may be meant to be read.
PROMPT_SECONDS = 3

_SCRIPT_SIGN = re.compile(rb"location(?:\.(?:href|replace|assign|reload)|\s*=)")
_DELAY = re.compile(r"\s*(\d{1,9})")
_NOSCRIPT = re.compile(r"<noscript\b.*?(?:</noscript|\Z)", re.I | re.S)
_CONTROL = re.compile(r"""<(?:button|select)\b|onclick\b|["']click["']|\.click\(""", re.I)


class PageRedirect(NamedTuple):
    """Where a page sends the browser, and what suggests that the page is more than a redirect."""

    url: str
    """The page's own URL, for a reload."""
    delayed: bool = False
    has_other_links: bool = False


def page_redirect(
    url: str, body: bytes, content_type: bytes | None, refresh: bytes | None
) -> PageRedirect | None:
    """None unless the page is short, and a browser that runs scripts is sent to one URL."""
    if len(body) > MAX_BYTES:
        return None
    if not (refresh or b"efresh" in body or b"EFRESH" in body or _SCRIPT_SIGN.search(body)):
        return None
    page = read_document(url, body, content_type, want_links=False)
    if (page.text is None and body) or len(text_of(page.text or "")) > MAX_TEXT:
        return None
    html, base = _NOSCRIPT.sub("<br", page.html), None
    refreshes = [refresh.decode("utf-8", "replace")] if refresh else []
    scripts, anchors = [], []
    for name, attributes, start, end in start_tags(html):
        if name == "base" and base is None:
            base = base_url(attributes, url)
        elif name == "meta" and (attribute(attributes, "http-equiv") or "").lower() == "refresh":
            refreshes.append(attribute(attributes, "content") or "")
        elif name == "script":
            scripts.append(html[start:end])
        elif name == "body":
            scripts.append(attribute(attributes, "onload") or "")
        elif name == "a":
            anchors.append(attribute(attributes, "href") or "")

    def resolved(hrefs: list[str]) -> set[str | None]:
        return {resolve(href, base or url, page.encoding or "utf-8") for href in hrefs}

    refreshes = [content for content in refreshes if _delay(content) <= MAX_DELAY_SECONDS]
    targets = resolved([refresh_target(content) or url for content in refreshes])
    if not targets:
        targets = resolved([href for script in scripts for href in script_targets(script)])
        targets |= {url for script in scripts if "location.reload(" in script}
        # A script may run only on a click, so the page must offer nothing else to click.
        if resolved(anchors) - targets or _CONTROL.search(html):
            return None
    target = next(iter(targets)) if len(targets) == 1 else None
    if not target or len(target) > MAX_URL_LENGTH:
        return None
    delayed = any(_delay(content) > PROMPT_SECONDS for content in refreshes)
    return PageRedirect(target, delayed, bool(resolved(anchors) - {target, url, None}))


def _delay(refresh: str) -> float:
    delay = _DELAY.match(refresh)
    return int(delay[1]) if delay else math.inf
