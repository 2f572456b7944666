import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from crawlfleet.streams.errors import OutputError
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.streams.file_sink import FileSink
from tests.support.kafka import until

WRITER = """
import asyncio, resource, sys
from pathlib import Path
from crawlfleet.streams.file_sink import FileSink

async def main(lock, name, limit=resource.RLIM_INFINITY):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
    async with FileSink(None, Path(lock)) as sink:
        for n in range(20):
            await sink.page({"id": f"{name}{n}", "body": name * 100_000})

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def writer(tmp_path):
    return lambda *arguments: [sys.executable, "-c", WRITER, tmp_path / "lock", *arguments]


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


async def test_pages_and_events_are_appended_in_order(tmp_path):
    path = tmp_path / "out"
    for first in (0, 50):
        async with FileSink(path, tmp_path / "lock") as sink:
            await asyncio.gather(*(sink.page({"n": n}) for n in range(first, first + 49)))
            await sink.event({"n": first + 49})
    assert [record["n"] for record in records(path)] == list(range(100))
    assert isinstance(records(path)[-1]["server_time"], int)


def test_processes_that_share_a_pipe_do_not_interleave(writer):
    cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    writers = [subprocess.Popen(writer(name), stdout=cat.stdin) for name in "abc"]
    output, _ = cat.communicate()
    assert [process.wait() for process in writers] == [0, 0, 0]
    ids = sorted(json.loads(line)["id"] for line in output.splitlines())
    assert ids == sorted(f"{name}{n}" for name in "abc" for n in range(20))


async def test_a_torn_line_is_removed_on_entering_and_before_a_write(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b'{"n":1}\n{"body":"' + b"x" * 200_000)
    async with FileSink(path, tmp_path / "lock") as sink:
        assert records(path) == [{"n": 1}]
        with path.open("ab") as killed:
            killed.write(b'{"n":')
        await sink.page({"n": 2})
    assert records(path) == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("text", ["my notes", '{"n":1}'])
async def test_a_last_line_that_only_lacks_its_newline_is_kept(tmp_path, text):
    path = tmp_path / "out"
    path.write_text(text)
    async with FileSink(path, tmp_path / "lock") as sink:
        await sink.page({})
    assert path.read_text() == text + "\n{}\n"


def test_a_disk_that_fills_in_mid_line_leaves_whole_lines(tmp_path, writer):
    with (tmp_path / "out").open("wb") as out:
        result = subprocess.run(writer("a", "250000"), stdout=out, stderr=subprocess.PIPE)
    assert b"OutputError: cannot write standard output" in result.stderr
    assert b"free some space" in result.stderr
    assert [record["id"] for record in records(tmp_path / "out")] == ["a0", "a1"]


def test_a_record_after_a_writer_was_killed_on_a_pipe_starts_its_own_line(writer):
    cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    with subprocess.Popen(writer("a"), stdout=cat.stdin) as killed:
        start = cat.stdout.read(1)
        killed.kill()
    with subprocess.Popen(writer("b"), stdout=cat.stdin):
        lines = (start + cat.communicate()[0]).splitlines()
    assert [json.loads(line)["id"] for line in lines[-20:]] == [f"b{n}" for n in range(20)]


async def test_a_stalled_pipe_blocks_only_its_caller_and_a_closed_one_raises(tmp_path, background):
    with subprocess.Popen(["sleep", "60"], stdin=subprocess.PIPE) as reader:
        async with FileSink(Path(f"/dev/fd/{reader.stdin.fileno()}"), tmp_path / "lock") as sink:
            writing = background(sink.page({"body": "x" * 2_000_000}))
            await asyncio.sleep(0.1)
            reader.kill()
            with pytest.raises(BrokenPipeError):
                await writing


async def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(OutputError, match="absent/out: No such file"):
        async with FileSink(tmp_path / "absent/out", tmp_path / "lock"):
            pass
    with pytest.raises(OutputError, match="waiting requests"):
        await FileOverflow(tmp_path / "lock" / "overflow").put(b"1")


async def test_an_overflow_batch_is_kept_until_it_is_handled(tmp_path, background):
    handled = []
    overflow = FileOverflow(tmp_path)

    async def fail(batch):
        raise LookupError(batch)

    async def handle(batch):
        if batch == b"1":
            await overflow.put(b"again")
        handled.append(batch)

    for batch in (b"1", b"2"):
        await FileOverflow(tmp_path).put(batch)
    with subprocess.Popen(["true"]) as dead:
        (tmp_path / f"{dead.pid}.0.draft").write_bytes(b"half")
    with pytest.raises(LookupError):
        await overflow.drain(fail)
    background(overflow.drain(handle))
    await until(lambda: not any(tmp_path.iterdir()))
    assert handled == [b"1", b"2", b"again"]
