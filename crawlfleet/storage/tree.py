"""One file per page, named by its URL's SHA-1. docs/storage.md fixes the layout."""

import hashlib

from crawlfleet.formats.entries import (
    Entry,
    StoredPage,
    is_duplicate,
    read_entry,
    read_object,
    read_time,
)
from crawlfleet.storage.file_per_page import FilePerPage


class Tree(FilePerPage[Entry]):
    """Stores each page's body, and its record apart from that."""

    def _read(self, value: bytes) -> tuple[str, Entry] | None:
        return None if is_duplicate(value) else ((entry := read_entry(value)).url, entry)

    def _store(self, entry: Entry) -> None:
        if isinstance(entry, StoredPage):
            self._store_page(entry)
        else:
            folder, suffix = ("items", ".json") if entry.kind == "item" else ("other", "")
            self._write(f"{folder}/{_place(entry.value)}{suffix}", entry.value)

    def _store_page(self, page: StoredPage) -> None:
        place = _place(page.url.encode("utf-8", "surrogatepass"))
        meta, visit = f"meta/{place}.json", f"visits/{place}.json"
        if _has_content(page):
            stored = self._destination.read(meta)
            if stored is None or not (page.unchanged or _is_newer(stored, page)):
                # The body first: a description vouches for it.
                self._write(f"pages/{place}", page.body)
                if page.screenshot:
                    self._write(f"screenshots/{place}.png", page.screenshot)
                self._write(meta, page.description)
                return
            if not page.unchanged or stored == page.description:
                return
        if not _is_newer(self._destination.read(visit), page):
            self._write(visit, page.description if page.unchanged else page.value)


def _place(key: bytes) -> str:
    digest = hashlib.sha1(key, usedforsecurity=False).hexdigest()
    return f"{digest[:2]}/{digest[2:4]}/{digest}"


def _has_content(page: StoredPage) -> bool:
    """Whether the body is the URL's own: not an error's, a range, or left out as after HEAD."""
    if not 200 <= page.status <= 203 or not page.has_body:
        return False
    promised = any(n.lower() == "content-length" and v != "0" for n, v in page.headers)
    return bool(page.body) or not promised


def _is_newer(stored: bytes | None, page: StoredPage) -> bool:
    """Two crawls of a URL may be in different partitions, and arrive in either order."""
    try:
        return read_time((read_object(stored or b"") or {})["timestamp"]) > page.time
    except (KeyError, TypeError, ValueError):
        return False
