"""The faults of a chaos run: a seeded plan, and its infliction on real processes."""

import itertools
import os
import random
import re
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import redis

from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.streams.topics import list_topics
from tests.chaos import outages
from tests.support.fleet import Fleet
from tests.support.lossy_proxy import LossyProxy
from tests.support.processes import wait_for

LEASE_SECONDS = 4
CRAWLERS = 2
BURSTS = 6
# Every run has each of these once: the action, its target, and the range of its seconds.
# The longer freezes outlast a lease, a Kafka session, a monitor's claim or a client's time-out.
FAULTS = [
    *[("kill", "crawler", 0, 1)] * 3,
    ("terminate", "crawler", 0, 1),
    ("freeze", "crawler", 5, 8),
    ("freeze", "crawler", 1, 6),
    ("kill", "kafka-monitor", 0, 1),
    ("freeze", "kafka-monitor", 5, 9),
    ("kill", "redis-monitor", 0, 2),
    ("freeze", "redis-monitor", 6, 13),
    ("kill", "redis", 0, 2),
    ("freeze", "redis", 1, 6.5),
    ("kill", "kafka", 0, 0.5),
    ("freeze", "kafka", 1, 6.5),
    *[("cut", "replies", 1, 3)] * 3,
    ("mute", "replies", 0.1, 0.3),
    *outages.OUTAGES,
]


@dataclass
class Fault:
    action: str
    target: str
    seconds: float
    progress: float
    """The share of the pages at which its burst begins."""
    delay: float
    """Seconds into that burst."""
    crawler: int
    began: float = 0
    ended: float = 0
    agent: str | None = None
    """The user agent of the crawler that it struck."""
    in_flight: Counter[str] = field(default_factory=Counter)
    """The leases on each URL while it lasted, if it is a fault that may repeat any.

    Several redirects can lead to one URL at the same time.
    """
    cut_off: set[str] = field(default_factory=set)
    """The URLs whose replies a server that stopped may not have delivered."""


def plan(seed: int) -> list[Fault]:
    """Bursts of overlapping faults, spread over the crawl."""
    rng = random.Random(seed)
    starts = [(burst + rng.random()) / BURSTS * 0.97 for burst in range(BURSTS)]
    return [
        Fault(
            action,
            target,
            rng.uniform(least, most),
            progress=starts[i % BURSTS],
            delay=rng.uniform(0, 1.5) if i >= BURSTS else 0,
            crawler=rng.randrange(CRAWLERS),
        )
        for i, (action, target, least, most) in enumerate(rng.sample(FAULTS, len(FAULTS)))
    ]


class Saboteur:
    """Starts the services, and replaces those that it ends. Call `inflict` from any thread."""

    def __init__(
        self,
        fleet: Fleet,
        redis_server: RedisServer,
        broker: KafkaServer,
        proxy: LossyProxy,
        surroundings: outages.Surroundings,
    ) -> None:
        self._surroundings = surroundings
        self.ended_on_purpose: set[int] = set()
        self._fleet = fleet
        self._proxy = proxy
        self._servers = {"redis": redis_server, "kafka": broker}
        self._redis = redis.Redis.from_url(redis_server.url, socket_timeout=30)
        self._turns: dict[tuple[str, int], threading.Lock] = {}
        self._starting = threading.Lock()
        self._numbers = itertools.count()
        self._agents: dict[int, str] = {}
        self._crawlers = [self._start("crawler", n) for n in range(CRAWLERS)]
        self._monitors = {role: [self._start(role)] for role in ("kafka-monitor", "redis-monitor")}

    def turn(self, target: str, number: int = 0) -> threading.Lock:
        """Whoever holds it is alone with that victim."""
        return self._turns.setdefault((target, number), threading.Lock())

    def inflict(self, fault: Fault) -> None:
        """Returns once it is over."""
        with self.turn(fault.target, fault.crawler if fault.target == "crawler" else 0):
            fault.began = time.time()
            if fault.target == "replies":
                self._lose_replies(fault)
            elif fault.target in outages.TARGETS:
                fault.cut_off = self._surroundings.inflict(
                    fault.action, fault.target, fault.seconds
                )
            elif fault.target == "crawler":
                self._strike_crawler(fault)
            elif fault.target in self._servers:
                self._strike_server(fault)
            else:
                self._strike_monitors(fault)
            fault.ended = time.time()

    def _lose_replies(self, fault: Fault) -> None:
        if fault.action == "cut":
            self._proxy.cut = 0.1
            time.sleep(fault.seconds)
            self._proxy.cut = 0
        else:
            self._proxy.mute = True
            time.sleep(fault.seconds)
            self._proxy.mute = False
            self._note_leases(fault)

    def _strike_crawler(self, fault: Fault) -> None:
        process = self._crawlers[fault.crawler]
        fault.agent = self._agents[process.pid]
        # A crawler that has yet to lease is no test.
        time.sleep(max(0, process.started + 2 - time.time()))
        if fault.action == "freeze":
            process.send_signal(signal.SIGSTOP)
            self._note_leases(fault)
            time.sleep(fault.seconds)
            self._note_leases(fault)
            process.send_signal(signal.SIGCONT)
            return
        self.ended_on_purpose.add(process.pid)
        process.send_signal(signal.SIGKILL if fault.action == "kill" else signal.SIGTERM)
        self._note_leases(fault)
        while process.poll() is None:
            time.sleep(0.1)
            self._note_leases(fault)
        time.sleep(fault.seconds)
        self._crawlers[fault.crawler] = self._start("crawler", fault.crawler)

    def _strike_monitors(self, fault: Fault) -> None:
        """A frozen monitor gets a stand-in, and wakes to find that its work has been done."""
        struck = self._monitors[fault.target]
        if fault.action == "freeze":
            for process in struck:
                process.send_signal(signal.SIGSTOP)
            self._monitors[fault.target] = [*struck, self._start(fault.target)]
            time.sleep(fault.seconds)
            for process in struck:
                process.send_signal(signal.SIGCONT)
        else:
            for process in struck:
                self.ended_on_purpose.add(process.pid)
                process.kill()
            time.sleep(fault.seconds)
            self._monitors[fault.target] = [self._start(fault.target)]

    def _strike_server(self, fault: Fault) -> None:
        server = self._servers[fault.target]
        os.kill(server.pid, signal.SIGKILL if fault.action == "kill" else signal.SIGSTOP)
        if fault.target == "kafka":
            self._note_leases(fault)
        time.sleep(fault.seconds)
        if fault.action == "kill":
            server.start()
            if fault.target == "kafka":
                wait_for(self._kafka_answers, 120)
            self._note_leases(fault)
        elif fault.target == "kafka":
            self._note_leases(fault)
            os.kill(server.pid, signal.SIGCONT)
        else:
            os.kill(server.pid, signal.SIGCONT)
            self._note_leases(fault)

    def _kafka_answers(self) -> bool:
        try:
            return bool(list_topics(self._fleet.settings))
        except KafkaUnavailable:
            return False

    def _note_leases(self, fault: Fault) -> None:
        """Waits for Redis if it is away: no lease begins or ends meanwhile."""

        def read() -> list[list[bytes]] | None:
            try:
                return [self._redis.hvals("cf/leases")]
            except (redis.ConnectionError, redis.TimeoutError):
                return None

        [leases] = wait_for(read, 120)
        members = (re.search(rb" (http://\S+?/\w+/\d+)", lease) for lease in leases)
        fault.in_flight |= Counter(member[1].decode() for member in members if member)

    def _start(self, service: str, crawler: int = 0):
        with self._starting:
            agent = f"{service}-{next(self._numbers)}"
            proxies = self._surroundings.proxies_of(crawler)
            [process] = self._fleet.start(service, user_agent=agent, proxies=proxies)
            process.started, self._agents[process.pid] = time.time(), agent
            return process
