"""Reads the options `fields` and `each` from a page, on the DOM that Scrapy would build."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lxml import etree
from parsel import Selector

from crawlfleet.web.content.selectors import as_relative_xpath, as_xpath
from crawlfleet.web.content.tags import BLOCKS

Row = dict[str, str | list[str] | None]
# A name that ends in this gets a list of all the matches.
ALL = "[]"


class Fields(NamedTuple):
    """A page's `fields`, and the notes from which the summary tells what never matched."""

    value: Row | list[Row]
    notes: list[str]


def read_fields(text: str, fields: dict[str, str], each: str | None, *, xml: bool) -> Fields:
    page = Selector(text=text or " ", type="xml" if xml else "html")
    if xml:
        page.remove_namespaces()
    scopes = page.xpath(as_xpath(each)) if each else [page]
    rows: list[Row] = [{} for _ in scopes]
    notes = [f"{'matched' if rows else 'unmatched'}/each"] if each else []
    for name, selector in fields.items() if rows else ():
        xpath = as_relative_xpath(selector) if each else as_xpath(selector)
        key, matched, several = name.removesuffix(ALL), False, False
        for row, scope in zip(rows, scopes, strict=True):
            matches = scope.xpath(xpath)
            values = [value for match in matches if (value := _value(match))]
            row[key] = values if key != name else values[0] if values else None
            matched |= bool(values)
            several |= key == name and len(set(values)) > 1
        notes.append(f"{'matched' if matched else 'unmatched'}/fields.{key}")
        if several:
            notes.append(f"several_matches/{key}")
    return Fields(rows if each else rows[0], notes)


def _value(match: Selector) -> str:
    """An element gives its text, with white space as a browser shows it."""
    root = match.root
    if isinstance(root, float) and root.is_integer():
        return str(int(root))
    if not isinstance(root, etree._Element):
        return str(match.get()).strip()
    if root.tag in ("pre", "script", "style", "textarea") or not isinstance(root.tag, str):
        return (root.text or "" if not len(root) else "".join(map(str, root.itertext()))).strip()
    return " ".join("".join(_pieces(root)).split())


def _pieces(root: etree._Element) -> Iterator[str]:
    events: Iterable[tuple[str, etree._Element]] = etree.iterwalk(
        root, events=("start", "end", "comment", "pi")
    )
    for event, element in events:
        if element.tag in BLOCKS or element.tag == "br":
            yield " "
        if event == "start":
            yield "" if element.tag in ("script", "style") else element.text or ""
        elif element is not root:
            yield element.tail or ""
