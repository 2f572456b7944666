"""Cuts a page into the phrases by which it is told from the other pages of its site.

Phrases, unlike shingles, stay the same when a page shows old things in a new order. Numbers, dates
and words that repeat the URL are left out, since a site can vary those for ever.
"""

import re
from urllib.parse import unquote_plus

from crawlfleet.web.document import Document
from crawlfleet.web.markup import text_of
from crawlfleet.web.shapes import CALENDAR_WORD, MONTHS, YEAR, is_token
from crawlfleet.web.urls import path_of, target_of

MAX_CHARACTERS = 200_000
_MAX_LINK_CHARACTERS = 20_000

_DATE = re.compile(
    rf"(?<!\d)(?:{YEAR}(?:[-/._年]w?\d\d?|[01]\d[0-3]\d)|\d\d?[-/._]{YEAR})(?!\d)"
    rf"|\b(?:{MONTHS})\W+\d|\d\d:\d\d"
)
# A number beside one of these counts pages or time, and names nothing.
_COUNTING = re.compile(
    r"(?<![a-z])(?:pages?|offset|start|results?|level|depth|session"
    r"|cal|calendar|agenda|date|day|week|month|year)(?![a-z])"
)
_PRICE = re.compile(r"[$€£¥₹] ?\d|\d[.,]\d\d(?![\d.:])")
_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|pdf|zip|gz|mp[34]|docx?|xlsx?)(?=[\"'? >])")
_FILE_NAME = re.compile(r"[^/\"'= ]*$")
_H1 = re.compile(r"<h1[\s>].{0,1000}?</h1>|<h1[\s>]", re.I | re.S)
# An editor shows the source of a page, which is nothing new.
_TEXT_FIELD = re.compile(r"<textarea.*?(?:</textarea|\Z)", re.S)
_BREAK = re.compile(r"[|,;:.!?()\[\]{}*=/•·、。，]+")
_WORD = re.compile(r"[^\W\d_a-z]+|[a-z0-9]+")
_NUMBERED = re.compile(r"(?<![a-z0-9])[a-z]*+[0-9][a-z0-9]*+")
_URL_PART = re.compile(r"[^/?&;= ]+")
_SLUG = re.compile(r"(?:^|[-_+])[A-Z]?[a-z]{2,}[-_+][A-Z]?[a-z]{2,}(?:[-_+.]|$)")
# A name in a link to a page must not make that page look old.
_IN_LINK = "\x01"


class Phrases:
    """The phrases of one page.

    `from_same_pattern` says that a page with the same URL pattern linked to it.
    """

    def __init__(self, document: Document, *, from_same_pattern: bool) -> None:
        self._document = document
        html = document.html[:MAX_CHARACTERS]
        if "<textarea" in html:
            html = _TEXT_FIELD.sub("<br", html)
        text = text_of(html.replace("</a>", _IN_LINK + "</a>"), "|") if html else document.text
        text = (text or "")[:MAX_CHARACTERS].lower()
        h1 = _H1.search(html)
        headings = {(document.title or "").lower(), text_of(h1[0], " ").lower() if h1 else ""}

        self.body = _cut(text) - _cut("|".join(headings))
        """Each is to be compared both as it stands and `stripped`."""
        self.names = _file_names(html)
        """What the page calls itself, and the images and files that it offers."""
        self._url_words = self._find_url_words()
        # Filters are often spelt out in the heading, in endless combinations.
        if not (from_same_pattern and "&" in document.url):
            # Pages that only count upwards link to one another, and have nothing for sale.
            numbered = not from_same_pattern or _PRICE.search(text) is not None
            for heading in headings:
                self.names |= self._names_in(heading, numbered)

    def stripped(self, phrase: str) -> str:
        """Without dates, and without the words of the page's URL and of its links."""
        words = _WORD.findall(phrase)
        kept = [w for w in words if w not in self._url_words and not CALENDAR_WORD.fullmatch(w)]
        return phrase if len(kept) == len(words) else " ".join(kept)

    def _names_in(self, heading: str, numbered: bool) -> set[str]:
        names = {"heading " + " ".join(_WORD.findall(self.stripped(_NUMBERED.sub("", heading))))}
        context = f"{heading} {target_of(self._document.url).lower()}"
        if numbered and not _DATE.search(context) and not _COUNTING.search(context):
            numbers = [n for n in _NUMBERED.findall(heading) if n not in self._url_words]
            if 0 < len(numbers) <= 3:
                names.add(f"number {self.stripped(heading)}")
        return names

    def _find_url_words(self) -> set[str]:
        """The words in the URLs of the page and its links, which a site can repeat in any text.

        A slug is left out: `/blue-oak-chair` is named after its page, not the page after it.
        """
        url = self._document.url
        folders, _, last = path_of(url).rstrip("/").rpartition("/")
        links = " ".join(target_of(link.url) for link in self._document.links[:500])
        others = set(_URL_PART.findall(f"{last} {links[:_MAX_LINK_CHARACTERS]}"))
        parts = [folders, url.partition("?")[2]]
        parts += [part for part in others if not _SLUG.search(part) or is_token(part)]
        words = _WORD.findall(unquote_plus(" ".join(parts)).lower())
        return {word for word in words if word.isalpha() or is_token(word)}


def _cut(text: str) -> set[str]:
    return {phrase.strip() for phrase in set(_BREAK.split(_NUMBERED.sub("", text)))}


def _file_names(html: str) -> set[str]:
    names = set()
    for extension, _ in zip(_FILE.finditer(html), range(100), strict=False):
        name = _FILE_NAME.search(html, max(0, extension.start() - 60), extension.start())
        if name and not _DATE.search(name[0].lower()):
            names.add("file " + name[0])
    return names
