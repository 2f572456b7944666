"""Reads seeds from the links of a Markdown document."""

import logging
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from crawlfleet.seeds.entries import BARE_HOST, HAS_SCHEME, BadLine, Seed, link_seed, make_seed
from crawlfleet.seeds.html_links import read_anchors
from crawlfleet.seeds.markdown_signs import TABLE_RULE
from crawlfleet.web.urls import shown

logger = logging.getLogger(__name__)

# As on GitHub, a URL in running text needs no markup. Chinese and Japanese punctuation ends it.
_BARE_URL = re.compile(r"""(?:https?://|(?<![\w./@-])www\.)[^\s<>"“”，。、；：！？（）]+""", re.I)
_BRACKETS = {")": "(", "]": "[", "}": "{"}


class _Parser(MarkdownIt):
    """A CommonMark parser that reports every link, and leaves its target as it is written."""

    def __init__(self) -> None:
        super().__init__("commonmark", {"maxNesting": 100, "store_labels": True})
        # Otherwise a URL such as http://example.com/__init__.py would lose its underscores.
        self.disable("emphasis")

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


def read_markdown(text: str) -> list[Seed | BadLine]:
    """Links, bare URLs, and code that is just a URL, in order. Images are not seeds."""
    environment: dict[str, dict[str, dict[str, object]]] = {}
    entries: list[Seed | BadLine] = []
    used_labels = set()
    for block in _Parser().parse(text, environment):
        line = block.map[0] + 1 if block.map else 0
        if block.type == "inline":
            entries += _read_inline(block, line)
            used_labels |= {token.meta.get("label") for token in block.children or ()}
        elif block.type == "html_block":
            entries += read_anchors(block.content, line)
        elif block.type in ("fence", "code_block"):
            for number, code in enumerate(block.content.split("\n"), line + bool(block.markup)):
                entries += _read_code(number, code)
    for label, reference in environment.get("references", {}).items():
        if label not in used_labels and isinstance(lines := reference["map"], list):
            entries += link_seed(lines[0] + 1, str(reference["href"]))
    return sorted(entries, key=lambda entry: entry.line)


def _read_inline(block: Token, line: int) -> Iterator[Seed | BadLine]:
    in_table = TABLE_RULE.search(block.content) is not None
    in_link = False
    for token in block.children or ():
        if token.type in ("softbreak", "hardbreak"):
            line += 1
        elif token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
            if in_link:
                yield from link_seed(line, str(token.attrs["href"]))
        elif token.type == "html_inline":
            yield from read_anchors(token.content, line)
            line += token.content.count("\n")
        elif token.type == "code_inline" and not in_link:
            yield from _read_code(line, token.content)
        elif token.type == "text" and not in_link:
            for text in token.content.split("|") if in_table else [token.content]:
                yield from _read_text(line, text.strip())


def _read_code(line: int, code: str) -> Iterator[Seed | BadLine]:
    if len(words := code.split()) == 1 and "://" in code and HAS_SCHEME.match(words[0]):
        yield make_seed(line, words[0])


def _read_text(line: int, text: str) -> Iterator[Seed | BadLine]:
    urls = list(_BARE_URL.finditer(text))
    for url in urls:
        yield make_seed(line, _without_punctuation(url[0], text[max(url.start() - 1, 0)]))
    if not urls and " " not in text and BARE_HOST.match(text):
        logger.warning("line %d is not crawled, as %s has no http://", line, shown(text))


def _without_punctuation(url: str, before: str) -> str:
    """The URL without what belongs to the sentence. A bracket stays if the URL also opens it."""
    # An underscore can end a URL, unless one before the URL began an emphasis.
    punctuation = ".,:;!?'’*~" + "_" * (before == "_")
    unopened = {right: url.count(right) - url.count(left) for right, left in _BRACKETS.items()}
    end = len(url)
    while url[end - 1] in punctuation or unopened.get(url[end - 1], 0) > 0:
        end -= 1
        if url[end] in unopened:
            unopened[url[end]] -= 1
    return url[:end]
