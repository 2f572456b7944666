"""Writes elements as CommonMark with GitHub's tables. A page's text never becomes markup."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from crawlfleet.web.content.code import code_language, code_text
from crawlfleet.web.content.plain_text import LINE_BREAK, Flow, TextWriter

_MAY_BE_MARKUP = re.compile(r"[\\*`\[\]<_&~]")
_MARKUP = re.compile(
    r"[\\*`\[\]]|<(?!\s)|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w*(?:;|$))|~(?=~)|(?<=~)~"
)
# What begins a heading, a quote, a list, a rule or the line under a table's head.
_BLOCK_START = re.compile(r"#{1,6}(?= |$)|>|[-+](?= |$)|[-=|: ]+$|\d{1,9}(?=[.)](?: |$))")
_WRITTEN_START = re.compile(r"(?:#+ |- |\d+\. )*")
_BACKTICKS = re.compile("`+")
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}
_BREAKS_TARGET = re.compile(r"[ ()<>\\|`]")


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text) if _MAY_BE_MARKUP.search(text) else text


def escape_line_start(line: str) -> str:
    if found := _BLOCK_START.match(line):
        place = found.end() if line[0].isdigit() else 0
        return f"{line[:place]}\\{line[place:]}"
    return line


class MarkdownWriter(TextWriter):
    """`absolute` gives the URL for an `href` or `src`, or None if it is to be no link."""

    line_break = "  \n"

    def __init__(self, absolute: Callable[[str], str | None]) -> None:
        self._absolute = absolute
        self._open: set[str] = set()
        """The marks of emphasis that are open, and `|` within a cell."""

    def text(self, text: str) -> str:
        return escape(text)

    def line(self, text: str) -> str:
        return text if "|" in self._open else escape_line_start(text)

    def add_inline(self, node: LexborNode, tag: str, flow: Flow, depth: int) -> None:
        if tag == "a" and (target := self._target(node.attrs.get("href"))):
            self._wrap(node, flow, depth, "[", f"]({target})")
        elif (mark := _EMPHASIS.get(tag)) and mark not in self._open:
            self._open.add(mark)
            self._wrap(node, flow, depth, mark, mark)
            self._open.remove(mark)
        elif tag == "img":
            flow.pieces.append(self._image(node))
        elif tag in ("code", "kbd", "samp", "tt") and not node.css_first("pre, br, a, div, p"):
            text = node.text()
            if flow.pieces and flow.pieces[-1].endswith("`"):
                flow.pieces.append(" ")
            flow.pieces.append(_around(text, _code_span(" ".join(text.split()))))
        else:
            self.add(node.iter(include_text=True), flow, depth)

    def heading(self, blocks: list[str], level: int) -> str:
        text = super().heading([block.lstrip("#") for block in blocks], level)
        text = re.sub(r"^(\d+)\\", r"\1", text)
        return text and "#" * level + " " + re.sub(r" (#+)$", r" \\\1", text)

    def code_block(self, pre: LexborNode) -> str:
        text = code_text(pre)
        if "|" in self._open:
            return "\n".join(map(_code_span, text.split("\n")))
        fence = "`" * max(3, _longest_backticks(text) + 1)
        return text and f"{fence}{code_language(pre)}\n{text}\n{fence}"

    def quote(self, text: str) -> str:
        return text if "|" in self._open or not text else "> " + text.replace("\n", "\n> ")

    def cell(self, cell: LexborNode, depth: int) -> str:
        self._open.add("|")
        lines = "\n".join(self.blocks_in(cell, depth)).split("\n")
        self._open.discard("|")
        return "<br>".join(filter(None, map(str.strip, lines))).replace("|", "\\|")

    def table(self, rows: list[list[str]]) -> str:
        """Markdown needs a head, so the first row is that."""
        width = max(map(len, rows))
        head = rows[0] + [""] * (width - len(rows[0]))
        return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * width, *rows[1:]])

    def _wrap(self, node: LexborNode, flow: Flow, depth: int, before: str, after: str) -> None:
        inner = Flow()
        self.add(node.iter(include_text=True), inner, depth)
        if inner.blocks:
            self.end_paragraph(inner)
            self.end_paragraph(flow)
            flow.blocks += _with_link(inner.blocks, after) if before == "[" else inner.blocks
            return
        text = "".join(inner.pieces)
        core = text.strip().strip(LINE_BREAK + " ")
        if not core or (before != "[" and LINE_BREAK in core):
            flow.pieces.append(text)
            return
        start, _, end = text.partition(core)
        last = flow.pieces[-1] if flow.pieces and not start else ""
        if before == "[" and last.endswith("!"):
            flow.pieces[-1] = last[:-1] + "\\!"
        elif before != "[" and last.lstrip().startswith(before) and last.endswith(after):
            # Two bold words that touch are one.
            flow.pieces[-1] = last.removesuffix(after) + core + after + end
            return
        flow.pieces.append(start + before + core.replace(LINE_BREAK, " ") + after + end)

    def _image(self, node: LexborNode) -> str:
        attributes = node.attributes
        source = attributes.get("data-src") or attributes.get("data-lazy-src")
        target = self._target(source or attributes.get("src") or None)
        if not target or attributes.get("width") in ("0", "1"):
            return ""
        return f"![{escape(attributes.get('alt') or '')}]({target})"

    def _target(self, href: str | None) -> str | None:
        url = None if href is None else self._absolute(href)
        return url and _BREAKS_TARGET.sub(lambda found: f"%{ord(found[0]):02X}", url)


def _with_link(blocks: list[str], after: str) -> list[str]:
    """A link around several blocks goes to the first of them that is one line of text."""
    for number, block in enumerate(blocks):
        if "\n" not in block and "](" not in block and not block.startswith(">"):
            start = found.end() if (found := _WRITTEN_START.match(block)) else 0
            blocks[number] = f"{block[:start]}[{block[start:]}{after}"
            break
    return blocks


def _code_span(text: str) -> str:
    if "`" not in text:
        return f"`{text}`" if text.strip() else ""
    fence = "`" * (_longest_backticks(text) + 1)
    return f"{fence} {text} {fence}"


def _around(text: str, written: str) -> str:
    """`written`, with a space on each side on which `text` has one."""
    return " " * text[:1].isspace() + written + " " * text[-1:].isspace()


def _longest_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
