"""Which user's spider a crawler process runs, and in what company."""

from dataclasses import asdict, dataclass, field
from typing import Self

from crawlfleet.utils import jsonio


@dataclass(frozen=True, slots=True)
class Launch:
    """What `--spider`, `-s` and the flags of `crawl` say about running a user's spider."""

    spec: str
    scrapy_settings: dict[str, str] = field(default_factory=dict)
    folder: str = ""
    """Under `crawl`, the folder that its workers share. Empty in a cluster."""
    workers: int = 1
    resumable: bool = False
    """`crawl` was given `--state`."""

    @property
    def alone(self) -> bool:
        """Whether every request of the crawl will come back to the process that made it."""
        return bool(self.folder) and self.workers == 1 and not self.resumable

    def encode(self) -> str:
        return jsonio.encode(asdict(self)).decode()

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls(**jsonio.decode(text))
