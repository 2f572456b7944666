import os
import signal
import subprocess
import sys

import psutil
import pytest

from crawlfleet.local.child import Child
from crawlfleet.local.supervisor import ChildFailed, Supervisor
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.processes import running, wait_for

# Its child ignores SIGTERM and has a child of its own; SIGINT would end both.
PARENT = """
import signal, sys
from crawlfleet.local.child import Child
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
script = "trap '' TERM; sleep 600 & echo up; wait"
child = Child("sleeper", ["sh", "-c", script], inherit_stdout=True)
child.launch()
sys.stdin.read()
"""


@pytest.fixture
def supervisor():
    supervisor = Supervisor()
    yield supervisor
    supervisor.stop(0)


@pytest.fixture
def parent():
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == b"up\n"
        yield process


def shell(script: str, **options) -> Child:
    return Child("worker", ["sh", "-c", script], **options)


def test_a_killed_child_is_restarted_each_time(supervisor):
    child = Child("worker", ["sleep", "600"])
    supervisor.start(child)
    for _ in range(4):
        killed = child.pid
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda killed=killed: supervisor.check() or child.pid != killed)
    assert child.poll() is None


def test_a_crash_loop_at_the_start_is_an_error_with_the_cause(supervisor, tmp_path):
    log = tmp_path / "log"
    supervisor.start(shell("echo no such spider; exit 3", log=log))
    with pytest.raises(ChildFailed, match=r"worker exited with code 3: no such spider .* 4 times"):
        wait_for(supervisor.check)
    assert log.read_text().count("\n") == 4


def test_a_fatal_exit_code_is_not_retried(supervisor, tmp_path):
    log = tmp_path / "log"
    supervisor.start(shell("echo ran; exit 2", log=log, fatal_codes=[2]))
    with pytest.raises(ChildFailed) as failure:
        wait_for(supervisor.check)
    assert (failure.value.code, log.read_text()) == (2, "ran\n")


def test_a_missing_program_is_named(supervisor):
    with pytest.raises(CrawlfleetError, match=r"cannot start worker: .*no-such-program"):
        supervisor.start(Child("worker", ["no-such-program"]))


def test_the_group_started_last_is_gone_before_the_next_is_stopped(supervisor, tmp_path):
    log = tmp_path / "log"
    for name, delay in [("server", 0), ("service", 0.3)]:
        script = f"trap 'sleep {delay}; echo {name}; exit' TERM; echo up; sleep 600 & wait"
        supervisor.start(shell(script, log=log))
    wait_for(lambda: log.read_text() == "up\nup\n")
    supervisor.stop(60)
    assert log.read_text().split()[2:] == ["service", "server"]


def test_a_child_that_ignores_sigterm_is_killed_with_its_own_children(supervisor, tmp_path):
    log = tmp_path / "log"
    child = shell("trap '' TERM; sleep 600 & echo $!; wait", log=log)
    supervisor.start(child)
    grandchild = psutil.Process(int(wait_for(log.read_text)))
    supervisor.stop(0.1)
    assert child.poll() == -signal.SIGKILL
    wait_for(lambda: not running([grandchild]))


def test_a_child_writes_to_stdout_only_if_allowed(capfd):
    shell("echo data", inherit_stdout=True).run()
    shell("echo $WORD", env={"WORD": "noise"}).run()
    assert capfd.readouterr() == ("data\n", "noise\n")


def test_nothing_outlives_a_parent_that_gets_sigkill(parent):
    family = psutil.Process(parent.pid).children(recursive=True)
    assert len(family) == 3
    parent.kill()
    wait_for(lambda: not running(family))


def test_ctrl_c_reaches_only_the_parent(parent):
    family = psutil.Process(parent.pid).children(recursive=True)
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.stdout.readline() == b"interrupted\n"
    assert running(family) == family
    assert parent.pid not in {os.getpgid(process.pid) for process in family}
