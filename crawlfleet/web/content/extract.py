"""Makes of one page all that its crawl asks for. This can take long, so crawlers use a process."""

import re
from importlib import import_module
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawlfleet.utils import jsonio
from crawlfleet.web.content import similarity
from crawlfleet.web.content.links import ContentLinks
from crawlfleet.web.content.main_content import find_main_content
from crawlfleet.web.content.markdown import MarkdownWriter, escape, escape_line_start
from crawlfleet.web.content.metadata import Metadata, blank_metadata, language_tag, read_metadata
from crawlfleet.web.content.model import Extracted, Source, Wanted
from crawlfleet.web.content.plain_text import TextWriter

# In XHTML any element can close itself. A parser of HTML would read on as if within it.
_SELF_CLOSED = re.compile(r"<(a|script|title|textarea|iframe|div|span|p|style)(\s[^<>]*)?/>")


class _Content(NamedTuple):
    """A page's main content. A form that nothing needs is left empty."""

    text: str = ""
    markdown: str = ""
    links: tuple[str | None, ...] = ()
    metadata: Metadata | None = None
    lack: str | None = None
    """The note that says why there is no content."""


def load_libraries(source: Source, wanted: Wanted) -> None:
    """Import what only some pages need, so that this does not count as one page's time."""
    if source.kind == "pdf":
        import_module("crawlfleet.web.content.pdf")
    if wanted.fields:
        import_module("crawlfleet.web.content.fields")


def extract(body: bytes, source: Source, wanted: Wanted) -> Extracted:
    """Raises ExtractionError."""
    result = Extracted()
    is_xml = source.kind == "text" and body.lstrip().startswith(b"<?xml")
    if wanted.fields and (is_xml or source.kind in ("html", "xhtml")):
        from crawlfleet.web.content.fields import read_fields

        value, result.notes = read_fields(body.decode(), wanted.fields, wanted.each, xml=is_xml)
        result.record["fields"] = value
    if not (wanted.extract or wanted.change_hash or wanted.dedupe != "off"):
        return result
    content = _READERS[source.kind](body, source, wanted)
    if "metadata" in wanted.extract:
        metadata = blank_metadata() | (content.metadata or {})
        metadata["language"] = metadata["language"] or language_tag(source.language)
        result.record["metadata"] = metadata
    if content.lack:
        result.notes.append(content.lack)
        return result
    written = {"markdown": content.markdown, "text": content.text}
    result.record |= {name: text for name, text in written.items() if name in wanted.extract}
    if content.text and (wanted.change_hash or wanted.dedupe != "off"):
        fields = jsonio.encode(result.record.get("fields")).decode()
        # Pages whose fields differ are no copies, or a table would lose rows.
        result.text_hash = similarity.text_hash(content.text + fields)
        result.change_hash = similarity.text_hash(f"{result.text_hash} {content.links}")
        if wanted.dedupe == "near":
            result.signature = similarity.signature(content.text, kept_apart_by=fields)
    return result


def _read_html(body: bytes, source: Source, wanted: Wanted) -> _Content:
    if source.kind == "xhtml":
        body = _SELF_CLOSED.sub(r"<\1\2></\1>", body.decode()).encode()
    tree = LexborHTMLParser(body, options=LexborDocumentOptions.WO_EVENTS)
    base = tree.head.css_first("base[href]") if tree.head else None
    href = base.attrs.get("href") if base else None
    links = ContentLinks(source.url, href, source.encoding, wanted.ignored_parameters)
    metadata = read_metadata(tree, links.absolute) if "metadata" in wanted.extract else None
    wants_text = "text" in wanted.extract or wanted.change_hash or wanted.dedupe != "off"
    if not wants_text and "markdown" not in wanted.extract:
        return _Content(metadata=metadata)
    if isinstance(wanted.main_content, str):
        if not (nodes := _outermost(tree.css(wanted.main_content))):
            return _Content(metadata=metadata, lack="main_content_missing")
    elif tree.body is None:
        nodes = []
    else:
        nodes = find_main_content(tree.body, body) if wanted.main_content else [tree.body]
    anchors = [a for node in nodes for a in node.css("a[href]")] if wanted.change_hash else []
    return _Content(
        TextWriter().write(nodes) if wants_text else "",
        MarkdownWriter(links.absolute).write(nodes) if "markdown" in wanted.extract else "",
        tuple(links.absolute(anchor.attrs.get("href") or "") for anchor in anchors),
        metadata,
    )


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    matched = {node.mem_id: node for node in nodes}

    def is_within_another(node: LexborNode | None) -> bool:
        while node is not None and (node := node.parent) is not None:
            if node.mem_id in matched:
                return True
        return False

    return [node for node in matched.values() if not is_within_another(node)]


def _read_text(body: bytes, source: Source, wanted: Wanted) -> _Content:
    """A text file is its own content in both forms, since it may well be Markdown."""
    text = body.decode().strip()
    return _Content(text, text)


def _read_pdf(body: bytes, source: Source, wanted: Wanted) -> _Content:
    from crawlfleet.web.content.pdf import read_pdf

    text, metadata = read_pdf(body)
    markdown = "\n".join(escape_line_start(escape(line.strip())) for line in text.split("\n"))
    return _Content(text, markdown, (), metadata, None if text else "not_extractable")


_READERS = {"html": _read_html, "xhtml": _read_html, "text": _read_text, "pdf": _read_pdf}
