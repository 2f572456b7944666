"""Turns the arguments of `crawl` into crawl requests."""

import os
from collections.abc import Callable, Iterator

from crawlfleet.client.batching import SEEDS_PER_RECORD, is_crawl
from crawlfleet.frontier.options import LINK_SPIDER, Crawl
from crawlfleet.plugins.registry import parse_json, validate
from crawlfleet.seeds.reader import BadLine, Request, read_seeds
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.urls import parse_seed


class CrawlRequests:
    """Raises UsageError for bad arguments. Flags win over `--request`."""

    def __init__(self, urls: list[str], request: str, flags: Record, spiderid: str) -> None:
        try:
            self.typed = [parse_seed(url) for url in urls]
        except ValueError as error:
            raise UsageError(f"bad URL: {error}") from None
        try:
            fields = parse_json(os.fsencode(request))
            if own := {"url", "urls", "action", "stats", "batch", "start"} & fields.keys():
                raise InvalidRequest(min(own), "is not an option of a crawl; remove it")
            given = {name: value for name, value in flags.items() if value is not None}
            self._shared = {"appid": "crawlfleet", "crawlid": "crawl"} | fields | given
            if self._shared.setdefault("spiderid", spiderid) != spiderid:
                raise InvalidRequest(
                    "spiderid", f"must be {spiderid}, unless --spider names another"
                )
            validate(self._shared | {"url": "http://example.com/"})
        except InvalidRequest as error:
            raise UsageError(f"bad option: {error}") from None
        self.crawl = Crawl(spiderid, self._shared["appid"], self._shared["crawlid"])
        self.bad_lines = 0

    def read(self, file: str | None, tell: Callable[[str], None]) -> Iterator[Record]:
        """Valid requests: first the typed URLs', then the file's, whose bad lines are told."""
        if self.typed:
            yield self._complete({"urls": self.typed}, depth=-1)
        elif not file:
            yield self._complete({"start": True}, depth=-1)
        seeds: list[object] = []
        for entry in read_seeds(file) if file else ():
            problem: object = None
            if isinstance(entry, BadLine):
                problem = entry.reason
            elif isinstance(entry, Request):
                try:
                    yield self._checked(entry.fields)
                except InvalidRequest as error:
                    problem = error
            else:
                seeds.append({"url": entry.url, "ip": entry.ip} if entry.ip else entry.url)
            if problem:
                self.bad_lines += 1
                tell(f"line {entry.line}: {problem}")
            if len(seeds) == SEEDS_PER_RECORD:
                yield self._complete({"urls": seeds}, depth=0)
                seeds = []
        if seeds:
            yield self._complete({"urls": seeds}, depth=0)

    def _checked(self, fields: Record) -> Record:
        if not is_crawl(fields):
            raise InvalidRequest(None, "it is not a crawl request; send it with `crawlfleet feed`")
        request = self._complete(fields, depth=0)
        validate(request)
        return request

    def _complete(self, fields: Record, depth: int) -> Record:
        request = self._shared | fields | self.crawl.ids
        if self.crawl.spiderid != LINK_SPIDER:
            return request
        return {"maxdepth": depth, "same_site": not request.get("allowed_domains")} | request
