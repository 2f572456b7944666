"""The folder of Markdown files that `crawl -o FOLDER/` names."""

import os
from pathlib import Path

from crawlfleet.local.output import Output, lock_in, lock_output
from crawlfleet.storage.markdown_sink import DRAFTS, FAILURES, tally_path
from crawlfleet.streams.errors import output_error
from crawlfleet.streams.held_output import held_path
from crawlfleet.utils.disk import make_folder


class FolderOutput(Output):
    """A crawl replaces the files of the pages that it fetches, and leaves all others."""

    path: Path

    def claim(self, crawl_key: str, *, new_crawl: bool) -> None:
        lock = lock_in(self._directory)
        try:
            make_folder(self.path)
            self._descriptor = lock_output(self.path, os.O_RDONLY)
            if not os.access(self.path, os.W_OK):
                raise PermissionError(0, "Permission denied")
            for leftover in (*self.path.glob(DRAFTS), held_path(lock)):
                leftover.unlink(missing_ok=True)
            if new_crawl:
                (self.path / FAILURES).unlink(missing_ok=True)
            tally_path(lock).write_bytes(b"")
        except OSError as error:
            raise output_error(error.filename or self.path, error) from None

    def close(self) -> None:
        if self._descriptor is None:
            return
        os.close(self._descriptor)
        tally = tally_path(lock_in(self._directory))
        count = tally.stat().st_size if tally.exists() else 0
        self.written = count > 0
        self.remark = f"Markdown files written to {self.path}: {count:,}."
        if (self.path / FAILURES).exists():
            self.remark += f" The failure records are in {self.path / FAILURES}."
