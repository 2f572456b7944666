"""A child process that starts as a copy of this one, and so need not import everything again."""

import gc
import logging
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import psutil

from crawlfleet.local.child import Child
from crawlfleet.utils.errors import CrawlfleetError

_POLL_SECONDS = 0.005


def can_fork() -> bool:
    """Whether a copy of this process would be safe to run."""
    return (
        # macOS's libraries do not survive a fork.
        sys.platform == "linux"
        # Another thread's locks would stay locked in the copy for ever.
        and psutil.Process().num_threads() == 1
        # If one of these was closed at the start, some other file now has its descriptor.
        and all((sys.stdin, sys.stdout, sys.stderr))
    )


class ForkableChild(Child):
    """A `Child` with `inherit_stdout` and no `log`, whose first launch may use a fork.

    Later launches run the command, since by then this process may have threads.
    """

    _copy: "_ForkedProcess | None" = None

    def fork(self, main: Callable[[], int]) -> None:
        """Make a copy of this process that waits for `launch`, and then exits with `main()`.

        `main` must do what the command does. Call this only if `can_fork()`, and before any event
        loop is made. `finish` ends the copy, launched or not.
        """
        try:
            group = self._start_watchdog()
            self._process = self._copy = _ForkedProcess(main, group, dict(self._env))
        except OSError as error:
            self.finish(0)
            raise CrawlfleetError(f"cannot start {self.name}: {error}") from None

    def launch(self) -> None:
        if copy := self._copy:
            self._copy = None
            copy.start()
        else:
            super().launch()

    def finish(self, grace: float) -> None:
        if self._copy:
            self._copy.close_start_pipe()
            self._copy = None
        super().finish(grace)


class _ForkedProcess:
    """A copy of this process in the process group `group`, with the methods of a `Popen`."""

    def __init__(self, main: Callable[[], int], group: int, env: dict[str, str]) -> None:
        self._code: int | None = None
        waiting_end, self._start_pipe = os.pipe()
        _flush_output()
        # Ctrl-C must not raise in the copy while it could still unwind into our callers.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run_copy(main, group, env, waiting_end)
            # The copy does this too, so that it holds whichever of the two runs first.
            with suppress(ProcessLookupError):
                os.setpgid(self.pid, group)
        finally:
            os.close(waiting_end)
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def start(self) -> None:
        # If the copy has been killed meanwhile, `poll` says so.
        with suppress(BrokenPipeError):
            os.write(self._start_pipe, b"1")
        self.close_start_pipe()

    def close_start_pipe(self) -> None:
        """A copy that has not been started then exits."""
        os.close(self._start_pipe)

    def poll(self) -> int | None:
        if self._code is None:
            try:
                ended, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:
                # Where SIGCHLD is ignored the exit code is lost, and `Popen` too reports 0.
                ended, status = self.pid, 0
            if ended:
                self._code = os.waitstatus_to_exitcode(status)
        return self._code

    def wait(self, timeout: float | None = None) -> int:
        started = time.monotonic()
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(_POLL_SECONDS)
        return code

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def _send(self, number: signal.Signals) -> None:
        # Once the process is reaped, its id may belong to another.
        if self.poll() is None:
            os.kill(self.pid, number)


def _run_copy(main: Callable[[], int], group: int, env: dict[str, str], pipe: int) -> NoReturn:
    """Never returns, so that none of the parent's clean-ups run in the copy."""
    code = 1
    try:
        os.setpgid(0, group)
        # Ignoring the signal for a moment discards a Ctrl-C that was meant for the parent.
        signal.signal(signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        _forget_parent(pipe)
        os.environ.update(env)
        with open(pipe, "rb") as start_pipe:
            started = start_pipe.read(1)
        code = main() if started else 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush_output()
        os._exit(code)


def _forget_parent(pipe: int) -> None:
    """Leave the copy as `python -P` would start, but for the modules and the start pipe."""
    # A file object of the parent's that was collected here would close a descriptor of ours.
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # These include the watchdogs' pipes, which must close when the parent ends.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, pipe}:
        with suppress(OSError):  # The listing's own descriptor is closed already.
            os.close(descriptor)
    logging.root.handlers.clear()
    if not sys.flags.safe_path:
        del sys.path[0]


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
