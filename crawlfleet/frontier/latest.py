"""The cluster's latest pages and failures, and its pace, kept in a fixed amount of space."""

from collections import defaultdict, deque
from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.urls import without_login

KEPT = 20
KEPT_SECONDS = 86400
STEP_SECONDS = 5
STEPS = 60
TEXT_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Result:
    """A page or a failure, in short."""

    time: float
    appid: str
    crawlid: str
    url: str
    outcome: str
    """The HTTP status, or the kind of failure."""
    text: str
    """The page's title, or the cause of the failure."""


@dataclass(frozen=True, slots=True)
class Latest:
    """What the dashboard shows of recent work."""

    pages: list[Result]
    failures: list[Result]
    pace: list[float]
    """Pages per second in each of the last whole steps, oldest first."""


class RecentResults:
    """Collects what one crawler has delivered since it last told Redis."""

    def __init__(self) -> None:
        self._latest: defaultdict[str, deque[list[str]]] = defaultdict(lambda: deque(maxlen=KEPT))
        self._pages = 0

    def add_page(self, record: Record) -> None:
        self._pages += 1
        self._add("pages", record, str(record["status_code"]), record.get("title") or "")

    def add_failure(self, record: Record) -> None:
        self._add("failures", record, record["error"]["kind"], record["error"]["message"])

    async def send(self, store: Store, node_id: str, serial: int) -> None:
        if not self._latest:
            return
        latest = {
            name: [jsonio.encode(entry).decode() for entry in entries]
            for name, entries in self._latest.items()
        }
        pages, self._pages = self._pages, 0
        self._latest.clear()
        await calls.note_results(
            store,
            0,
            id=node_id,
            serial=serial,
            pages=pages,
            step_ms=STEP_SECONDS * 1000,
            steps=STEPS,
            latest=latest,
            keep=KEPT,
            keep_ms=KEPT_SECONDS * 1000,
        )

    def _add(self, name: str, record: Record, outcome: str, text: str) -> None:
        fields = (record["appid"], record["crawlid"], without_login(record["url"]), outcome, text)
        self._latest[name].append([field[:TEXT_LENGTH] for field in fields])


async def read_latest(store: Store) -> Latest:
    reply = await calls.read_results(store, 0)
    current = reply["now"] // (STEP_SECONDS * 1000)
    counts = [int(reply["pace"].get(str(step), 0)) for step in range(current - STEPS, current)]
    return Latest(
        [_as_result(entry) for entry in reply["pages"]],
        [_as_result(entry) for entry in reply["failures"]],
        [count / STEP_SECONDS for count in counts],
    )


def _as_result(entry: str) -> Result:
    time, _, fields = entry.partition(" ")
    return Result(int(time) / 1000, *jsonio.decode(fields))
