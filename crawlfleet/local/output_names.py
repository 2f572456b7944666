"""What the name that `crawl -o` is given asks for."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from crawlfleet.formats.converters import ENDINGS, require_converter
from crawlfleet.local.output import Output
from crawlfleet.utils.errors import UsageError

# These get JSON Lines as any other name does, which whoever typed them does not expect.
_OTHER_FORMATS = (".gz", ".zst", ".bz2", ".xz", ".zip", ".tsv", ".xlsx", ".md", ".xml", ".html")


class OutputName(NamedTuple):
    """A `path` of None is standard output."""

    path: Path | None = None
    is_folder: bool = False

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Raises UsageError."""
        if text is None or text == "-":
            return cls()
        name = cls(Path(text), text.endswith(os.sep))
        if name._ends_in(".warc"):
            raise UsageError(f"WARC is written compressed; name the file {text}.gz")
        if name._ends_in(".parquet"):
            require_converter(".parquet")
        return name

    @property
    def is_archive(self) -> bool:
        return self._ends_in(".warc.gz", ".wacz")

    @property
    def caution(self) -> str:
        """What to say of a name that promises a format which is not written."""
        if not self._ends_in(*_OTHER_FORMATS) or self._ends_in(".warc.gz", ".jsonl.gz"):
            return ""
        return (
            f"{self.path} will hold plain JSON Lines. Other formats end in .jsonl.gz, .csv, "
            ".parquet, .warc.gz or .wacz, or in / for a folder of Markdown files."
        )

    def output(self, directory: Path, *, durable: bool) -> Output:
        # Each is imported only when it is used.
        if self.path and self.is_folder:
            from crawlfleet.local.folder_output import FolderOutput

            return FolderOutput(self.path, directory, durable=durable)
        if self.path and self._ends_in(*ENDINGS):
            from crawlfleet.local.converted_output import ConvertedOutput

            return ConvertedOutput(self.path, directory, durable=durable)
        return Output(self.path, directory, durable=durable)

    def _ends_in(self, *endings: str) -> bool:
        return bool(self.path and not self.is_folder and self.path.name.lower().endswith(endings))
