"""What the frontier should do, in lists and sets."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import urlsplit

_sequence = count()


@dataclass(eq=False)
class ModelRun:
    crawlid: str
    domain_cap: int
    unfollowed: bool = False
    opened: bool = False
    finished: bool = True
    paused: bool = False
    stopped: bool = False
    seen: set[str] = field(default_factory=set)
    waiting: list["ModelRequest"] = field(default_factory=list)
    in_flight: int = 0
    admitted: Counter = field(default_factory=Counter)
    outcomes: Counter = field(default_factory=Counter)
    skipped: Counter = field(default_factory=Counter)

    def admit(self, urls: list[str], priority: int, *, seeds: bool, depth: int = 0):
        for url in urls:
            if self.finished or (url in self.seen and not seeds):
                continue
            self.seen.add(url)
            request = ModelRequest(self, url, priority, depth)
            if self.stopped or (self.unfollowed and not seeds):
                self.skipped["stopped"] += 1
            elif 0 < self.domain_cap <= self.admitted[request.domain]:
                self.skipped["domain_max_pages"] += 1
            else:
                self.admitted[request.domain] += 1
                self.waiting.append(request)

    def give_back(self, request: "ModelRequest"):
        self.in_flight -= 1
        if self.stopped:
            self.skipped["stopped"] += 1
        else:
            self.waiting.append(request)

    def info(self) -> dict:
        return {
            "state": self._state(),
            "total_pending": len(self.waiting),
            "total_in_flight": self.in_flight,
            "total_domains": len(self.domains()),
            **self.totals(),
        }

    def totals(self) -> dict:
        return {
            "total_crawled": self.outcomes["crawled"],
            "total_failed": self.outcomes["failed"],
            "skipped": dict(self.skipped),
        }

    def domains(self) -> dict[str, tuple[int, int, int]]:
        """Each one's total, and its highest and lowest priority."""
        levels = {}
        for request in self.waiting:
            levels.setdefault(request.domain, []).append(request.priority)
        return {name: (len(found), max(found), min(found)) for name, found in levels.items()}

    def _state(self) -> str:
        if self.stopped:
            return "stopped"
        if self.paused and not (self.opened and self.finished):
            return "paused"
        if not self.opened:
            return "unknown"
        return ("stopped" if self.unfollowed else "finished") if self.finished else "running"


@dataclass(eq=False)
class ModelRequest:
    run: ModelRun
    url: str
    priority: int
    depth: int
    sequence: int = field(default_factory=lambda: next(_sequence))

    @property
    def seed_priority(self) -> int:
        return self.priority + 10 * self.depth

    @property
    def domain(self) -> str:
        return urlsplit(self.url).hostname
