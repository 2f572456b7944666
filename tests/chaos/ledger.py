"""What happened in a chaos run, seen from outside, and whether it keeps the guarantees.

A request is in flight at a fault if Redis holds a lease on it when the fault begins or ends, as
faults.py reads them. Each such fault excuses one further fetch; a crawler's fault does so only if
that crawler fetched the URL. Two records of one fetch need a fault of Kafka, or a freeze of that
crawler, which then sends again what timed out. Faults of the monitors, and replies lost with their
connection, excuse nothing. A server that stops excuses a further fetch of what it was just serving,
and no further record. Each outage may give a broken page its retries back.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.chaos.faults import Fault
from tests.chaos.outages import TARGETS
from tests.chaos.site import RETRIES, Expected
from tests.support.access_log import busiest, most_at_once
from tests.support.web_server import Request

# The sites share a process with the saboteur, which can hold their log back this long.
LOG_DELAY_SECONDS = 0.25


@dataclass
class HostLog:
    """Every request that one host saw, of any kind, and the limits that they must keep."""

    host: str
    hits: int
    seconds: float
    concurrency: int
    log: list[Request]


@dataclass
class Ledger:
    stages: list[Expected]
    """What the crawl `main` comes to after each record of seeds."""
    stopped_seeds: list[str]
    """All the requests of the crawl `stopped`."""
    faults: list[Fault]
    fetches: list[tuple[str, str]]
    """The site's log: URL and user agent."""
    asked: list[str]
    pages: list[dict]
    events: list[dict]
    """The outbound topic in order, which has a summary of each page."""
    limits: list[HostLog] = field(default_factory=list)

    def results(self, crawlid: str) -> list[dict]:
        failures = [event for event in self.events if event.get("action") == "failed"]
        return [record for record in self.pages + failures if record["crawlid"] == crawlid]

    def reply(self, uuid: str) -> dict:
        return next((event for event in self.events if event.get("uuid") == uuid), {})

    def excuses(self, url: str, agents: list[str]) -> list[Fault]:
        faults = [fault for fault in self.faults if fault.agent in (None, *agents)]
        return [fault for fault in faults for _ in range(fault.in_flight[url])]


def breaches(ledger: Ledger) -> list[str]:
    checks = (_results, _repeats, _answers, _finishes, _counters, _stopped_crawl, _limits)
    return [breach for check in checks for breach in check(ledger)]


def _results(ledger: Ledger) -> Iterator[str]:
    """No page is missing, none is invented, and each has one outcome and one id of its own."""
    expected = ledger.stages[-1].results
    outcomes, ids, urls = defaultdict(set), defaultdict(set), defaultdict(set)
    for record in ledger.results("main"):
        outcomes[record["url"]].add(record.get("status_code") or record["error"]["kind"])
    for record in ledger.results("main") + ledger.results("stopped"):
        ids[record["url"]].add(record["result_id"])
        urls[record["result_id"]].add(record["url"])
    for url in expected.keys() | outcomes.keys():
        if outcomes[url] != {expected.get(url)}:
            yield f"{url} should give {expected.get(url)}, and gave {outcomes[url] or 'nothing'}"
    yield from (f"{url} has several result ids" for url in ids if len(ids[url]) > 1)
    yield from (f"{shared} share a result id" for shared in urls.values() if len(shared) > 1)


def _repeats(ledger: Ledger) -> Iterator[str]:
    planned = ledger.stages[-1].fetches + Counter(ledger.stopped_seeds)
    agents, records = defaultdict(list), defaultdict(list)
    for url, agent in ledger.fetches:
        agents[url].append(agent)
    for record in ledger.results("main") + ledger.results("stopped"):
        records[record["url"]].append(record.get("title"))
    for url in agents.keys() | records.keys():
        # What robots.txt forbids is never fetched, so no crawler is known to have had it.
        excuses = ledger.excuses(url, agents[url] or [fault.agent for fault in ledger.faults])
        further = len(excuses) + sum(url in fault.cut_off for fault in ledger.faults)
        if "/broken/" in url:
            further += RETRIES * sum(fault.target in TARGETS for fault in ledger.faults)
        if len(agents[url]) > planned[url] + (further if planned[url] else 0):
            yield f"{url} was fetched by {agents[url]}, in flight at {len(excuses)} faults"
        titles = records[url]
        # A failure has no title to tell its fetch by.
        allowed = 1 + len(excuses) if None in titles else min(len(set(titles)), 1 + len(excuses))
        resent = any(f.target == "kafka" or (f.agent and f.action == "freeze") for f in excuses)
        if len(titles) > allowed and not resent:
            yield f"{url} was delivered {len(titles)} times, with no fault that delayed its ack"


def _answers(ledger: Ledger) -> Iterator[str]:
    for uuid in ledger.asked:
        if not (reply := ledger.reply(uuid)) or "error" in reply:
            yield f"the action {uuid} got {reply or 'no answer'}"


def _finishes(ledger: Ledger) -> Iterator[str]:
    """Each `finished` counts exactly the seeds up to some record, and follows all their results."""
    arrived, reached = set(), set()
    for event in (event for event in ledger.events if event.get("crawlid") == "main"):
        if event.get("action") in ("crawled", "failed"):
            arrived.add(event["url"])
        elif event.get("action") == "finished":
            stages = [i for i, s in enumerate(ledger.stages) if s.counters.items() <= event.items()]
            reached.update(stages)
            if not stages:
                yield f"finished has counters that match no set of seeds: {event}"
            elif late := ledger.stages[stages[0]].results.keys() - arrived:
                yield f"finished came before {len(late)} results, such as {min(late)}"
        elif event.get("total_crawled", 0) + event.get("total_failed", 0) > len(arrived):
            yield f"{event['uuid']} counts more than the {len(arrived)} results before it"
    # The last seeds are fed only once the crawl has finished.
    for stage in {len(ledger.stages) - 2, len(ledger.stages) - 1} - reached:
        yield f"no finished event for the seeds up to record {stage}"


def _counters(ledger: Ledger) -> Iterator[str]:
    idle = {"state": "finished", "total_pending": 0, "total_in_flight": 0, "total_spilled": 0}
    wanted, info = ledger.stages[-1].counters | idle, ledger.reply("last-main")
    if (found := {name: info.get(name) for name in wanted}) != wanted:
        yield f"info says {found}, and the ledger {wanted}"


def _stopped_crawl(ledger: Ledger) -> Iterator[str]:
    """Every seed is counted once. Only one whose lease was lost after the stop is a skip."""
    info, purged = ledger.reply("last-stopped"), ledger.reply("stop").get("total_purged")
    if info.get("state") != "stopped" or info["total_in_flight"] or not purged:
        yield f"the stopped crawl purged {purged} and is left as {info}"
        return
    crawled, skipped = info["total_crawled"], sum(info["skipped"].values())
    if crawled + skipped + purged != len(ledger.stopped_seeds):
        yield f"the stopped crawl has {crawled} crawled, {skipped} skipped and {purged} purged"
    delivered = {record["url"] for record in ledger.results("stopped")}
    struck = {url for url in delivered if any(url in fault.in_flight for fault in ledger.faults)}
    if not len(delivered - struck) <= crawled <= len(delivered):
        yield f"the stopped crawl counts {crawled} pages, and delivered {len(delivered)}"
    if any(e.get("action") == "finished" and e["crawlid"] == "stopped" for e in ledger.events):
        yield "the stopped crawl was announced as finished"


def _limits(ledger: Ledger) -> Iterator[str]:
    for host in ledger.limits:
        if (hits := busiest(host.log, host.seconds - LOG_DELAY_SECONDS)) > host.hits:
            yield f"{host.host} got {hits} hits in {host.seconds} s, and allows {host.hits}"
        answered = [request for request in host.log if request.done]
        if (at_once := most_at_once(answered)) > host.concurrency:
            yield f"{host.host} had {at_once} requests at once, and allows {host.concurrency}"
