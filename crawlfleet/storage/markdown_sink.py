"""The output of `crawl -o FOLDER/`."""

import os
from contextlib import closing, suppress
from pathlib import Path

from crawlfleet.formats.markdown import MarkdownFile, markdown_file
from crawlfleet.streams.errors import output_error
from crawlfleet.streams.file_sink import FileSink
from crawlfleet.streams.line_file import LineFile
from crawlfleet.streams.shared_file import SharedFile
from crawlfleet.utils import jsonio
from crawlfleet.utils.disk import make_folder, sync_folder

# No site's folder can have these names, since they begin as no host does.
FAILURES = "_failures.jsonl"
DRAFTS = "_writing-*.part"


def tally_path(lock: Path) -> Path:
    """A file that grows by one byte for each Markdown file that is written."""
    return lock.with_suffix(".tally")


class _MarkdownFolder(SharedFile):
    """Takes JSON Lines, writes a file for each page, and appends the failures to one file."""

    def open(self) -> None:
        assert self._path is not None
        self._folder = self._path

    def append(self, data: bytes) -> None:
        written = 0
        try:
            for line in data.splitlines():
                record = jsonio.decode(line)
                if record.get("action") == "failed":
                    self._add_failure(line)
                elif file := markdown_file(record):
                    self._store(file)
                    written += file.content is not None
            with tally_path(self._lock_path).open("ab") as tally:
                tally.write(b"." * written)
        except OSError as error:
            raise output_error(error.filename or self._folder, error) from None

    def _mend(self, reader: int, size: int) -> None:
        """A file gets its name only once it is whole, so there is nothing to mend."""

    def _add_failure(self, line: bytes) -> None:
        file = LineFile(self._folder / FAILURES, self._lock_path, durable=self._durable)
        with closing(file):
            file.open()
            file.append(line + b"\n")

    def _store(self, file: MarkdownFile) -> None:
        path = self._folder / file.path
        if file.content is None:
            path.unlink(missing_ok=True)
            return
        make_folder(path.parent)
        draft = self._folder / DRAFTS.replace("*", str(os.getpid()))
        try:
            with draft.open("wb") as out:
                out.write(file.content)
                if self._durable:
                    out.flush()
                    os.fsync(out.fileno())
            draft.replace(path)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise
        if self._durable:
            sync_folder(path.parent)


class MarkdownSink(FileSink):
    """A FileSink whose path is a folder."""

    _file_type = _MarkdownFolder
