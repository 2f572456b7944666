"""One chaos run: a user's requests and a seed's faults, side by side on real processes."""

import contextlib
import io
import json
import random
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition

from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.local.redis_server import RedisServer
from tests.chaos.faults import LEASE_SECONDS, Fault, Saboteur, plan
from tests.chaos.ledger import HostLog, Ledger, breaches
from tests.chaos.outages import Surroundings
from tests.chaos.site import HOSTS, RETRIES, SLOW_HOST, Site, is_check
from tests.support.dns_server import DnsServer
from tests.support.fleet import Fleet
from tests.support.kafka import admin
from tests.support.loop_cluster import IDS
from tests.support.lossy_proxy import LossyProxy
from tests.support.proxy_server import ProxyServer
from tests.support.servers import free_port
from tests.support.web_server import WebServer

# How many hosts have been seeded after each record. The last comes once the crawl has finished.
STAGES = (HOSTS - 7, HOSTS - 4, HOSTS - 1, HOSTS)
STOPPED_SEEDS = 1000
# A run that gets no further page for this long is stuck.
PATIENCE_SECONDS = 90
WINDOW_SECONDS, DOMAIN_CONCURRENCY = 2, 8


class Stuck(Exception):
    pass


def run_seed(seed: int, pages: int, broker: KafkaServer, directory: Path) -> tuple[list[str], str]:
    """The guarantees that were broken, and the run's figures. Logs go to `directory`."""
    # A killed process loses nothing that it has written, so there is no need to wait for the disk.
    options = ["--appendfsync", "no"]
    with (
        RedisServer(directory / "redis", port=free_port(), persist=True, extra=options) as redis,
        LossyProxy(redis.port, seed) as proxy,
        DnsServer() as dns,
        WebServer(port=free_port()) as web,
        ProxyServer(port=free_port()) as web_proxy,
        contextlib.redirect_stdout(io.StringIO()),
        Fleet(
            directory,
            kafka_hosts=broker.hosts,
            topic_prefix=f"chaos-{uuid.uuid4().hex[:8]}",
            kafka_incoming_partitions=1,
            kafka_timeout_seconds=5,
            redis_url=proxy.url,
            dns_servers=dns.address,
            lease_seconds=LEASE_SECONDS,
            concurrency=64,
            domain_concurrency=DOMAIN_CONCURRENCY,
            rate=f"{_hits(pages)}/{WINDOW_SECONDS}",
            retries=RETRIES,
            # Spilling starts at nine tenths of this, and up to 0.74 of the pages would be queued.
            max_queued=int((STOPPED_SEEDS + 0.5 * pages) / 0.9),
        ) as fleet,
    ):
        surroundings = Surroundings(seed, web, dns, web_proxy)
        run = _Run(seed, pages, fleet, web, Saboteur(fleet, redis, broker, proxy, surroundings))
        problems = run.play()
        spilled = _overflowed(fleet)
    with admin(fleet.settings) as kafka:
        kafka.delete_topics(list(fleet.topics.standard))
    ledger = run.ledger()
    problems += breaches(ledger)
    problems += ["no request went through the overflow"] * (not spilled)
    if problems:
        (directory / "ledger.json").write_text(json.dumps(ledger, default=_plain))
    results = ledger.results("main") + ledger.results("stopped")
    figures = {
        "pages": len({page["url"] for page in ledger.pages if page["crawlid"] == "main"}),
        "repeats": len(results) - len({record["result_id"] for record in results}),
        "in flight at a fault": len(set().union(*(fault.in_flight for fault in ledger.faults))),
        "faults": sum(bool(fault.ended) for fault in ledger.faults),
        "lost replies": proxy.lost,
        "gateway errors": sum(request.status == 502 for request in web.log),
        "checks": sum(map(is_check, web.log)),
        "actions": len(ledger.asked),
        "spilled batches": spilled,
    }
    return problems, ", ".join(f"{count} {name}" for name, count in figures.items())


def _hits(pages: int) -> int:
    """A host's limit in each window: low enough to bind, whatever the size of the run."""
    return max(10, pages // 300)


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode()
    return sorted(value) if isinstance(value, set) else vars(value)


def _overflowed(fleet: Fleet) -> int:
    partition = TopicPartition(fleet.topics.overflow, 0)
    with KafkaConsumer(bootstrap_servers=list(fleet.settings.kafka_hosts)) as consumer:
        return consumer.end_offsets([partition])[partition]


class _Run:
    def __init__(
        self, seed: int, pages: int, fleet: Fleet, web: WebServer, saboteur: Saboteur
    ) -> None:
        self._fleet, self._web, self._saboteur = fleet, web, saboteur
        self._random = random.Random(f"requests {seed}")
        self._faults = plan(seed)
        self._site = web.handler = Site(pages, web.port)
        self._stages = [self._site.expected(range(hosts)) for hosts in STAGES]
        self._planned = self._stages[-2].fetches.total()
        self._stopped_seeds = [self._site.url(SLOW_HOST, f"/p/{n}") for n in range(STOPPED_SEEDS)]
        self._rates = defaultdict(lambda: (_hits(pages), WINDOW_SECONDS), {SLOW_HOST: (2, 1)})
        self._asked: list[str] = []
        self._over = threading.Event()

    def play(self) -> list[str]:
        """What went wrong with the processes; the ledger has the rest."""
        problems = []
        with ThreadPoolExecutor(len(self._faults)) as pool:
            inflictions = [pool.submit(self._inflict, fault) for fault in self._faults]
            try:
                self._use()
                for infliction in inflictions:
                    infliction.result()
                self._conclude()
            except Stuck as stuck:
                problems.append(f"stuck while waiting for {stuck}")
            finally:
                self._over.set()
        for process in self._fleet.processes:
            if process.poll() is not None and process.pid not in self._saboteur.ended_on_purpose:
                problems.append(f"a {process.args[-1]} exited with code {process.returncode}")
        noisy = [line for line in self._fleet.logs().splitlines() if " ERROR " in line]
        return problems + noisy + ["a log has a traceback"] * ("Traceback" in self._fleet.logs())

    def ledger(self) -> Ledger:
        fetches = [
            (self._site.url(request.host, request.path), request.headers["user-agent"])
            for request in self._web.log
            if request.path != "/robots.txt" and request.status != 502 and not is_check(request)
        ]
        logs = defaultdict(list)
        for request in self._web.log:
            logs[request.host].append(request)
        limits = [
            HostLog(host, *self._rates[host], DOMAIN_CONCURRENCY, log) for host, log in logs.items()
        ]
        return Ledger(
            *(self._stages, self._stopped_seeds, self._faults, fetches, self._asked),
            *(self._fleet.pages, self._fleet.events, limits),
        )

    def _progress(self) -> float:
        """The share that has been fetched of all but the last seeds' requests."""
        return self._site.fetches / self._planned

    def _inflict(self, fault: Fault) -> None:
        while self._progress() < fault.progress:
            if self._over.wait(0.1):
                return
        if not self._over.wait(fault.delay):
            self._saboteur.inflict(fault)

    def _use(self) -> None:
        """Requests come as a burst of faults begins, so that some are caught half done."""
        rule = {"appid": IDS["appid"], "domain": SLOW_HOST, "rate": "2/1"}
        self._ask("domain-update", "rule", rule)
        self._send(IDS | {"crawlid": "stopped", "urls": self._stopped_seeds})
        self._seed(0)
        bursts = sorted({fault.progress for fault in self._faults})
        steps = [
            (self._random.choice(bursts[:2]), lambda: self._seed(1)),
            (self._random.choice(bursts[2:4]), lambda: self._seed(2)),
            (self._random.choice(bursts), self._pause),
            (self._random.choice(bursts[1:]), lambda: self._act("stop", "stop", "stopped")),
        ]
        for progress, step in sorted(steps, key=lambda step: step[0]):
            self._await(f"{progress:.0%} of the pages", lambda p=progress: self._progress() >= p)
            step()
        self._await_finished(self._stages[-2])

    def _conclude(self) -> None:
        self._seed(len(STAGES) - 1)
        self._await_finished(self._stages[-1])

        def stopped_crawl_is_idle() -> bool:
            return not self._fleet.ask(crawlid="stopped")["total_in_flight"]

        self._await("the stopped crawl's last leases", stopped_crawl_is_idle, asking=False)
        for crawlid in ("main", "stopped"):
            self._act("info", f"last-{crawlid}", crawlid)

        def all_has_arrived() -> bool:
            events = self._fleet.events[:]
            summarised = {e["result_id"] for e in events if e.get("action") == "crawled"}
            delivered = {page["result_id"] for page in self._fleet.pages[:]}
            return {e.get("uuid") for e in events} >= set(self._asked) and delivered >= summarised

        self._await("the answers and pages", all_has_arrived, asking=False)

    def _seed(self, stage: int) -> None:
        hosts = range(STAGES[stage - 1] if stage else 0, STAGES[stage])
        self._send(IDS | {"crawlid": "main", "urls": self._site.seeds(hosts), "maxdepth": -1})

    def _pause(self) -> None:
        self._act("pause", "pause")
        time.sleep(0.5)
        self._act("resume", "resume")

    def _act(self, action: str, name: str, crawlid: str = "main") -> None:
        self._ask(action, name, IDS | {"crawlid": crawlid})

    def _ask(self, action: str, name: str, fields: dict) -> None:
        self._send(fields | {"action": action, "uuid": name})
        self._asked.append(name)

    def _send(self, request: dict) -> None:
        # The test's own producer is not on trial, and a seed that it sent twice would count twice.
        with self._saboteur.turn("kafka"):
            self._fleet.send(request)

    def _await_finished(self, stage) -> None:
        total = stage.counters["total_crawled"]

        def announced() -> bool:
            finishes = self._fleet.of_action("finished", crawlid="main")
            return any(event["total_crawled"] >= total for event in finishes)

        self._await(f"the crawl to finish with {total} pages", announced)

    def _await(self, what: str, condition: Callable[[], bool], *, asking: bool = True) -> None:
        """With `asking`, sends an `info` every half second meanwhile."""
        progress, since, asked_at = -1.0, 0.0, 0.0
        while not condition():
            if progress != (progress := self._progress()):
                since = time.monotonic()
            elif time.monotonic() - since > PATIENCE_SECONDS:
                raise Stuck(what)
            if asking and time.monotonic() - asked_at > 0.5:
                self._act("info", f"info-{len(self._asked)}")
                asked_at = time.monotonic()
            time.sleep(0.1)
