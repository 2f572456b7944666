"""What a page says of itself: in its head, in JSON-LD, in Open Graph and in microdata."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from html import unescape
from typing import Any

from selectolax.lexbor import LexborHTMLParser

Metadata = dict[str, Any]

MAX_VALUE = 2000
MAX_NESTING = 32
# The nodes of JSON-LD that describe the page itself, and not its site, its owner or a comment.
_OWN_TYPE = re.compile(r"Article|Posting|Product|Recipe|Report|Review|Event|Book|HowTo|Question")
_NAMES = {
    "description": ("description", "og:description", "twitter:description", "dc.description"),
    "author": ("author", "article:author", "citation_author", "dc.creator", "dcterms.creator"),
    "published": (
        *("article:published_time", "datepublished", "citation_publication_date", "citation_date"),
        *("dcterms.issued", "dcterms.created", "dc.date", "pubdate", "date"),
    ),
    "modified": ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified"),
}
_AUTHORS = "[itemprop=author] [itemprop=name], a[rel~=author], [itemprop=author], .byline .author"
_DATE_FORMATS = ("%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")


def blank_metadata() -> Metadata:
    names = ("title", "description", "author", "published", "modified", "language", "canonical")
    return {**dict.fromkeys(names), "json_ld": [], "open_graph": {}}


def read_metadata(tree: LexborHTMLParser, absolute: Callable[[str], str | None]) -> Metadata:
    """`absolute` resolves one of the page's links."""
    meta, json_ld = _meta_tags(tree), _json_ld(tree)
    nodes = _own_nodes(json_ld)

    def declared(field: str, key: str) -> list[str]:
        in_json_ld = [_names(node.get(key)) for node in nodes]
        in_head = [meta.get(name, "") for name in _NAMES[field]]
        return in_head + in_json_ld if field == "description" else in_json_ld + in_head

    def shown(selector: str, attribute: str = "") -> list[str]:
        found = tree.css(selector)[:3]
        return [(node.attrs.get(attribute) if attribute else "") or node.text() for node in found]

    authors = [*declared("author", "author"), *shown(_AUTHORS)]
    published = declared("published", "datePublished") + shown(
        "[itemprop=datePublished], time[pubdate], time.published, article time", "datetime"
    )
    canonical = tree.css_first("link[rel~=canonical i][href]")
    root = tree.root.attributes if tree.root else {}
    headlines = [_names(node.get("headline")) for node in nodes]
    return {
        "title": _first([meta.get("og:title"), *headlines, *shown("head title"), *shown("h1")]),
        "description": _first(declared("description", "description")),
        "author": _first(name for name in authors if "://" not in name and len(name) < 300),
        "published": _first(map(_iso_date, published)),
        "modified": _first(map(_iso_date, declared("modified", "dateModified"))),
        "language": language_tag(
            _first([root.get("lang"), root.get("xml:lang"), meta.get("content-language")])
            or meta.get("og:locale")
        ),
        "canonical": absolute(canonical.attrs.get("href") or "") if canonical else None,
        "json_ld": json_ld,
        "open_graph": {name[3:]: value for name, value in meta.items() if name.startswith("og:")},
    }


def language_tag(text: str | None) -> str | None:
    """The first language that the text names, as `en` or `en-GB`."""
    found = re.match(r"\s*([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8})*)\s*(?:,|$)", text or "")
    return found[1].lower() + found[2].replace("_", "-") if found else None


def _meta_tags(tree: LexborHTMLParser) -> dict[str, str]:
    """The first value of each name."""
    values: dict[str, str] = {}
    for node in tree.tags("meta"):
        attributes = node.attributes
        if content := (attributes.get("content") or "").strip():
            for key in ("property", "name", "itemprop", "http-equiv"):
                if name := attributes.get(key):
                    values.setdefault(name.strip().lower(), content[:MAX_VALUE])
    return values


def _json_ld(tree: LexborHTMLParser) -> list[dict[str, Any]]:
    objects = []
    for script in tree.tags("script"):
        if "ld+json" in (script.attrs.get("type") or "").lower():
            with suppress(ValueError, RecursionError):
                # Many sites leave line breaks in their strings, which `strict` would refuse.
                value = json.loads(script.text(), strict=False)
                items = [item for item in _as_list(value) if isinstance(item, dict)]
                objects += [_storable(item) for item in items]
    return objects


def _storable(value: Any, depth: int = 0) -> Any:
    """The value with null for what not every reader of JSON accepts."""
    if depth > MAX_NESTING:
        return None
    if isinstance(value, dict):
        return {_storable(name): _storable(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, depth + 1) for item in value]
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    return value if value is None or abs(value) < 2**63 else None


def _own_nodes(json_ld: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that describe the page, the most telling first, with their authors looked up."""
    graph = [node for item in json_ld for node in _as_list(item.get("@graph", item))]
    nodes = [node for node in graph if isinstance(node, dict)]
    by_id = {str(node["@id"]): node for node in nodes if "@id" in node and "name" in node}
    own = [node for node in nodes if _OWN_TYPE.search(str(node.get("@type")))]
    own += [node for node in nodes if "Page" in str(node.get("@type"))]

    def look_up(author: Any) -> Any:
        return by_id.get(str(author.get("@id")), author) if isinstance(author, dict) else author

    return [node | {"author": list(map(look_up, _as_list(node.get("author"))))} for node in own]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> str:
    """A value of JSON-LD as text. It may be text, a thing with a name, or a list of either."""
    items = (item.get("name") if isinstance(item, dict) else item for item in _as_list(value))
    return ", ".join(dict.fromkeys(unescape(item) for item in items if isinstance(item, str)))


def _first(values: Iterable[str | None]) -> str | None:
    tidied = (" ".join(value[:MAX_VALUE].split()) for value in values if value)
    return next(filter(None, tidied), None)


def _iso_date(text: str) -> str | None:
    """In ISO 8601, with its time if it has one. `03/04/2024` is ambiguous, and gives None."""
    if not (text := text.strip()):
        return None
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time.isoformat() if len(text) > len("2024-01-02") else time.date().isoformat()
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date().isoformat()
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).isoformat()
    return text[:10] if re.match(r"\d{4}-[01]\d-[0-3]\d", text) else None
