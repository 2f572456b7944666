"""Writes elements as plain text. The writer of Markdown builds on this one."""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from crawlfleet.web.content.code import LINE_NUMBERS, code_text
from crawlfleet.web.content.tables import data_grid
from crawlfleet.web.content.tags import BLOCKS, HEADINGS, INLINE, MAX_DEPTH, NEVER_TEXT

# Stands for `<br>` until a paragraph's white space is collapsed. No parsed text holds it.
LINE_BREAK = "\0"


class Flow:
    """The blocks that are written so far, and the pieces of the paragraph that is not."""

    __slots__ = ("blocks", "pieces")

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.pieces: list[str] = []


class TextWriter:
    """Sets blocks apart by blank lines, marks list items, and parts cells by tabs."""

    line_break = "\n"

    def write(self, nodes: Iterable[LexborNode]) -> str:
        flow = Flow()
        for node in nodes:
            self.add([node], flow, 0)
            self.end_paragraph(flow)
        return "\n\n".join(flow.blocks)

    def add(self, nodes: Iterable[LexborNode], flow: Flow, depth: int) -> None:
        last_was_element = False
        for node in nodes:
            tag = node.tag
            if tag == "-text":
                flow.pieces.append(self.text(node.text_content or ""))
                last_was_element = False
            elif tag is None or tag in NEVER_TEXT:
                continue
            elif tag == "br":
                flow.pieces.append(LINE_BREAK)
            elif depth > MAX_DEPTH:
                node.strip_tags(["script", "style"])
                flow.pieces.append(self.text(node.text(separator=" ")))
            elif tag in BLOCKS or (tag not in INLINE and not flow.pieces):
                self.end_paragraph(flow)
                self._add_block(node, tag, flow, depth + 1)
            else:
                if last_was_element and tag in ("a", "button", "label"):
                    # A style sheet sets these apart.
                    flow.pieces.append(" ")
                self.add_inline(node, tag, flow, depth + 1)
                last_was_element = tag in ("a", "button", "label")

    def end_paragraph(self, flow: Flow) -> None:
        if flow.pieces:
            text = " ".join("".join(flow.pieces).split())
            flow.pieces.clear()
            if LINE_BREAK not in text:
                if text:
                    flow.blocks.append(self.line(text))
                return
            lines = [line.strip() for line in text.split(LINE_BREAK)]
            for paragraph in "\n".join(lines).split("\n\n"):
                if paragraph := paragraph.strip():
                    flow.blocks.append(self.line_break.join(map(self.line, paragraph.split("\n"))))

    def blocks_in(self, node: LexborNode, depth: int) -> list[str]:
        flow = Flow()
        self.add(node.iter(include_text=True), flow, depth)
        self.end_paragraph(flow)
        return flow.blocks

    def _add_block(self, node: LexborNode, tag: str, flow: Flow, depth: int) -> None:
        if tag in HEADINGS:
            block = self.heading(self.blocks_in(node, depth), int(tag[1]))
        elif tag == "pre":
            block = self.code_block(node)
        elif tag in ("ul", "ol"):
            block = self._list(node, depth)
        elif tag == "blockquote":
            block = self.quote("\n\n".join(self.blocks_in(node, depth)))
        elif tag == "table" and (rows := self._rows(node, depth)):
            for caption in node.css("caption"):
                flow.blocks += self.blocks_in(caption, depth)
            block = self.table(rows)
        else:
            self.add(node.iter(include_text=True), flow, depth)
            self.end_paragraph(flow)
            return
        if block:
            flow.blocks.append(block)

    def _list(self, node: LexborNode, depth: int) -> str:
        start = (node.attrs.get("start") or "").strip()
        number = int(start) if start.isdecimal() and len(start) < 9 else 1
        items: list[str] = []
        indent = ""
        for child in node.iter(include_text=True, skip_empty=True):
            flow = Flow()
            self.add([child], flow, depth)
            self.end_paragraph(flow)
            if not flow.blocks:
                continue
            first, *rest = flow.blocks
            text = first + "".join(
                ("\n" if b.startswith(("- ", "1. ")) else "\n\n") + b for b in rest
            )
            if child.tag in ("ul", "ol") and items:
                # A list directly within a list belongs to the item before it.
                marker = indent
            else:
                marker = f"{number}. " if node.tag == "ol" else "- "
                number += 1
            indent = " " * len(marker)
            items.append(
                marker + text.replace("\n", "\n" + indent).replace(f"\n{indent}\n", "\n\n")
            )
        return "\n".join(items)

    def _rows(self, table: LexborNode, depth: int) -> list[list[str]]:
        """Nothing for a table that only lays things out, which is then written as blocks."""
        if table.css_first("pre"):
            for cell in table.css(f"td:is({LINE_NUMBERS}), td:has({LINE_NUMBERS})"):
                if not cell.text().strip("0123456789 \n\t"):
                    cell.decompose(recursive=False)
        grid = data_grid(table) or ()
        rows = [[self.cell(cell, depth) if cell else "" for cell in row] for row in grid]
        return [row for row in rows if any(row)]

    # The writer of Markdown replaces the rest.

    def text(self, text: str) -> str:
        return text

    def line(self, text: str) -> str:
        return text

    def add_inline(self, node: LexborNode, tag: str, flow: Flow, depth: int) -> None:
        self.add(node.iter(include_text=True), flow, depth)

    def heading(self, blocks: list[str], level: int) -> str:
        return " ".join(" ".join(blocks).split())

    def code_block(self, pre: LexborNode) -> str:
        return code_text(pre)

    def quote(self, text: str) -> str:
        return text

    def cell(self, cell: LexborNode, depth: int) -> str:
        return " ".join(" ".join(self.blocks_in(cell, depth)).split())

    def table(self, rows: list[list[str]]) -> str:
        return "\n".join(map("\t".join, rows))
