"""A child process that cannot outlive this one."""

import os
import re
import signal
import subprocess
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

from crawlfleet.utils.errors import CrawlfleetError

# Leads the child's process group and reads a pipe that only this process holds open. The kernel
# closes the pipe however this process ends, and the whole group is then killed.
_WATCHDOG = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
_LOG_TAIL_BYTES = 64 * 1024
_COMPLAINT = re.compile(r"error|exception|fatal|fail|can't|bad ", re.IGNORECASE)


class Process(Protocol):
    """The part of `subprocess.Popen` by which a `Child` controls its running process."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


class Child:
    """A command that can be launched again and again, one process at a time.

    It runs in a process group of its own, so a terminal's Ctrl-C does not reach it. `env` is added
    to this process's environment. Its output is appended to `log`; without one, all of it goes to
    stderr unless `inherit_stdout` is set. A supervisor does not restart it after `fatal_codes`.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path] = (),
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
        inherit_stdout: bool = False,
        fatal_codes: Collection[int] = (),
    ) -> None:
        self.name = name
        self.fatal_codes = fatal_codes
        self._command = command
        self._env = env or {}
        self._log = log
        self._log_start = 0
        self._inherit_stdout = inherit_stdout
        self._process: Process | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        """Of the latest launch."""
        return self._launched().pid

    def launch(self) -> None:
        """Start the process without waiting for it, after ending what is left of the last one."""
        self.finish(0)
        self._spawn(self._command)

    def poll(self) -> int | None:
        """The exit code of the latest launch (minus the signal's number), or None while it runs."""
        return self._launched().poll()

    def run(self) -> None:
        """Launch, and wait for the end. Raises CrawlfleetError unless it succeeds."""
        try:
            self.launch()
            if self._launched().wait():
                raise CrawlfleetError(self.obituary())
        finally:
            self.finish(0)

    def terminate(self) -> None:
        """Ask it to stop, without waiting."""
        if self._process:
            self._process.terminate()

    def finish(self, grace: float) -> None:
        """Wait up to `grace` seconds for it to end, then kill it and whatever it started."""
        try:
            if self._process:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(max(grace, 0))
        finally:
            if self._watchdog:
                # The watchdog is not reaped yet, so its id cannot have passed to another group.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._watchdog.pid, signal.SIGKILL)
                self._watchdog.communicate()
                self._watchdog = None
            if self._process:
                self._process.kill()
                self._process.wait()

    def obituary(self) -> str:
        """How the latest launch ended, and what its log gives as the cause."""
        code = self.poll() or 0
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        if not self._log or code == -signal.SIGKILL:
            return f"{self.name} {ending}"
        return f"{self.name} {ending}: {self._cause(self._log)} (the whole log is {self._log})"

    def _spawn(self, command: Sequence[str | Path], pass_fds: Sequence[int] = ()) -> None:
        try:
            with ExitStack() as files:
                output = 2
                if self._log:
                    log = files.enter_context(self._log.open("ab"))
                    self._log_start, output = log.tell(), log.fileno()
                group = self._start_watchdog()
                self._process = subprocess.Popen(
                    command,
                    env={**os.environ, **self._env},
                    stdin=subprocess.DEVNULL,
                    stdout=None if self._inherit_stdout else output,
                    stderr=output,
                    pass_fds=pass_fds,
                    process_group=group,
                )
        except OSError as error:
            self.finish(0)
            raise CrawlfleetError(f"cannot start {self.name}: {error}") from None

    def _start_watchdog(self) -> int:
        """Returns the process group that is killed when this process ends."""
        self._watchdog = subprocess.Popen(
            _WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        return self._watchdog.pid

    def _launched(self) -> Process:
        if not self._process:
            raise RuntimeError(f"{self.name} has not been launched")
        return self._process

    def _cause(self, log: Path) -> str:
        try:
            with log.open("rb") as file:
                file.seek(max(self._log_start, log.stat().st_size - _LOG_TAIL_BYTES))
                text = file.read().decode(errors="replace")
        except OSError:
            text = ""
        # Indented lines are the frames of a stack trace.
        lines = [line[:500] for line in text.splitlines() if line[:1].strip()]
        complaints = [line for line in lines if _COMPLAINT.search(line)]
        return " | ".join(dict.fromkeys(complaints[:2] + lines[-2:])) or "it printed nothing"
