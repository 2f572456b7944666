"""What running Redis and running Kafka have in common: a directory, a port and a wait."""

import errno
import fcntl
import os
import shutil
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from crawlfleet.local.child import Child
from crawlfleet.streams.errors import output_error
from crawlfleet.utils.errors import CrawlfleetError

HOST = "127.0.0.1"
_START_SECONDS = 600  # Loading a large data directory takes minutes.
_STOP_SECONDS = 20
_LOCK_SECONDS = 2
# A server takes back the write that failed, so its disk is not left quite full.
_FULL_BYTES = 16 * 2**20


def free_port() -> int:
    """A loopback TCP port that nothing listens on just now."""
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class Server(Child, ABC):
    """A server that keeps its files, `server.log` among them, in a directory of its own.

    It can be started again after `stop`, or after it was killed. As a context manager it is
    started and stopped.
    """

    def __init__(self, name: str, directory: Path, port: int | None) -> None:
        self.directory = directory.absolute()
        self.port = port
        # Redis refuses to start under a locale that is not installed.
        super().__init__(name, log=self.directory / "server.log", env={"LC_COLLATE": "C"})

    def start(self) -> None:
        """Return once the server answers. Raises CrawlfleetError if it cannot be started."""
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        self.finish(0)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            # The server inherits the lock, which therefore lasts exactly as long as it does.
            with (self.directory / "lock").open("a") as lock:
                self._acquire(lock)
                self._check_port()
                self._spawn(self._prepare(), pass_fds=[lock.fileno()])
        except OSError as error:
            raise CrawlfleetError(
                f"cannot keep {self.name}'s files in {self.directory}: {error}; "
                "choose a directory that you can write to"
            ) from None

    def wait_until_ready(self) -> None:
        """The second half of `start`, so that several servers can start side by side."""
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not self._answers():
                if self.poll() is not None:
                    raise CrawlfleetError(self.obituary())
                if time.monotonic() > deadline:
                    raise CrawlfleetError(
                        f"{self.name} did not answer within {_START_SECONDS} s; see {self._log}"
                    )
                time.sleep(0.01)
        except BaseException:
            self.finish(0)
            raise

    def stop(self) -> None:
        """Shut the server down, if it runs, and return when it is gone."""
        self.terminate()
        self.finish(_STOP_SECONDS)

    def obituary(self) -> str:
        # A full disk also keeps the server from logging the cause.
        with suppress(OSError):
            if (self.poll() or 0) > 0 and shutil.disk_usage(self.directory).free < _FULL_BYTES:
                full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return str(output_error(self.directory, full))
        return super().obituary()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @abstractmethod
    def _prepare(self) -> Sequence[str | Path]:
        """Get the program, set up the directory, and return the command."""

    @abstractmethod
    def _answers(self) -> bool:
        """Whether a client would be served now."""

    def _acquire(self, lock: IO[str]) -> None:
        # A server that has just been killed takes a moment to let go.
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise CrawlfleetError(
                        f"{self.directory} is in use by another {self.name}; "
                        "stop the crawlfleet that runs it, or choose another directory"
                    ) from None
                time.sleep(0.05)

    def _check_port(self) -> None:
        if self.port is None:
            return
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
            raise CrawlfleetError(
                f"{self.name} cannot listen on {HOST}:{self.port}: {reason}; "
                "free that port or choose another"
            ) from None
