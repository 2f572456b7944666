"""Turns the arguments of `crawl` into crawl requests."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from crawlfleet.cli.crawl_flags import AddedOptions
from crawlfleet.client.batching import SEEDS_PER_RECORD, as_entry, has_plain_attrs, is_crawl
from crawlfleet.frontier.options import LINK_SPIDER, Crawl
from crawlfleet.plugins.registry import parse_json, validate
from crawlfleet.seeds.entries import BadLine, Request
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.routes import parse_seed_with_route, without_route
from crawlfleet.web.urls import host_of, parse_seed

DEFAULT_IDS: Record = {"appid": "crawlfleet", "crawlid": "crawl"}


class SpiderKind(NamedTuple):
    """What the requests depend on of the spider that runs the crawl."""

    name: str = LINK_SPIDER
    follows_links: bool = True
    """It is the link spider, or a subclass of it."""
    takes_arguments: bool = False


class CrawlRequests:
    """The requests for typed URLs and for a seed file. Raises UsageError for bad arguments.

    `flags` replace the same fields of `--request`, and `added` comes on top of both.
    """

    def __init__(
        self,
        urls: list[str],
        request: str,
        flags: Record,
        spider: SpiderKind,
        added: AddedOptions,
        *,
        to_markdown_files: bool = False,
    ) -> None:
        spiderid, self.follows_links, self._takes_arguments = spider
        self._added = added
        try:
            self.typed = [parse_seed_with_route(url) for url in urls]
        except ValueError as error:
            raise UsageError(f"bad URL: {error}") from None
        try:
            fields = parse_json(os.fsencode(request))
            if own := {"url", "urls", "action", "stats", "batch", "start"} & fields.keys():
                raise InvalidRequest(min(own), "is not an option of a crawl; remove it")
            given = {name: value for name, value in flags.items() if value is not None}
            self._shared: Record = DEFAULT_IDS | fields | given
            if self._shared.setdefault("spiderid", spiderid) != spiderid:
                raise InvalidRequest(
                    "spiderid", f"must be {spiderid}, unless --spider names another"
                )
            if to_markdown_files:
                self._extract_markdown()
            example = self._shared | {"url": "http://example.com/"}
            self._validate(example)
            self._validate(added.added_to(example))
        except InvalidRequest as error:
            raise UsageError(f"bad option: {error}") from None
        self.crawl = Crawl(spiderid, self._shared["appid"], self._shared["crawlid"])
        self.renders = self._shared.get("render") not in (None, "off")
        if not self.renders:
            self.typed = [without_route(url) for url in self.typed]
        self.bad_lines = 0
        self.keeps_body = self._shared.get("keep_body") is not False
        self.has_options = bool(
            self._shared.keys() - self.crawl.ids.keys() or added.added_to(example) != example
        )
        login = [parse_seed(self._shared["login"]["url"])] if self._shared.get("login") else []
        self.typed_hosts = [host_of(url) for url in (*self.typed, *login)]

    def _extract_markdown(self) -> None:
        """Add what a folder of Markdown files needs to the requests. Raises UsageError."""
        if not self.follows_links or self._shared.get("assets"):
            what = "--assets" if self.follows_links else "a spider's items"
            raise UsageError(f"a folder of Markdown files has no place for {what}; change -o")
        if isinstance(given := self._shared.get("extract") or [], list):
            self._shared["extract"] = given + [
                f for f in ("markdown", "metadata") if f not in given
            ]

    def read(self, file: str | None, tell: Callable[[str], None]) -> Iterator[Record]:
        """Valid requests: first the typed URLs', then the file's, whose bad lines are told."""
        if self.typed:
            yield self._complete({"urls": self.typed}, depth=-1)
        elif not file:
            yield self._complete({"start": True}, depth=-1)
        if not file:
            return
        # The readers of all the formats are slow to import.
        from crawlfleet.seeds.reader import read_seeds

        seeds: list[object] = []
        for entry in read_seeds(file):
            try:
                if isinstance(entry, BadLine):
                    raise InvalidRequest(None, entry.reason)
                if isinstance(entry, Request):
                    yield self._checked(entry.fields)
                    continue
                if not has_plain_attrs(entry):
                    self._checked({"url": entry.url, "attrs": entry.attrs})
            except InvalidRequest as error:
                self.bad_lines += 1
                tell(f"line {entry.line}: {error}")
                continue
            seeds.append(as_entry(entry))
            if len(seeds) == SEEDS_PER_RECORD:
                yield self._complete({"urls": seeds}, depth=0)
                seeds = []
        if seeds:
            yield self._complete({"urls": seeds}, depth=0)

    def _checked(self, fields: Record) -> Record:
        if not is_crawl(fields):
            raise InvalidRequest(None, "it is not a crawl request; send it with `crawlfleet feed`")
        self._validate(self._shared | fields | self.crawl.ids)
        return self._complete(fields, depth=0)

    def _validate(self, request: Record) -> None:
        """A subclass of the link spider may have its options, whatever its name."""
        if self.follows_links and not request.get("start"):
            if self._takes_arguments and isinstance(request.get("spider_args"), dict):
                request = request | {"spider_args": None}
            request = request | {"spiderid": LINK_SPIDER}
        validate(request)

    def _complete(self, fields: Record, depth: int) -> Record:
        request = self._added.added_to(self._shared | fields | self.crawl.ids)
        if not self.follows_links:
            return request
        return {"maxdepth": depth, "same_site": not request.get("allowed_domains")} | request
