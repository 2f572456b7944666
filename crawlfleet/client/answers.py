"""Picks out the answers to what was sent from the outbound topic."""

import re
from collections import Counter
from collections.abc import Iterator

from crawlfleet.client.batching import CrawlIds, crawl_of, is_crawl
from crawlfleet.plugins.summary import FED_AGAIN
from crawlfleet.streams.tail import Tail
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record, decode

CRAWL_ENDS = ("finished", "stop", "expired")
_END_OF_PAGE = re.compile(rb'"action":"crawled","server_time":\d+}\Z')

Question = tuple[str, str]


class Answers:
    """One is due for each question, and one for each crawl. True while any is."""

    def __init__(self) -> None:
        self.rejected = False
        self._crawls: set[CrawlIds] = set()
        self._questions: Counter[Question] = Counter()
        self._records: dict[tuple[object, object], CrawlIds | Question] = {}

    def __bool__(self) -> bool:
        return bool(self._crawls or self._questions)

    def expect(self, request: Record, partition: int, offset: int) -> None:
        if is_crawl(request):
            self._crawls.add(crawl_of(request))
            self._records[partition, offset] = crawl_of(request)
        else:
            self._questions[_question_of(request)] += 1
            self._records[partition, offset] = _question_of(request)

    def take(self, event: Record) -> bool:
        """Whether the event is one of the answers, which is then no longer due."""
        crawl: CrawlIds | None = None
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

    def overdue(self, seconds: float) -> CrawlfleetError:
        return CrawlfleetError(
            f"the request is on Kafka, but {self.missing()} after {seconds:g} s; {self.causes()}"
        )

    def missing(self) -> str:
        return "there is no reply" if self._questions else "the crawl has not ended"

    def causes(self) -> str:
        causes = "check that kafka-monitor and redis-monitor run, with the same TOPIC_PREFIX"
        if self._questions:
            return causes
        return (
            "it may be large, paused or slowed by RATE (`crawlfleet status` says which); "
            f"else {causes}, and a crawler for its spiderid"
        )


def _question_of(record: Record) -> Question:
    return str(record.get("appid")), str(record.get("uuid"))


def poll_events(tail: Tail) -> Iterator[Record]:
    """The next replies and events. Pages, which are most of the topic, are not even decoded."""
    for record in tail.poll():
        if not is_page(record.value):
            yield as_record(record.value)


def is_page(event: bytes) -> bool:
    return bool(_END_OF_PAGE.search(event[-64:]))


def as_record(data: bytes) -> Record:
    """Empty for whatever else someone has put on the topic."""
    try:
        value = decode(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def fed_again_warning(event: Record) -> str | None:
    """What a `finished` event says of seeds that its crawl had before it last finished."""
    warnings = event.get("warnings") if event.get("action") == "finished" else None
    for warning in warnings if isinstance(warnings, list) else ():
        if isinstance(warning, dict) and warning.get("kind") == FED_AGAIN:
            return f"The crawlid {event.get('crawlid')!r} was used before: {warning.get('message')}"
    return None


def raise_if_refused(reply: Record) -> None:
    if isinstance(error := reply.get("error"), dict) and error.keys() >= {"field", "message"}:
        raise CrawlfleetError(f"the cluster refused the request: {error['message']}")
