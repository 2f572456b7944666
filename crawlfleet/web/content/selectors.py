"""Reads the selectors of the options `fields`, `each` and `main_content`."""

import re
from functools import lru_cache

from cssselect import SelectorError
from lxml.etree import XPathError
from parsel import Selector, css2xpath

_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_FUNCTION = re.compile(r"([A-Za-z][\w-]*(?::[A-Za-z][\w-]*)?)\s*\(")
# `//` where a path begins: at the start, or after a bracket, a comma or `|`.
_FROM_ROOT = re.compile(rf"({_STRING.pattern})|(^|[(,|])\s*//")
_OPERATORS = ("and", "or", "div", "mod")


@lru_cache(maxsize=1024)
def as_xpath(selector: str) -> str:
    """The XPath for a selector, which is CSS if it can be read as that. Raises ValueError."""
    selector = selector.strip()
    if not selector:
        raise ValueError("the selector is empty")
    try:
        return _checked(css2xpath(selector))
    except (SelectorError, ValueError, RecursionError) as error:
        css_problem = str(error)
    try:
        return _checked(selector)
    except ValueError as error:
        raise ValueError(
            f"{selector[:80]!r} is neither CSS ({css_problem[:200]}) nor XPath ({error})"
        ) from None


@lru_cache(maxsize=1024)
def as_relative_xpath(selector: str) -> str:
    """As `as_xpath`, but `//td` means the cells within a match, and not those of the whole page."""
    return _FROM_ROOT.sub(lambda found: found[1] or f"{found[2]}.//", as_xpath(selector))


def check_each(selector: str) -> None:
    """Raises ValueError unless the selector can name elements."""
    xpath = as_xpath(selector)
    gives_value = not isinstance(Selector(text="<p>").root.xpath(f"({xpath})", **_NAMES), list)
    if gives_value or re.search(r"(text\(\)|@[\w:*-]+)\s*$", xpath):
        raise ValueError("must name elements, not their text or an attribute")


def check_css(selector: str) -> None:
    """Raises ValueError unless the selector can name the main content."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        if "::" not in _STRING.sub("", selector) and selector.strip():
            LexborHTMLParser("").css(selector)
            return
    except SelectolaxError:
        pass
    raise ValueError(f"{selector[:80]!r} is not a CSS selector of elements")


_NAMES = {"namespaces": Selector(text="<p>").namespaces}


def _checked(xpath: str) -> str:
    """lxml finds an unknown function or variable only on a page that makes it look for one."""
    page, bare = Selector(text="<p>"), _STRING.sub("", xpath)
    if "$" in bare:
        raise ValueError("it has a variable")
    try:
        page.root.xpath(xpath, **_NAMES)
    except XPathError as error:
        raise ValueError(str(error)) from None
    for name in set(_FUNCTION.findall(bare)).difference(_OPERATORS):
        try:
            page.root.xpath(f"{name}()", **_NAMES)
        except XPathError as error:
            if re.search("Unregistered|Undefined", str(error)):
                raise ValueError(f"there is no function {name}") from None
        except (TypeError, ValueError):
            pass  # A function that is written in Python misses its arguments.
    return xpath
