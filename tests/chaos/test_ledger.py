"""The chaos run's judge passes a sound ledger, and notices each kind of breach."""

from collections import Counter

import pytest

from tests.chaos.faults import Fault
from tests.chaos.ledger import HostLog, Ledger, breaches
from tests.chaos.site import Expected
from tests.support.web_server import Request


def page(url, crawlid="main", title="1"):
    return {"url": url, "crawlid": crawlid, "result_id": url, "status_code": 200, "title": title}


def hits(*times):
    return [Request(time, "GET", "/", {}, b"", done=time + 0.5) for time in times]


def fault(target, agent=None, action="kill"):
    return Fault(action, target, 0, 0, 0, 0, agent=agent, in_flight=Counter("a"))


@pytest.fixture
def ledger():
    stages = [Expected(dict.fromkeys(urls, 200)) for urls in ("a", "ab")]
    stages[-1].fetches.update("ab")
    idle = {"total_pending": 0, "total_in_flight": 0, "total_spilled": 0, "skipped": {}}
    events = [
        page("a") | {"action": "crawled"},
        {"action": "finished", "crawlid": "main", **stages[0].counters},
        page("b") | {"action": "crawled"},
        {"action": "finished", "crawlid": "main", **stages[1].counters},
        {"uuid": "last-main", "state": "finished", **idle, **stages[1].counters},
        {"uuid": "stop", "total_purged": 1},
        {"uuid": "last-stopped", "state": "stopped", "total_crawled": 1, **idle},
    ]
    fetches = [(url, "crawler-0") for url in "abx"]
    pages = [page("a"), page("b"), page("x", "stopped")]
    return Ledger(stages, ["x", "y"], [], fetches, ["stop"], pages, events)


@pytest.mark.parametrize(
    ("spoil", "breach"),
    [
        (lambda ledger: ledger.pages.pop(0), "gave nothing"),
        (lambda ledger: ledger.limits.append(HostLog("a", 1, 2, 8, hits(0, 1))), "2 hits"),
        (lambda ledger: ledger.limits.append(HostLog("a", 9, 2, 1, hits(0, 0.1))), "at once"),
        (lambda ledger: ledger.pages.append(page("a") | {"result_id": "z"}), "several result ids"),
        (lambda ledger: ledger.fetches.append(("a", "crawler-1")), "in flight at 0 faults"),
        (lambda ledger: ledger.pages.append(page("a")), "delivered 2 times"),
        (lambda ledger: ledger.asked.append("lost"), "no answer"),
        (lambda ledger: ledger.events.insert(0, ledger.events.pop(1)), "finished came before"),
        (lambda ledger: ledger.events.pop(3), "no finished event"),
        (lambda ledger: ledger.events[3].update(total_crawled=3), "match no set of seeds"),
        (lambda ledger: ledger.events[4].update(total_crawled=1), "info says"),
        (lambda ledger: ledger.events[5].update(total_purged=2), "2 purged"),
    ],
)
def test_a_breach_is_noticed(ledger, spoil, breach):
    assert not breaches(ledger)
    spoil(ledger)
    assert breach in "\n".join(breaches(ledger))


@pytest.mark.parametrize(
    ("faults", "title", "excused"),
    [
        ([fault("crawler", "crawler-0")], "2", True),
        ([fault("crawler", "crawler-7")], "2", False),
        ([fault("crawler", "crawler-0")], "1", False),
        ([fault("crawler", "crawler-0", "freeze")], "1", True),
        ([fault("kafka")], "1", True),
    ],
)
def test_only_the_right_fault_excuses_a_repeat(ledger, faults, title, excused):
    ledger.faults = faults
    ledger.fetches.append(("a", "crawler-1"))
    ledger.pages.append(page("a", title=title))
    assert (not breaches(ledger)) == excused
