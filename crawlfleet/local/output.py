"""The file that `crawl -o` names: one crawl writes it, and an old one stays until a page comes."""

import fcntl
import os
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from crawlfleet.streams.errors import OutputError, output_error
from crawlfleet.streams.file_sink import FileSink
from crawlfleet.streams.held_output import held_path, is_plain_file
from crawlfleet.streams.line_file import LineFile
from crawlfleet.utils.errors import UsageError

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


def open_sink(output: Path | None, directory: Path, *, durable: bool) -> FileSink:
    """The sink of the format that the output's name asks for. None is standard output."""
    kind = FileSink
    # Each is imported only when it is used; warcio is slow to import.
    if output and output.is_dir():
        from crawlfleet.storage.markdown_sink import MarkdownSink

        kind = MarkdownSink
    elif output and output.name.lower().endswith(".jsonl.gz"):
        from crawlfleet.streams.gzip_file import GzipSink

        kind = GzipSink
    elif output and output.name.lower().endswith(".warc.gz"):
        from crawlfleet.storage.warc_sink import WarcSink

        kind = WarcSink
    return kind(output, lock_in(directory), durable=durable)


def refuse_inputs(output: Path | None, inputs: Mapping[str, str | Path | None]) -> None:
    """Raises UsageError if the output is, under any name, the file of one of these flags."""
    for flag, name in inputs.items():
        with suppress(OSError):
            if output and name and output.is_file():
                source = os.fstat(0) if name == "-" else os.stat(name)
                if os.path.samestat(source, output.stat()):
                    raise UsageError(f"{output} is both {flag} and --output; write to another file")


class Output:
    """Call `claim` before the crawlers start, and `close` once they have ended."""

    def __init__(self, path: Path | None, directory: Path, *, durable: bool) -> None:
        self.path = path
        self.sink_path = path
        """Where the crawlers write."""
        self.written = False
        """After `close`: whether this command has written to `path`."""
        self.remark = ""
        """After `close`: what the user must know of a file that was not written."""
        self._directory = directory
        self._durable = durable
        self._held = held_path(lock_in(directory))
        self._owner = self._held.with_suffix(".owner")
        self._descriptor: int | None = None
        self._is_ours = False
        self._before = (0, 0)

    def claim(self, crawl_key: str, *, new_crawl: bool) -> None:
        """Raises OutputError if the file cannot be written, or another crawl is writing it."""
        path = self.path
        try:
            self._drop_unless_held_for(crawl_key)
            if path is None:
                return
            existed = path.exists()
            if path.is_dir():
                raise OutputError(
                    f"cannot write {path}: it is a directory; name a file, or end the name in / "
                    "for a folder of Markdown files"
                )
            # Opening a named pipe would end its reader.
            if existed and not is_plain_file(path):
                return
            self._descriptor = lock_output(path, _APPEND)
            adds_to_gzip = not new_crawl and path.name.lower().endswith(".jsonl.gz")
            if adds_to_gzip and not self._held.exists() and has_json_lines(path):
                self._compress_plain_lines(path)
            self._is_ours, self._before = not existed, self._size_and_time()
            if new_crawl and self._before[0]:
                self._owner.write_text(crawl_key, "utf-8")
                self._held.touch(0o600)
        except OSError as error:
            raise output_error(error.filename or path, error) from None

    async def finish(self, *, has_pages: bool) -> None:
        """The crawl has ended. If its pages gave no item, the old items must not pass for new."""
        if has_pages and self._held.exists():
            async with open_sink(self.path, self._directory, durable=self._durable) as sink:
                await sink.replace_old_output()
        self._is_ours &= not has_pages

    def close(self) -> None:
        if self.path is None or self._descriptor is None:
            self.written = self.path is not None
            return
        try:
            after = self._size_and_time()
            self.written = after != self._before
            if self._held.exists() and not self.written:
                self.remark = f"No page came, so {self.path} is left as it was."
                self.remark += self._save_failures(self.path)
            elif self._is_ours and not after[0]:
                with suppress(OSError):
                    self.path.unlink()
                self.written, self.remark = False, f"There was nothing to write to {self.path}."
            elif not self.written:
                self.remark = f"There was nothing to add to {self.path}."
        finally:
            os.close(self._descriptor)

    def _drop_unless_held_for(self, crawl_key: str) -> None:
        """A crawl that got no page must not make another in the same folder replace its file."""
        with suppress(FileNotFoundError):
            if self._owner.read_text("utf-8") != crawl_key:
                self._held.unlink()

    def _compress_plain_lines(self, path: Path) -> None:
        """The first release wrote plain JSON Lines under a name that ends in `.jsonl.gz`."""
        import gzip

        with closing(LineFile(path, lock_in(self._directory))) as lines:
            lines.open()
        draft = Path(f"{path.resolve()}.part")
        with path.open("rb") as plain, draft.open("wb") as file:
            with gzip.open(file, "wb", 6) as packed:
                shutil.copyfileobj(plain, packed)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, draft)
        assert self._descriptor is not None
        old, self._descriptor = self._descriptor, lock_output(draft, _APPEND)
        draft.replace(path.resolve())
        os.close(old)

    def _size_and_time(self) -> tuple[int, int]:
        assert self._descriptor is not None
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def _save_failures(self, path: Path) -> str:
        if not self._held.stat().st_size:
            return ""
        copy = path.with_name(f"{path.name}.failures")
        try:
            shutil.copyfile(self._held, copy)
        except OSError as error:
            return f" The failure records could not be saved as {copy}: {error.strerror}."
        return f" The failure records are in {copy}."


def lock_output(path: Path, flags: int, *, shown_as: Path | None = None) -> int:
    """Opens it. Raises OutputError if another crawl has done so."""
    descriptor = os.open(path, flags, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise OutputError(
            f"another crawl is writing {shown_as or path}; wait for it to end, or choose another "
            "file"
        ) from None
    except OSError:
        # Some network file systems have no locks.
        pass
    return descriptor


def has_json_lines(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b'{"'


def lock_in(directory: Path) -> Path:
    return directory / "output.lock"
