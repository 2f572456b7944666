"""`feed --wait`: picks out the answers to what was fed from the outbound topic."""

import math
import sys
import time
from collections import Counter

from crawlfleet.cli.feed_records import Crawl, crawl_of, is_crawl
from crawlfleet.streams.tail import Tail
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record, decode, encode

HINT_SECONDS = 5
CRAWL_ENDS = ("finished", "stop", "expired")

Question = tuple[str, str]


class Answers:
    """One is due for each question, and one for each crawl."""

    def __init__(self) -> None:
        self.rejected = False
        self._crawls: set[Crawl] = set()
        self._questions: Counter[Question] = Counter()
        self._records: dict[tuple[object, object], Crawl | Question] = {}

    def expect(self, request: Record, partition: int, offset: int) -> None:
        if is_crawl(request):
            self._crawls.add(crawl_of(request))
            self._records[partition, offset] = crawl_of(request)
        else:
            self._questions[_question_of(request)] += 1
            self._records[partition, offset] = _question_of(request)

    def wait(self, tail: Tail, timeout: float | None) -> None:
        """Print each answer as one line, and return once all have come."""
        started = time.monotonic()
        hinted = False
        while self._crawls or self._questions:
            waited = time.monotonic() - started
            if waited > (math.inf if timeout is None else timeout):
                raise CrawlfleetError(
                    f"the request is on Kafka, but {self._missing()} after {timeout:g} s"
                    f"; {self._causes()}"
                )
            if waited > HINT_SECONDS and not hinted:
                print(f"Still waiting: {self._missing()}; {self._causes()}", file=sys.stderr)
                hinted = True
            for record in tail.poll():
                event = _as_event(record.value)
                if self._take(event):
                    sys.stdout.buffer.write(encode(event) + b"\n")
                    sys.stdout.buffer.flush()
                    _explain_skips(event)

    def _take(self, event: Record) -> bool:
        """Whether the event is one of the answers, which is then no longer due."""
        crawl: Crawl | None = None
        question: Question | None = None
        if event.get("action") == "rejected":
            place = (event.get("partition"), event.get("offset"))
            asked = self._records.get(place) if all(isinstance(n, int) for n in place) else None
            if asked is None:
                return False
            self.rejected = True
            if len(asked) == 3:
                crawl = asked
            else:
                question = asked
        else:
            if event.get("action") in CRAWL_ENDS and crawl_of(event) in self._crawls:
                crawl = crawl_of(event)
            if _question_of(event) in self._questions:
                question = _question_of(event)
        if crawl:
            self._crawls.discard(crawl)
        if question:
            self._questions[question] -= 1
            if self._questions[question] <= 0:
                del self._questions[question]
        return bool(crawl or question)

    def _missing(self) -> str:
        return "there is no reply" if self._questions else "the crawl has not ended"

    def _causes(self) -> str:
        causes = "check that kafka-monitor and redis-monitor run, with the same TOPIC_PREFIX"
        if self._questions:
            return causes
        return (
            "it may be large, paused or slowed by RATE (an info request shows its progress); "
            f"else {causes}, and a crawler for its spiderid"
        )


def _question_of(record: Record) -> Question:
    return str(record.get("appid")), str(record.get("uuid"))


def _as_event(data: bytes) -> Record:
    try:
        event = decode(data)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}


def _explain_skips(event: Record) -> None:
    skipped = event.get("skipped")
    if event.get("action") in CRAWL_ENDS and isinstance(skipped, dict):
        for reason in ("stopped", "expired"):
            if skipped.get(reason):
                print(
                    f"Links were not followed, because the crawlid {event.get('crawlid')!r} was "
                    f"ended earlier ({reason}). Use a new crawlid.",
                    file=sys.stderr,
                )
