"""Recognises a page that is only there to send the browser on, by a refresh or by a script."""

import re

from crawlfleet.web.document import read_document
from crawlfleet.web.links import base_url
from crawlfleet.web.markup import attribute, start_tags, text_of
from crawlfleet.web.redirects import refresh_target, script_targets
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

MAX_BYTES = 16 * 1024
MAX_TEXT = 500
MAX_DELAY_SECONDS = 10

_SCRIPT_SIGN = re.compile(rb"location(?:\.(?:href|replace|assign|reload)|\s*=)")
_DELAY = re.compile(r"\s*(\d{1,9})")


def page_redirect(
    url: str, body: bytes, content_type: bytes | None, refresh: bytes | None
) -> str | None:
    """The one URL that a short page sends the browser to, which is `url` itself for a reload."""
    if len(body) > MAX_BYTES:
        return None
    if not (refresh or b"efresh" in body or b"EFRESH" in body or _SCRIPT_SIGN.search(body)):
        return None
    page = read_document(url, body, content_type, want_links=False)
    if (page.text is None and body) or len(text_of(page.text or "")) > MAX_TEXT:
        return None
    html, base = page.html, None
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
    hrefs = [refresh_target(content) or url for content in refreshes if _is_prompt(content)]
    if not hrefs:
        hrefs = [href for script in scripts for href in script_targets(script)]
        hrefs += [url for script in scripts if "location.reload(" in script]
        # A script may run only on a click, so the page must offer no other way to go.
        hrefs += anchors if hrefs else []
    targets = {resolve(href, base or url, page.encoding or "utf-8") for href in hrefs}
    target = targets.pop() if len(targets) == 1 else None
    return target if target and len(target) <= MAX_URL_LENGTH else None


def _is_prompt(refresh: str) -> bool:
    delay = _DELAY.match(refresh)
    return delay is not None and int(delay[1]) <= MAX_DELAY_SECONDS
