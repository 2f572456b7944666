"""An output of `crawl` that cannot be appended to: CSV, Parquet or WACZ.

The crawlers append to `NAME.part.jsonl.gz`. When the command ends, however it does, those records
are written to a draft, after what the output already has of this crawl. Renaming the draft to
`NAME.part.whole` is the one step that makes the change, so a kill loses and doubles no record.
"""

import gzip
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO

from crawlfleet.formats.converters import NotThisFormat, converter_for
from crawlfleet.local.output import Output, has_json_lines, lock_in, lock_output
from crawlfleet.streams.errors import OutputError, output_error
from crawlfleet.streams.gzip_file import GzipFile
from crawlfleet.streams.held_output import held_path
from crawlfleet.utils import jsonio
from crawlfleet.utils.disk import sync_folder

_FAILURE = b'{"action":"failed"'


class ConvertedOutput(Output):
    """The output itself changes only in `close`, and then all at once."""

    path: Path

    def __init__(self, path: Path, directory: Path, *, durable: bool) -> None:
        super().__init__(path, directory, durable=durable)
        self._ending = "." + path.name.lower().rpartition(".")[2]
        self._target = Path(os.path.realpath(path))
        self.sink_path = self._spool = Path(f"{self._target}.part.jsonl.gz")
        self._draft = Path(f"{self._target}.part")
        self._ready = Path(f"{self._target}.part.whole")
        self._failures = Path(f"{path}.failures")
        # While this holds the crawl's key, the output is still that of another crawl.
        name = hashlib.sha256(os.fsencode(self._target)).hexdigest()[:12]
        self._old_mark = directory / f"output.old-{name}"
        self._is_old = self._has_pages = False

    def claim(self, crawl_key: str, *, new_crawl: bool) -> None:
        if self._target.exists() and not self._target.is_file():
            raise OutputError(f"cannot write {self.path}: it is a folder, a pipe or a device")
        try:
            flags = os.O_WRONLY | os.O_CREAT
            self._descriptor = lock_output(self._spool, flags, shown_as=self.path)
            held_path(lock_in(self._directory)).unlink(missing_ok=True)
            if self._ready.exists():
                self._put_in_place()
            if new_crawl:
                os.ftruncate(self._descriptor, 0)
                self._failures.unlink(missing_ok=True)
                self._old_mark.write_text(crawl_key, "utf-8")
            with suppress(FileNotFoundError):
                self._is_old = self._old_mark.read_text("utf-8") == crawl_key
        except OSError as error:
            raise output_error(self.path, error) from None

    async def finish(self, *, has_pages: bool) -> None:
        self._has_pages = has_pages

    def close(self) -> None:
        if self._descriptor is None:
            return
        again = "run the same command again" if self._durable else "it is JSON Lines"
        kept = f"The records are kept in {self._spool}; {again}"
        try:
            self._convert()
            self._spool.unlink()
        except NotThisFormat as error:
            raise OutputError(f"cannot add to {self.path}: {error}; move it away. {kept}") from None
        except OSError as error:
            raise OutputError(f"cannot write {self.path}: {error.strerror}. {kept}") from None
        except KeyboardInterrupt:
            self.remark = f"{self.path} was not written. {kept}."
            raise
        finally:
            with suppress(OSError):
                self._draft.unlink()
            os.close(self._descriptor)

    def _convert(self) -> None:
        # Opening cuts off what a crawler was writing when it was killed.
        with closing(GzipFile(self._spool, lock_in(self._directory))) as spool:
            spool.open()
        has_pages, failures = self._copy_failures()
        if has_pages or (self._has_pages and (self._is_old or not self._target.exists())):
            self._write()
            self.written = True
        elif not self._target.exists():
            self.remark = f"There was nothing to write to {self.path}."
        elif self._is_old:
            self.remark = f"No page came, so {self.path} is left as it was."
        else:
            self.remark = f"There was nothing to add to {self.path}."
        if failures:
            self.remark = f"{self.remark} The failure records are in {self._failures}.".lstrip()

    def _copy_failures(self) -> tuple[bool, int]:
        """Returns whether there is a page or an item too, and the number of failures."""
        has_pages, failures = False, 0
        with ExitStack() as stack:
            for line in self._gathered():
                if not line.startswith(_FAILURE):
                    has_pages = True
                    continue
                if not failures:
                    file = stack.enter_context(self._failures.open("ab"))
                file.write(line)
                failures += 1
        return has_pages, failures

    def _write(self) -> None:
        adds = not self._is_old and self._target.exists() and self._target.stat().st_size > 0
        # The first release wrote JSON Lines under these names.
        adds_to_lines = adds and has_json_lines(self._target)

        def results() -> Iterator[bytes]:
            if adds_to_lines:
                with self._target.open("rb") as lines:
                    yield from filter(_is_whole, lines)
            yield from self._gathered()

        with ExitStack() as stack:
            earlier: IO[bytes] | None = None
            if adds and not adds_to_lines:
                earlier = stack.enter_context(self._target.open("rb"))
            out = stack.enter_context(self._draft.open("wb"))
            with suppress(FileNotFoundError):
                shutil.copymode(self._target, self._draft)
            converter_for(self._ending)(results, out, earlier)
            out.flush()
            os.fsync(out.fileno())
        self._draft.replace(self._ready)
        self._put_in_place()

    def _put_in_place(self) -> None:
        assert self._descriptor is not None
        sync_folder(self._target.parent)
        os.ftruncate(self._descriptor, 0)
        os.fsync(self._descriptor)
        self._old_mark.unlink(missing_ok=True)
        sync_folder(self._directory)
        self._ready.replace(self._target)
        sync_folder(self._target.parent)

    def _gathered(self) -> Iterator[bytes]:
        with gzip.open(self._spool) as lines:
            yield from lines


def _is_whole(line: bytes) -> bool:
    """False for a last line that a kill has torn. Its page has been fetched again."""
    try:
        return line.endswith(b"\n") or bool(jsonio.decode(line))
    except ValueError:
        return False
