"""Results as WACZ 1.1.1: a ZIP file of WARC, its index, and a list of the pages."""

import gzip
import hashlib
import sqlite3
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from crawlfleet.formats.cdxj import Index, index_line
from crawlfleet.formats.converters import NotThisFormat, Results
from crawlfleet.formats.entries import StoredPage, is_duplicate, read_entry
from crawlfleet.formats.warc import Capture, separate_records, warcinfo
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.settings import MIB

_INDEX = "index.cdx.gz"
_PAGES = "pages/pages.jsonl"


def write(results: Results, out: IO[bytes], earlier: IO[bytes] | None = None) -> None:
    """A `Converter`."""
    try:
        with ZipFile(out, "w") as zipped, closing(Index()) as index, tempfile.TemporaryFile() as f:
            package = _Package(zipped, index, f)
            if earlier:
                package.copy(earlier)
            package.add(results())
            package.end()
    except sqlite3.OperationalError as error:
        raise OSError(0, f"cannot sort the index in TMPDIR ({error})") from None


class _Package:
    """A WACZ file that is being written. The list of its pages waits in the file `pages`."""

    def __init__(self, zipped: ZipFile, index: Index, pages: IO[bytes]) -> None:
        self._zipped = zipped
        self._index = index
        self._pages = pages
        self._resources: list[Record] = []
        pages.write(encode({"format": "json-pages-1.0", "id": "pages", "title": "Pages"}) + b"\n")

    def copy(self, earlier: IO[bytes]) -> None:
        try:
            with ZipFile(earlier) as old:
                with old.open(f"indexes/{_INDEX}") as packed, gzip.open(packed) as lines:
                    for line in lines:
                        self._index.add(line)
                with old.open(_PAGES) as lines:
                    lines.readline()
                    self._pages.writelines(lines)
                for name in old.namelist():
                    if name.startswith("archive/"):
                        with old.open(name) as warc:
                            self._add_resource(name, _chunks(warc))
        except (BadZipFile, KeyError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise NotThisFormat(f"it is not a whole WACZ file ({error})") from None

    def add(self, results: Iterable[bytes]) -> None:
        # Replay tools keep the WARC files of many packages in one folder.
        name = f"crawlfleet-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}.warc.gz"
        self._add_resource(f"archive/{name}", self._warc(name, results))

    def end(self) -> None:
        places = [b"!meta 0 " + encode({"format": "cdxj-gzip-1.0", "filename": _INDEX}) + b"\n"]

        def blocks() -> Iterator[bytes]:
            for block, place in self._index.blocks(_INDEX):
                places.append(place)
                yield block

        self._add_resource(f"indexes/{_INDEX}", blocks())
        self._add_resource("indexes/index.idx", places)
        self._pages.seek(0)
        self._add_resource(_PAGES, _chunks(self._pages))
        description = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "software": f"crawlfleet {version('crawlfleet')}",
            "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "resources": self._resources,
        }
        described = self._add_file("datapackage.json", [encode(description)])
        digest = {"path": described["path"], "hash": described["hash"]}
        self._add_file("datapackage-digest.json", [encode(digest)])

    def _warc(self, name: str, results: Iterable[bytes]) -> Iterator[bytes]:
        yield (start := warcinfo(name))
        offset = len(start)
        for value in results:
            if is_duplicate(value):
                continue
            entry = read_entry(value)
            for data, capture in separate_records(entry):
                if capture and isinstance(entry, StoredPage):
                    self._index.add(index_line(capture, entry.time, name, offset, len(data)))
                    self._list_page(entry, capture)
                yield data
                offset += len(data)

    def _list_page(self, page: StoredPage, capture: Capture) -> None:
        if page.is_asset or capture.status >= 300 or capture.url.startswith("urn:view:"):
            return
        entry = {
            "id": hashlib.sha256(page.description).hexdigest()[:32],
            "url": page.fetched_url,
            "ts": f"{page.time:%Y-%m-%dT%H:%M:%SZ}",
            "title": page.title or page.fetched_url,
        }
        self._pages.write(encode(entry) + b"\n")

    def _add_resource(self, path: str, chunks: Iterable[bytes]) -> None:
        self._resources.append(self._add_file(path, chunks))

    def _add_file(self, path: str, chunks: Iterable[bytes]) -> Record:
        info = ZipInfo(path, time.gmtime()[:6])
        # Readers fetch ranges of the gzipped files straight from the ZIP.
        info.compress_type = ZIP_STORED if path.endswith(".gz") else ZIP_DEFLATED
        info.external_attr = 0o644 << 16
        digest, size = hashlib.sha256(), 0
        with self._zipped.open(info, "w", force_zip64=True) as file:
            for chunk in chunks:
                digest.update(chunk)
                size += file.write(chunk)
        name = path.rpartition("/")[2].lower()
        return {"name": name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, MIB), b"")
