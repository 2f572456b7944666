"""Tells from the start of a body whether it is a sitemap or a feed."""

import re

from crawlfleet.web.compression import GZIP_MAGIC, inflate
from crawlfleet.web.sitemaps.content import CHUNK, wide_encoding

_LINES_JUDGED = 5

_SPACE = rb"(?:[\x00-\x20]|\xef\xbb\xbf|(?!))*+"
_ROOT = rb"<(?:[\w.-]++:)?(?:urlset|sitemapindex|rss|feed|(?P<rdf>RDF))[\s/>]"
_DOCTYPE = rb"<!DOCTYPE\s++(?!html)[^>\[]*+(?:\[.*?\]\s*+)?>"
# PHP prints its warnings ahead of the document.
_WARNINGS = rb"(?:<br ?/?>\s*+)?(?:<b>)?(?:Warning|Notice|Deprecated)(?:</b>)?:.*?(?=<\?xml)"
_XML_START = re.compile(
    rb"%b(?>%b|)(?:(?><\?[^>]*+>|<!--.*?-->|%b)%b|(?!))*+%b"
    % (_SPACE, _WARNINGS, _DOCTYPE, _SPACE, _ROOT),
    re.I | re.S,
)
_ROOT_OR_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)|(?P<root>%b)" % _ROOT, re.I | re.S)
_RSS_NAMESPACE = re.compile(rb"purl\.org/rss/1\.0|netscape\.com/rdf/simple")
_JSON_START = re.compile(_SPACE + rb"\{")
_JSON_FEED_VERSION = re.compile(rb'"version"\s*+:\s*+"https?:\\?/\\?/jsonfeed\.org')
_URL_START = re.compile(_SPACE + rb"(?=https?://)", re.I)
_URL = re.compile(rb"https?://[^\s<>\"]+", re.I)


def is_sitemap(body: bytes) -> bool:
    """Whether the body, gzipped or not, is an XML sitemap, a sitemap index or a feed."""
    start = _readable_start(body)
    if root := _XML_START.match(start, 0, CHUNK):
        return not root["rdf"] or _RSS_NAMESPACE.search(start, 0, CHUNK) is not None
    return is_json_feed(start)


def is_url_list(body: bytes) -> bool:
    """Whether the body, gzipped or not, is text whose first lines are all absolute URLs."""
    start = _readable_start(body)
    first = _URL_START.match(start, 0, CHUNK)
    if first is None:
        return False
    lines = [text for line in start[first.end() : CHUNK].splitlines() if (text := line.strip())]
    return all(_URL.fullmatch(line) for line in lines[:_LINES_JUDGED])


def is_json_feed(content: bytes) -> bool:
    """The version is usually the first key of a JSON Feed, and the last if the keys are sorted."""
    if not _JSON_START.match(content, 0, CHUNK):
        return False
    return any(_JSON_FEED_VERSION.search(part) for part in (content[:4096], content[-4096:]))


def find_root(head: bytes) -> int | None:
    """Where the root element starts, past any stray output, comments and DTD."""
    if root := _XML_START.match(head):
        return head.rindex(b"<", 0, root.end())
    return next((m.start() for m in _ROOT_OR_COMMENT.finditer(head) if m["root"]), None)


def _readable_start(body: bytes) -> bytes:
    """The body itself, or the start of its content if that is gzipped or in a wide encoding."""
    if body.startswith(GZIP_MAGIC):
        pieces, body = inflate(body[:CHUNK]), b""
        while len(body) < CHUNK and (piece := next(pieces, None)) is not None:
            body += piece
    if encoding := wide_encoding(body):
        return body[:CHUNK].decode(encoding, "replace").encode()
    return body
