"""Follows one crawl on the crawled and outbound topics, to its last page."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import cast

from crawlfleet.client.answers import (
    CRAWL_ENDS,
    as_record,
    fed_again_warning,
    is_page,
    raise_if_refused,
)
from crawlfleet.client.batching import CrawlIds, crawl_of
from crawlfleet.client.page import Page
from crawlfleet.streams.lag import end_offsets
from crawlfleet.streams.tail import Tail
from crawlfleet.streams.topics import Topics
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.settings import Settings

logger = logging.getLogger(__name__)

# A crash repeats only what was in flight, so a repeat is seldom far behind its first copy.
REMEMBERED_PAGES = 100_000


class CrawlHandle:
    """A crawl that `Client.crawl` has submitted."""

    def __init__(
        self,
        settings: Settings,
        ask: Callable[[Record], Record],
        crawl: CrawlIds,
        starts: dict[str, dict[int, int]],
    ) -> None:
        self.spiderid, self.appid, self.crawlid = crawl
        self._settings = settings
        self._topics = Topics(settings)
        self._ask = ask
        self._starts = starts

    def info(self) -> Record:
        """Its state, counts and backlog."""
        return self._act("info")

    def stop(self) -> Record:
        """End it, and drop what it has waiting. `pages` still gives those being fetched."""
        return self._act("stop")

    def retry(self) -> Record:
        """Fetch its failures and 5xx pages again. The next call of `pages` starts from here."""
        starts = {topic: end_offsets(self._settings, topic) for topic in self._starts}
        reply = self._act("retry")
        self._starts = starts
        return reply

    def pages(
        self, *, timeout: float | None = None, on_failure: Callable[[Record], object] | None = None
    ) -> Iterator[Page]:
        """Every page since the crawl was submitted or last retried, each once, until it has ended.

        `on_failure` gets each failure record. Raises after `timeout` seconds with nothing new.
        """
        settings, topics = self._settings, self._topics
        patience = math.inf if timeout is None else timeout
        deadline = time.monotonic() + patience
        seen: Recent[object, bool] = Recent(REMEMBERED_PAGES)
        with (
            Tail(settings, topics.crawled, start=self._starts[topics.crawled]) as pages,
            Tail(settings, topics.outbound, start=self._starts[topics.outbound]) as events,
        ):
            for record in self._results(pages, events):
                if record and not seen.get(record["result_id"]):
                    seen.put(record["result_id"], True)
                    if record.get("action") != "failed":
                        yield cast(Page, record)
                    elif on_failure:
                        on_failure(record)
                    deadline = time.monotonic() + patience
                elif time.monotonic() > deadline:
                    raise CrawlfleetError(
                        f"the crawl {self.crawlid!r} has not ended, and gave nothing for "
                        f"{patience:g} s; `crawlfleet status` says what holds it back"
                    )

    def _act(self, action: str) -> Record:
        ids = {"appid": self.appid, "crawlid": self.crawlid, "spiderid": self.spiderid}
        return self._ask({"action": action, **ids})

    def _results(self, pages: Tail, events: Tail) -> Iterator[Record | None]:
        """The crawl's pages and failures, with a None after each look at the topics."""
        settings, name = self._settings, encode(self.crawlid)
        read = {topic: dict(start) for topic, start in self._starts.items()}
        ends: dict[str, dict[int, int]] | None = None
        may_have_ended = False
        while ends is None or any(read[t].get(p, 0) < n for t in ends for p, n in ends[t].items()):
            for raw in [*pages.poll(), *events.poll()]:
                read[raw.topic][raw.partition] = raw.offset + 1
                is_copy = raw.topic == self._topics.outbound and is_page(raw.value)
                record = as_record(raw.value) if not is_copy and name in raw.value else {}
                if crawl_of(record) != (self.spiderid, self.appid, self.crawlid):
                    continue
                if record.get("action") in (None, "failed") and "result_id" in record:
                    yield record
                elif record.get("action") == "rejected" and "uuid" not in record:
                    raise_if_refused(record)
                elif warning := fed_again_warning(record):
                    logger.warning("%s", warning)
                may_have_ended |= record.get("action") in CRAWL_ENDS
            if may_have_ended and ends is None:
                # The event may be about earlier seeds, and a stop leaves fetches under way.
                info = self.info()
                may_have_ended = info["state"] not in ("running", "paused")
                if may_have_ended and not info["total_in_flight"]:
                    ends = {topic: end_offsets(settings, topic) for topic in read}
            yield None
