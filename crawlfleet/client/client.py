"""Submits crawls, asks questions and reads pages, over Kafka alone. Every call blocks."""

import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

from crawlfleet.client.answers import Answers, poll_events, raise_if_refused
from crawlfleet.client.batching import Batcher, checked, crawl_of, is_crawl
from crawlfleet.client.handle import CrawlHandle
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.plugins.registry import validate
from crawlfleet.seeds.entries import Seed
from crawlfleet.streams.feeder import Feeder
from crawlfleet.streams.lag import end_offsets
from crawlfleet.streams.tail import Tail
from crawlfleet.streams.topics import Topics
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record


class Client:
    """A context manager, for one thread. Keywords are settings, and win over the environment.

    Every failure, of the request or of the cluster, is a CrawlfleetError.
    """

    def __init__(self, **settings: Any) -> None:
        if settings.get("plugins"):
            raise UsageError("plugins are loaded once per process: set CRAWLFLEET_PLUGINS instead")
        self._settings = load_settings(**settings)
        self._topics = Topics(self._settings)
        self._stack = ExitStack()
        self._feeder: Feeder | None = None
        self._answers = Answers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feeder = None
        self._stack.close()

    def crawl(
        self,
        urls: str | Iterable[str] = (),
        *,
        appid: str,
        crawlid: str | None = None,
        **fields: Any,
    ) -> CrawlHandle:
        """Submit seeds, with any fields of a crawl request. Returns once Kafka has them all."""
        seeds = [urls] if isinstance(urls, str) else list(urls)
        shared = {"appid": appid, "crawlid": crawlid or uuid.uuid4().hex[:12], **fields}
        validate(shared | {"urls": seeds})
        checked(shared | {"urls": seeds[:1]}, self._settings.kafka_max_record_bytes)
        feeder, topics = self._connected(), self._topics
        starts = {t: end_offsets(self._settings, t) for t in (topics.crawled, topics.outbound)}
        self._answers = Answers()
        batcher = Batcher(shared, feeder.send)
        for line, url in enumerate(seeds):
            batcher.add_seed(Seed(line, url))
        if not seeds:
            batcher.add_request(shared)
        batcher.finish()
        feeder.flush()
        return CrawlHandle(self._settings, self.ask, crawl_of(shared), starts)

    def ask(self, request: Record, timeout: float = 30) -> Record:
        """The reply to an action, stats or domain request, which needs no `uuid`."""
        if is_crawl(request):
            raise InvalidRequest(None, "a crawl has no reply; submit it with `crawl`")
        request = {"uuid": uuid.uuid4().hex} | request
        checked(request, self._settings.kafka_max_record_bytes)
        feeder, deadline = self._connected(), time.monotonic() + timeout
        answers = self._answers = Answers()
        with Tail(self._settings, self._topics.outbound) as tail:
            feeder.send(request)
            feeder.flush()
            while not (reply := next(filter(answers.take, poll_events(tail)), None)):
                if time.monotonic() > deadline:
                    raise answers.overdue(timeout)
        raise_if_refused(reply)
        return reply

    def info(self, appid: str, crawlid: str | None = None, spiderid: str = LINK_SPIDER) -> Record:
        """The state and backlog of a crawl, or of all of an app's."""
        return self.ask({"action": "info", **_ids(spiderid, appid, crawlid)})

    def stop(self, appid: str, crawlid: str, spiderid: str = LINK_SPIDER) -> Record:
        """End a crawl, and drop what it has waiting."""
        return self.ask({"action": "stop", **_ids(spiderid, appid, crawlid)})

    def retry(self, appid: str, crawlid: str, spiderid: str = LINK_SPIDER) -> Record:
        """Fetch a crawl's failures and 5xx pages again, and whatever lies behind them."""
        return self.ask({"action": "retry", **_ids(spiderid, appid, crawlid)})

    def _connected(self) -> Feeder:
        if self._feeder is None:
            feeder = Feeder(self._settings, lambda *stored: self._answers.expect(*stored))
            self._feeder = self._stack.enter_context(feeder)
        return self._feeder


def _ids(spiderid: str, appid: str, crawlid: str | None) -> Record:
    return {"appid": appid, "spiderid": spiderid} | ({"crawlid": crawlid} if crawlid else {})
