"""`crawl -o NAME`: each format through a new crawl, a resumed one, a kill and a full disk."""

import csv
import errno
import gzip
import json
import signal
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest

from crawlfleet.formats import csv_table
from crawlfleet.local.output import open_sink
from crawlfleet.local.output_names import OutputName
from crawlfleet.streams.errors import OutputError
from crawlfleet.utils.errors import UsageError
from tests.support.archives import page
from tests.support.fleet import CRAWLFLEET, command, json_lines
from tests.support.processes import wait_for
from tests.support.web_server import Response

FILES = ["out.jsonl.gz", "out.csv", "OUT.Parquet", "out.wacz"]
FAILURE = {"action": "failed", "url": "http://a.test/failed"}


def paths_in(path: Path) -> list[str]:
    match path.suffix.lower():
        case ".gz":
            rows = json_lines(gzip.decompress(path.read_bytes()).decode())
        case ".csv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file))
        case ".parquet":
            rows = pq.read_table(path).to_pylist()
        case ".wacz":
            rows = json_lines(ZipFile(path).read("pages/pages.jsonl").decode())[1:]
        case _:
            return sorted("/" + file.stem for file in path.rglob("*.md"))
    return ["/" + row["url"].split("/", 3)[3] for row in rows if "action" not in row]


@pytest.fixture
def run(tmp_path):
    """One command's use of its output. With `killed`, the output is not closed."""
    (state := tmp_path / "state").mkdir()

    async def run(name, *records, new=False, killed=False):
        output = OutputName.parse(f"{tmp_path}/{name}").output(state, durable=True)
        output.claim("key", new_crawl=new)
        async with open_sink(output.sink_path, state, durable=True) as sink:
            for record in records:
                record = page(record, markdown="Text") if isinstance(record, str) else record
                await (sink.event if "action" in record else sink.page)(record)
        if killed:
            with output.sink_path.open("ab") as file:
                file.write(gzip.compress(b'{"url": "torn"}\n')[:-9])
            release(output)
        else:
            output.close()
        return output

    return run


def release(output):
    """What the end of a process does."""
    open(output._descriptor).close()


@pytest.mark.parametrize("name", FILES)
async def test_a_resumed_crawl_adds_and_a_new_one_replaces(run, tmp_path, name):
    path, copy = tmp_path / name, page("/copy", duplicate_of="http://a.test/1")
    await run(name, "/old", new=True)
    path.chmod(0o640)
    await run(name, "/1", copy, new=True, killed=True)
    assert (await run(name, "/2")).written
    await run(name, "/3", killed=True)
    await run(name)
    assert paths_in(path) == ["/1", "/2", "/3"]
    assert not (await run(name)).written
    assert {file.name for file in tmp_path.iterdir()} == {name, "state"}
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", FILES)
async def test_a_crawl_with_no_page_leaves_the_old_file(run, tmp_path, name):
    await run(name, "/old", new=True)
    output = await run(name, FAILURE, new=True)
    assert paths_in(tmp_path / name) == ["/old"] and "left as it was" in output.remark
    assert json.loads((tmp_path / f"{name}.failures").read_text())["url"] == FAILURE["url"]


@pytest.mark.parametrize("name", FILES)
async def test_json_lines_that_the_first_release_wrote_under_the_name_are_kept(run, tmp_path, name):
    (tmp_path / name).write_text(json.dumps(page("/released")) + '\n{"url": "to')
    await run(name, "/next")
    assert paths_in(tmp_path / name) == ["/released", "/next"]


@pytest.mark.parametrize("name", [*FILES, "corpus/"])
def test_a_second_crawl_cannot_have_the_same_output(tmp_path, name):
    first, second = (
        OutputName.parse(f"{tmp_path}/{name}").output(tmp_path, durable=False) for _ in range(2)
    )
    first.claim("key", new_crawl=True)
    with pytest.raises(OutputError, match=f"another crawl is writing .*{name.rstrip('/')};"):
        second.claim("key", new_crawl=True)
    first.close()


async def test_a_full_disk_at_the_end_loses_nothing(run, tmp_path, monkeypatch):
    def fill(rows, out):
        out.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    await run("out.csv", "/1", new=True)
    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"No space.*kept in"):
        patch.setattr(csv_table, "write_cells", fill)
        await run("out.csv", "/2")
    assert paths_in(tmp_path / "out.csv") == ["/1"]
    await run("out.csv")
    assert paths_in(tmp_path / "out.csv") == ["/1", "/2"]


async def test_a_kill_just_before_the_last_rename_doubles_nothing(run, tmp_path):
    await run("whole.csv", "/1", new=True)
    await run("out.csv", "/1", new=True, killed=True)
    (tmp_path / "whole.csv").rename(tmp_path / "out.csv.part.whole")
    await run("out.csv", "/2")
    assert paths_in(tmp_path / "out.csv") == ["/1", "/2"]


async def test_a_file_that_the_user_has_rewritten_is_not_added_to(run, tmp_path):
    (tmp_path / "out.csv").write_text("my;own\n")
    with pytest.raises(OutputError, match="move it away"):
        await run("out.csv", "/1")
    assert (tmp_path / "out.csv").read_text() == "my;own\n"


async def test_a_folder_gets_a_file_for_each_page_and_loses_those_that_are_gone(run, tmp_path):
    folder, copy = tmp_path / "corpus", page("/copy", markdown="x", duplicate_of="http://a.test/1")
    output = await run("corpus/", "/1", "/2", copy, page("/png", markdown=None), FAILURE, new=True)
    assert paths_in(folder) == ["/1", "/2"] and f"{folder}: 2." in output.remark
    assert json.loads((folder / "_failures.jsonl").read_text())["url"] == FAILURE["url"]
    await run("corpus/", page("/1", markdown=None, change="gone"), "/3")
    assert paths_in(folder) == ["/2", "/3"]


def test_a_name_that_cannot_be_honoured_is_refused_or_explained(monkeypatch):
    assert "plain JSON Lines" in OutputName.parse("out.csv.gz").caution
    assert not any(OutputName.parse(name).caution for name in [*FILES, "a.warc.gz", "a.md/", "a"])
    monkeypatch.setattr("crawlfleet.formats.converters.find_spec", lambda name: None)
    with pytest.raises(UsageError, match="pip install pyarrow"):
        OutputName.parse("out.parquet")


def test_ctrl_c_writes_the_table_and_the_same_command_completes_it(site, tmp_path):
    site.routes |= {"/": '<a href="/slow">x</a>', "/slow": Response(delay=600)}
    path = tmp_path / "out.parquet"
    flags = ["crawl", site.url("/", "127.0.0.1"), "--rate", "none", "--state", tmp_path / "state"]
    crawl = subprocess.Popen([*CRAWLFLEET, *flags, "-o", path])
    wait_for(lambda: any(request.path == "/slow" for request in site.log))
    crawl.send_signal(signal.SIGINT)
    assert (crawl.wait(), paths_in(path)) == (130, ["/"])
    site.routes["/slow"] = "Now it answers"
    assert f"Wrote {path}" in command(*flags, "-o", path).stderr
    assert paths_in(path) == ["/", "/slow"]
