"""Finds crawls that have room in Redis, but whose requests wait behind others in the overflow."""

import random
import time

from crawlfleet.frontier import calls
from crawlfleet.frontier.runs import read_totals
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent

# Each look is at a sample of the runs, and holds for this long.
LOOK_SECONDS = 0.25
SAMPLE = 8
# How long a run that cannot use its room is left out. Two such would pass the overflow round
# between them at full speed.
BLOCKED_SECONDS = 60


class StarvedRuns:
    """A run is starved if it has spilled requests, and in Redis under half of what it may have."""

    def __init__(self, store: Store, max_queued: int) -> None:
        self._store = store
        # lua/include/room.lua keeps a hundredth of a partition's room for it.
        self._few = max(1, max_queued // len(store.partitions) // 200)
        self._blocked_until: Recent[str, float] = Recent(1000)
        self._starved: set[str] = set()
        self._next_look = 0.0

    def note_offer(self, run: str, *, blocked: bool) -> None:
        """`blocked` says that it got no room, and not just for the number of its requests."""
        self._blocked_until.put(run, time.monotonic() + BLOCKED_SECONDS if blocked else 0)
        self._starved.discard(run)

    async def any_but(self, run: str) -> bool:
        if (now := time.monotonic()) >= self._next_look:
            parts = await calls.everywhere(calls.read_spilling, self._store, most=SAMPLE)
            others = [
                other
                for part in parts
                for other in part["runs"]
                if other != run and (self._blocked_until.get(other) or 0) < now
            ]
            self._starved = {
                other
                for other in random.sample(others, min(SAMPLE, len(others)))
                if (await read_totals(self._store, other)).pending < self._few
            }
            self._next_look = time.monotonic() + LOOK_SECONDS
        return bool(self._starved - {run})
