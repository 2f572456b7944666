"""Finds a page's login form, and fills it in as a browser would."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from parsel import Selector

from crawlfleet.web.document import Document
from crawlfleet.web.markup import attribute
from crawlfleet.web.urls import resolve

_INPUT = re.compile(r"<input(\s[^<>]{0,2000})>", re.I)
_CONTROLS = "[@name][not(@disabled)][self::input or self::button or self::select or self::textarea]"
_NEVER_SENT = ("button", "reset", "file")
_SUBMITS = ("submit", "image")
_NOT_TYPED = ("hidden", "checkbox", "radio", *_SUBMITS)


class NoSuchForm(Exception):
    """The page has no form that the given fields belong to. The message says what it has."""


@dataclass(frozen=True, slots=True)
class Submission:
    """The request that submits a form."""

    url: str
    method: str
    body: bytes
    strangers: list[str]
    """The given fields that the form does not have. They are sent all the same."""


def fill_form(page: Document, values: Mapping[str, str]) -> Submission:
    """Choose the form that has most of `values`, and keep its other fields. Raises NoSuchForm."""
    root = Selector(page.html or "<html></html>", "html")
    forms = [(form, _controls(root, form)) for form in root.xpath("//form")]

    def likeness(entry: tuple[Selector, list[Selector]]) -> tuple[int, int]:
        # A form for signing up has the same fields as the login form, and more to type in.
        shown = {c.attrib["name"] for c in entry[1] if _type(c) not in _NOT_TYPED}
        return len(_names(entry[1]) & values.keys()), -len(shown - values.keys())

    best = max(forms, key=likeness, default=None)
    if best is None:
        raise NoSuchForm("it has no form; one that a script builds needs cookies from a browser")
    form, controls = best
    if not likeness(best)[0]:
        names = sorted({name for _, own in forms for name in _names(own)})
        raise NoSuchForm(f"none of its forms has those fields; they have {', '.join(names)[:300]}")
    button = _default_button(controls, values)
    pairs = [
        (control.attrib["name"], value)
        for control in controls
        if control.attrib["name"] not in values
        and (control is button or _type(control) not in _SUBMITS)
        for value in _values(control)
    ]
    # A page of plain ASCII that declares nothing is read as Windows-1252, as browsers do.
    encoding = (
        "utf-8" if "utf-8" in form.attrib.get("accept-charset", "").lower() else page.encoding
    )
    query = urlencode([*pairs, *values.items()], encoding=encoding, errors="xmlcharrefreplace")
    base = resolve(root.xpath("//base/@href").get(""), page.url) or page.url
    action = form.attrib.get("action", "").strip()
    url = resolve(action, base) if action else page.url
    if url is None:
        raise NoSuchForm("its form is not sent to an http or https URL")
    strangers = sorted(values.keys() - _names(controls))
    if form.attrib.get("method", "").strip().lower() == "post":
        return Submission(url, "POST", query.encode(), strangers)
    return Submission(f"{url.partition('?')[0]}?{query}", "GET", b"", strangers)


def asks_for_password(html: str, names: Collection[str]) -> bool:
    """Whether the page has a password field with one of these names."""
    return any(
        (attribute(tag, "type") or "").lower() == "password" and attribute(tag, "name") in names
        for tag in (match[1] for match in _INPUT.finditer(html))
    )


def _controls(root: Selector, form: Selector) -> list[Selector]:
    inside = form.xpath(f".//*{_CONTROLS}[not(@form)]")
    linked = root.xpath(f"//*{_CONTROLS}[@form=$id]", id=form.attrib.get("id", " "))
    return [control for control in (*inside, *linked) if _type(control) not in _NEVER_SENT]


def _names(controls: list[Selector]) -> set[str]:
    return {control.attrib["name"] for control in controls}


def _type(control: Selector) -> str:
    return control.attrib.get("type", "submit" if control.root.tag == "button" else "").lower()


def _default_button(controls: list[Selector], values: Mapping[str, str]) -> Selector | None:
    """The button that Enter presses, unless the given values name one."""
    buttons = [control for control in controls if _type(control) in _SUBMITS]
    return buttons[0] if buttons and not _names(buttons) & values.keys() else None


def _values(control: Selector) -> list[str]:
    if control.root.tag == "textarea":
        return [control.xpath("string()").get("")]
    if control.root.tag == "select":
        chosen = control.xpath(".//option[@selected]") or control.xpath(".//option")[:1]
        return [o.attrib.get("value", o.xpath("normalize-space()").get("")) for o in chosen]
    if _type(control) in ("checkbox", "radio"):
        return [control.attrib.get("value", "on")] if "checked" in control.attrib else []
    return [control.attrib.get("value", "")]
