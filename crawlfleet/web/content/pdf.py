"""The text and the metadata of a PDF."""

import re
from contextlib import closing
from datetime import date
from typing import Any

import pypdfium2

from crawlfleet.web.content.model import ExtractionError

# PDFium puts these where a word was hyphenated at the end of a line.
_HYPHENS = re.compile("[\x02\ufffe]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)")


def read_pdf(body: bytes) -> tuple[str, dict[str, Any]]:
    """Raises ExtractionError."""
    try:
        with closing(pypdfium2.PdfDocument(body)) as document:
            pages = [_text_of(page) for page in document]
            given = document.get_metadata_dict()
    except pypdfium2.PdfiumError as error:
        message = f"the PDF is damaged, cut short or locked: {error}"
        raise ExtractionError("extraction_failed", message) from None
    metadata = {
        "title": given["Title"].strip() or None,
        "description": given["Subject"].strip() or None,
        "author": given["Author"].strip() or None,
        "published": _date(given["CreationDate"]),
        "modified": _date(given["ModDate"]),
    }
    return "\n\n".join(filter(None, pages)), metadata


def _text_of(page: pypdfium2.PdfPage) -> str:
    with closing(page), closing(page.get_textpage()) as text:
        return _CONTROL.sub("", _HYPHENS.sub("", text.get_text_range())).strip()


def _date(text: str) -> str | None:
    try:
        return date(*map(int, found.groups())).isoformat() if (found := _DATE.match(text)) else None
    except ValueError:
        return None
