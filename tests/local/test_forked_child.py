"""Each case runs in a new interpreter, since only a process with one thread may fork."""

import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.support.processes import running, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")

PRELUDE = """
import atexit, os, sys, threading, time
from crawlfleet.local.forked_child import ForkableChild, can_fork
child = ForkableChild("worker", ["echo", "command"], env={"WORD": "copy"}, inherit_stdout=True)
def wait():
    while child.poll() is None:
        time.sleep(0.01)
    return child.poll()
"""


def command(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def printed(script):
    done = subprocess.run(command(script), capture_output=True, text=True, timeout=60, check=True)
    return done.stdout.split()


def test_the_copy_runs_at_the_first_launch_and_the_command_at_the_next():
    assert printed("""
        print("buffered")
        child.fork(lambda: print(os.environ["WORD"]) or 7)
        time.sleep(0.1)
        print("waiting", flush=True)
        for _ in range(2):
            child.launch()
            print(wait(), flush=True)
    """) == ["buffered", "waiting", "copy", "7", "command", "0"]


def test_a_copy_that_is_never_launched_ends_without_running():
    assert printed("""
        child.fork(lambda: print("ran"))
        child.finish(30)
        print(child.poll())
    """) == ["0"]


def test_a_copy_that_is_killed_while_it_waits_is_reported_as_killed():
    assert printed("""
        child.fork(lambda: 0)
        os.kill(child.pid, 9)
        wait()
        child.launch()
        print(child.poll())
    """) == ["-9"]


def test_a_failing_copy_runs_none_of_the_parents_clean_ups():
    assert printed("""
        atexit.register(print, "atexit")
        try:
            child.fork(lambda: 1 / 0)
        finally:
            print("finally")
        child.launch()
        print(wait())
    """) == ["finally", "1", "atexit"]


def test_the_copy_has_none_of_the_parents_files_nor_its_process_group():
    assert printed("""
        file, group = open(sys.executable, "rb"), os.getpgrp()
        def main():
            print(os.readlink("/proc/self/fd/0"), os.getpgrp() == group)
            print(*(n for n in range(3, 100) if os.path.exists(f"/proc/self/fd/{n}")))
            return 0
        child.fork(main)
        child.launch()
        wait()
    """) == ["/dev/null", "False"]


@pytest.mark.parametrize("launch", ["", "child.launch()"])
def test_copies_end_when_their_parent_is_killed(launch):
    script = f"""
        child.fork(lambda: time.sleep(600))
        other = ForkableChild("other")
        other.fork(lambda: time.sleep(600))
        other.launch()
        {launch}
        print(flush=True)
        time.sleep(600)
    """
    with subprocess.Popen(command(script), stdout=subprocess.PIPE) as parent:
        try:
            parent.stdout.readline()
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert len(family) == 4
    wait_for(lambda: not running(family))


def test_a_process_with_a_second_thread_does_not_fork():
    assert printed("""
        print(can_fork())
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        print(can_fork())
    """) == ["True", "False"]
