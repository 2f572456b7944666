"""What the service needs of a format."""

from typing import Protocol

from crawlfleet.streams.consumer import Incoming


class Writer(Protocol):
    """Calls come one at a time."""

    async def take(self, records: list[Incoming], partitions: frozenset[int] | None) -> None:
        """Accept a batch, which may be empty. `partitions` is that of `Membership`."""

    async def store_next(self, *, ending: bool) -> list[Incoming] | None:
        """Make the next part that is due durable, and return the records to commit for it.

        None when nothing is due; when `ending`, everything is. After an OutputError nothing is
        forgotten, and the call may be repeated.
        """
