"""Minutes of one domain's pacing in milliseconds: the real Lua, in real Redis, on its own clock."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from crawlfleet.frontier import scripts
from crawlfleet.frontier.rules import default_policy, rate_text
from crawlfleet.utils.settings import Settings


@dataclass
class Site:
    windows: tuple[tuple[int, float], ...] = ()
    """Hidden limits, as hits and seconds."""
    phase: float | None = None
    """How far into their period the windows are at the start, if fixed; None if they slide."""
    counts_refused: bool = False
    retry_after: bool | int = False
    """True to tell the real wait, or a number of seconds to ask for always."""
    noise: float = 0
    """The share of requests that is refused at any rate."""
    outage: tuple[float, float] | None = None
    capacity: float | None = None
    """Requests served a second; more queue up."""
    slower_from: float | None = None


@dataclass
class History:
    hits: list[tuple[float, bool]]
    rate: str
    reason: str

    def served(self, start: float, end: float) -> float:
        """Per second."""
        return sum(ok for at, ok in self.hits if start <= at < end) / (end - start)

    def refused(self, start: float, end: float) -> float:
        """As a share."""
        answers = [ok for at, ok in self.hits if start <= at < end]
        return answers.count(False) / len(answers)


async def simulate(redis, site: Site, seconds: float, **settings) -> History:
    settings = Settings(**{"adaptive": True, "rate": "none"} | settings)
    parts = [line.text for line in scripts.joined_lines("include/pace")]
    source = "\n".join([*parts, Path(__file__).with_suffix(".lua").read_text()])
    fields = {
        "policy": default_policy(settings, "link"),
        "seconds": seconds,
        "site": {name: value for name, value in asdict(site).items() if value is not None},
    }
    found = json.loads(await redis.eval(source, 1, "cf/format", json.dumps(fields)))
    hits = [(ms / 1000, served) for ms, served in found["hits"]]
    return History(hits, rate_text(found["windows"]), found["reason"])
