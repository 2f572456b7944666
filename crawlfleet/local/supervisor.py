"""Keeps child processes running, and stops them in order."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from crawlfleet.local.child import Child
from crawlfleet.utils.errors import CrawlfleetError

logger = logging.getLogger(__name__)

_STEADY_SECONDS = 20
_MAX_EARLY_FAILURES = 4
_FIRST_DELAY_SECONDS = 0.2
_MAX_DELAY_SECONDS = 10


class ChildFailed(CrawlfleetError):
    """A child that will not be restarted. `code` is its exit code."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class _Supervised:
    """A child process, with what decides whether and when it is restarted."""

    child: Child
    launched_at: float = field(default_factory=time.monotonic)
    restart_at: float | None = None
    delay: float = _FIRST_DELAY_SECONDS
    early_failures: int = 0
    has_been_steady: bool = False


class Supervisor:
    """Call `start` for each group of children, `check` every so often, and `stop` in a `finally`.

    A child that ends is restarted, after a wait that doubles while it keeps ending early.
    """

    def __init__(self) -> None:
        self._groups: list[list[_Supervised]] = []

    def start(self, *children: Child) -> None:
        """Launch a group of children, without waiting for them to be ready."""
        group: list[_Supervised] = []
        self._groups.append(group)
        for child in children:
            group.append(_Supervised(child))
            child.launch()

    def check(self) -> None:
        """Restart the children that are due, without waiting.

        Raises ChildFailed for one that exits with one of its `fatal_codes`, or that fails again and
        again without ever having run steadily.
        """
        for group in self._groups:
            for supervised in group:
                if supervised.restart_at is None:
                    if (code := supervised.child.poll()) is not None:
                        self._handle_exit(supervised, code)
                elif time.monotonic() >= supervised.restart_at:
                    supervised.child.launch()
                    supervised.launched_at, supervised.restart_at = time.monotonic(), None

    def stop(self, grace: float) -> None:
        """Stop the groups, the last started first, and return when every child is gone.

        A group's children get SIGTERM together, and SIGKILL `grace` seconds later. If the wait is
        interrupted, by a second Ctrl-C for instance, all that are left are killed at once.
        """
        groups, self._groups = self._groups, []
        with ExitStack() as leftovers:
            for group in groups:
                for supervised in group:
                    leftovers.callback(supervised.child.finish, 0)
            for group in reversed(groups):
                deadline = time.monotonic() + grace
                for supervised in group:
                    supervised.child.terminate()
                for supervised in group:
                    supervised.child.finish(deadline - time.monotonic())

    def _handle_exit(self, supervised: _Supervised, code: int) -> None:
        obituary = supervised.child.obituary()
        if code in supervised.child.fatal_codes:
            raise ChildFailed(obituary, code)
        if time.monotonic() - supervised.launched_at >= _STEADY_SECONDS:
            supervised.has_been_steady, supervised.delay = True, _FIRST_DELAY_SECONDS
        # A signal comes from outside or from one bad page: it does not show a broken set-up.
        elif code >= 0 and not supervised.has_been_steady:
            supervised.early_failures += 1
            if supervised.early_failures >= _MAX_EARLY_FAILURES:
                raise ChildFailed(
                    f"{obituary}; it has failed {supervised.early_failures} times in a row at its "
                    "start, so fix the cause that it reports and run this again",
                    code,
                )
        logger.warning("%s; restarting it in %.1f s", obituary, supervised.delay)
        supervised.restart_at = time.monotonic() + supervised.delay
        supervised.delay = min(supervised.delay * 2, _MAX_DELAY_SECONDS)
