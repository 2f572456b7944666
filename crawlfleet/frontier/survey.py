"""A look at the whole frontier whose cost does not grow with it."""

from dataclasses import dataclass
from urllib.parse import unquote

from crawlfleet.frontier import calls
from crawlfleet.frontier.requests import RENDER_QUEUE
from crawlfleet.frontier.rules import rate_text
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio

MOST = 50


@dataclass(frozen=True, slots=True)
class Survey:
    """A summary of the frontier. The counts are exact; each list has at most `MOST` entries."""

    open_runs: int
    queued: int
    runs: list[str]
    """Open ones and those lately opened or closed."""
    spiders: list[str]
    """Those with queues."""
    render_spiders: list[str]
    """Those with queues for a browser."""
    bans: list[str]
    rules: dict[str, str | None]
    """Each domain's rate, if its rule has one."""


async def survey(store: Store) -> Survey:
    parts = await calls.everywhere(calls.read_survey, store, most=MOST)
    changed = {run: float(time) for part in parts for run, time in part["recent"].items()}
    recent = sorted(changed, key=changed.__getitem__, reverse=True)
    active = [entry.rpartition(" ")[2] for part in parts for entry in part["active"]]
    # List a few of the newest runs and then the open ones, so that neither kind hides the other.
    runs = dict.fromkeys([*recent[: MOST // 5], *active, *recent])
    rules = sorted(rule for part in parts for rule in part["rules"].items())
    names = {name for part in parts for name in part["spiders"]}
    render_names = {name for name in names if name.endswith(RENDER_QUEUE)}
    return Survey(
        open_runs=sum(part["open"] for part in parts),
        queued=sum(part["queued"] for part in parts),
        runs=list(runs)[:MOST],
        spiders=_spiders(names),
        render_spiders=_spiders(render_names),
        bans=sorted(parts[0]["bans"]),
        rules={domain: _rate(rule) for domain, rule in rules[:MOST]},
    )


def _spiders(names: set[str]) -> list[str]:
    return sorted({unquote(name.removesuffix(RENDER_QUEUE)) for name in names})[:MOST]


def _rate(rule: str) -> str | None:
    windows = jsonio.decode(rule).get("windows")
    if windows is None:
        return None
    return rate_text(windows)
