"""What names a crawl, and the options that a seed passes to the links found from it."""

from dataclasses import dataclass, fields
from typing import Any, Self
from urllib.parse import quote

from crawlfleet.utils.jsonio import Record

LINK_SPIDER = "link"


def escape(name: str) -> str:
    """Ids are text of any characters; in a key they have no separator of ours."""
    return quote(name, safe="")


@dataclass(frozen=True, slots=True)
class Crawl:
    spiderid: str
    appid: str
    crawlid: str

    @property
    def key(self) -> str:
        return "/".join(map(escape, (self.spiderid, self.appid, self.crawlid)))

    @property
    def ids(self) -> Record:
        return {"appid": self.appid, "crawlid": self.crawlid, "spiderid": self.spiderid}


@dataclass(frozen=True, slots=True)
class Options:
    """Stored once per run, by content. docs/requests.md says what each field means."""

    maxdepth: int = 0
    allowed_domains: list[str] | None = None
    same_site: bool = False
    allow_regex: list[str] | None = None
    deny_regex: list[str] | None = None
    deny_extensions: list[str] | None = None
    domain_max_pages: int = 0
    useragent: str | None = None
    cookie: str | None = None
    attrs: dict[str, Any] | None = None
    method: str = "GET"
    body: str | None = None
    headers: dict[str, str | list[str]] | None = None
    obey_robots: bool = True
    verify_tls: bool = True
    trap_defence: bool = True
    sitemaps: bool = False
    order: str = "breadth"
    incremental: bool = False
    recrawl: dict[str, float] | None = None

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Other fields are ignored, and null means the default."""
        given = {f.name: record.get(f.name) for f in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def to_record(self) -> Record:
        """Only what differs from the defaults."""
        return {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if getattr(self, f.name) != f.default
        }
