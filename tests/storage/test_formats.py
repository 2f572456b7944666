import base64
import gzip
import hashlib
import json
from io import BytesIO

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from crawlfleet.storage.destination import Destination
from crawlfleet.storage.drafts import CsvDraft, JsonLinesDraft, ParquetDraft, WaczDraft, WarcDraft
from crawlfleet.storage.markdown_files import MarkdownFiles
from crawlfleet.storage.rotation import Rotation
from crawlfleet.storage.tree import Tree
from crawlfleet.streams.consumer import Incoming
from crawlfleet.streams.errors import OutputError
from tests.cli.test_named_outputs import paths_in
from tests.support.archives import ITEM, as_bytes, bodies, page

HELD = frozenset({0})
# The SHA-1 of `http://a.test/`, spelt out because users' programs rely on it.
PLACE = "59/4e/594e1fd4857370fe6ac20405cf92d82ff2329aaa"


def batch(*records, start=0, timestamp=0):
    return [Incoming("t", 0, n, timestamp, as_bytes(r)) for n, r in enumerate(records, start)]


async def store_all(writer):
    """The offsets that it offers to commit."""
    offsets = []
    while (stored := await writer.store_next(ending=True)) is not None:
        offsets += [record.offset for record in stored]
    return offsets


@pytest.fixture
def destination(tmp_path):
    return Destination(str(tmp_path), {})


@pytest.fixture
def grow(destination, tmp_path):
    """Stores records in the tree, and gives all its files."""

    async def grow(*records):
        tree = Tree(destination)
        await tree.take(batch(*records), HELD)
        await store_all(tree)
        files = filter(lambda path: path.is_file(), tmp_path.rglob("*"))
        return {str(path.relative_to(tmp_path)): path.read_bytes() for path in files}

    return grow


async def test_the_tree_has_a_fixed_layout(grow):
    files = await grow(page(), ITEM, b"\xff")

    def place(value):
        digest = hashlib.sha1(value).hexdigest()
        return f"{digest[:2]}/{digest[2:4]}/{digest}"

    assert json.loads(files.pop(f"meta/{PLACE}.json"))["url"] == "http://a.test/"
    assert files == {
        f"pages/{PLACE}": b"<p>hello",
        f"items/{place(as_bytes(ITEM))}.json": as_bytes(ITEM),
        "other/" + place(b"\xff"): b"\xff",
    }


@pytest.mark.parametrize(
    "later",
    [
        page(day=3, change="unchanged", status_code=304) | {"body": ""},
        page(body=b"a change that the store never saw", day=3, change="unchanged"),
        page(body=b"not found", day=3, change="gone", status_code=404),
        page(body=b"busy", day=3, status_code=503),
        page(body=b"hel", day=3, status_code=206),
        page(body=b"", day=3, response_headers={"Content-Length": ["8"]}),
    ],
    ids=["304", "same", "gone", "error", "range", "head"],
)
async def test_a_visit_without_new_content_leaves_the_body(grow, later):
    before = await grow(page())
    after = await grow(later)
    visit = json.loads(after.pop(f"visits/{PLACE}.json"))
    assert after == before
    assert visit.items() <= later.items() and visit["timestamp"] == later["timestamp"]


async def test_the_newest_body_wins_in_any_order_and_when_repeated(grow):
    records = [page(body=b"2", day=2), page(body=b"4", day=4), page(body=b"3", day=3)]
    files = await grow(*records)
    assert files[f"pages/{PLACE}"] == b"4"
    assert await grow(*records) == files


async def test_an_unchanged_body_is_stored_where_there_is_none(grow):
    assert (await grow(page(change="unchanged")))[f"pages/{PLACE}"] == b"<p>hello"


async def test_every_json_line_is_an_object(destination, tmp_path):
    unreadable = [b"", b"\xff", b"[1]", b'{"a": NaN}']
    writer = Rotation(destination, JsonLinesDraft, 10**9, 60)
    await writer.take(batch(page(), ITEM, b'{\r\n"a": "\\n"\n}', *unreadable), HELD)
    assert await store_all(writer) == [6]
    [path] = tmp_path.glob("crawlfleet-*-p0-000000000000-*.jsonl.gz")
    assert [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()] == [
        *(page(), ITEM, {"a": "\n"}),
        *({"unreadable": base64.b64encode(value).decode()} for value in unreadable),
    ]


async def test_a_file_ends_at_its_size_even_within_a_batch(destination, tmp_path):
    writer = Rotation(destination, WarcDraft, 1, 60)
    await writer.take(batch(page("/0"), page("/1")), HELD)
    assert await store_all(writer) == [0, 1]
    assert [len(bodies(path)) for path in tmp_path.iterdir()] == [1, 1]


async def test_a_partition_that_is_read_again_is_stored_once(destination, tmp_path):
    writer = Rotation(destination, WarcDraft, 10**9, 60)
    await writer.take(batch(page("/0")), HELD)
    await writer.take(batch(page("/0"), page("/1")), HELD)
    assert await store_all(writer) == [1]
    assert [path for path, _ in bodies(*tmp_path.iterdir())] == ["/0", "/1"]


@pytest.mark.parametrize("noticed", [True, False])
async def test_records_of_a_deleted_topic_are_stored_but_not_committed(
    destination, tmp_path, noticed
):
    writer = Rotation(destination, WarcDraft, 10**9, 60)
    await writer.take(batch(page("/0"), page("/1")), HELD)
    await writer.take([], None if noticed else HELD)
    await writer.take(batch(page("/new"), timestamp=1), HELD)
    assert await store_all(writer) == [0]
    assert sorted(dict(bodies(*tmp_path.iterdir()))) == ["/0", "/1", "/new"]


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    class Failing(BytesIO):
        def read(self, size):
            if self.tell():
                raise OSError("broke with hunter2")
            return super().read(1)

    for url in (str(tmp_path), f"memory://{tmp_path.name}"):
        destination = Destination(url, {"password": "hunter2"})
        for content in (b"old", b"new"):
            destination.write("a/b", BytesIO(content))
        with pytest.raises(OutputError, match=r"broke with \*\*\*"):
            destination.write("a/b", Failing(b"torn"))
        assert (destination.read("a/b"), destination.read("a/c")) == (b"new", None)
    assert [path.name for path in tmp_path.rglob("*")] == ["a", "b"]


@pytest.mark.parametrize("instead", ["a rival takes the name", "the draft is deleted"])
def test_a_rename_that_is_refused_in_silence_is_a_failed_write(tmp_path, monkeypatch, instead):
    def refuse(files, draft, path):
        if "rival" in instead:
            files.pipe_file(path, b"the rival's")
        else:
            files.rm_file(draft)

    destination = Destination(f"memory://{tmp_path.name}", {})
    monkeypatch.setattr(MemoryFileSystem, "mv", refuse)
    with pytest.raises(OutputError, match=r"not renamed to .*/a;"):
        destination.write("a", BytesIO(b"ours"))


@pytest.mark.parametrize("kind", [JsonLinesDraft, CsvDraft, ParquetDraft, WaczDraft])
async def test_a_rotated_file_leaves_out_copies_and_their_offsets_are_committed(
    destination, tmp_path, kind
):
    rotation, copy = Rotation(destination, kind, 10**9, 600), page("/copy", duplicate_of="x")
    await rotation.take(batch(page("/1"), page("/2", duplicate_of=None), copy), HELD)
    assert await store_all(rotation) == [2]
    await rotation.take(batch(copy, start=3), HELD)
    assert await store_all(rotation) == [3]
    [path] = tmp_path.iterdir()
    assert path.name.endswith(kind.suffix) and paths_in(path) == ["/1", "/2"]


async def test_the_tree_leaves_out_copies_and_keeps_a_body_that_a_later_page_lacks(grow):
    no_body = {name: value for name, value in page(day=3).items() if "body" not in name}
    files = await grow(page(screenshot="UE5H"), no_body, page("/copy", duplicate_of="x"))
    assert {name.partition("/")[0] for name in files} == {"pages", "meta", "visits", "screenshots"}
    assert (files[f"pages/{PLACE}"], files[f"screenshots/{PLACE}.png"]) == (b"<p>hello", b"PNG")


async def test_markdown_files_hold_the_newest_text_of_each_page(destination, tmp_path, caplog):
    writer = MarkdownFiles(destination)
    records = [
        *(page("/a", day=day, markdown=f"Day {day}") for day in (2, 4, 3)),
        *(page("/gone", markdown="Text"), page("/gone", day=3, markdown=None, change="gone")),
        *(page("/plain", crawlid="plain"), b"\xff"),
    ]
    await writer.take(batch(*records), HELD)
    assert await store_all(writer) == list(range(7))
    [path] = tmp_path.rglob("*.md")
    assert path.name == "a.md" and path.read_text().endswith("---\n\nDay 4\n")
    assert "of the crawl 'plain'" in caplog.text
