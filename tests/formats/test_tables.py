"""CSV and Parquet, as Python's csv and pyarrow read them."""

import csv
import io
import json
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from crawlfleet.formats import parquet_table, rows
from crawlfleet.formats.converters import NotThisFormat, converter_for
from tests.support.archives import ITEM, as_bytes, page
from tests.support.servers import CHECKOUT


class Stream(io.RawIOBase):
    """As a reply over HTTP is, it is not seekable."""

    data = b""

    def writable(self):
        return True

    def write(self, data):
        self.data += bytes(data)
        return len(data)


def convert(ending, *records, earlier=None):
    out = Stream()
    converter_for(ending)(lambda: map(as_bytes, records), out, earlier and io.BytesIO(earlier))
    return out.data


def read(ending, data):
    """Rows, with None for an empty cell."""
    if ending == ".parquet":
        return pq.read_table(io.BytesIO(data)).to_pylist()
    lines = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    return [{name: cell or None for name, cell in row.items()} for row in lines]


def cells(ending, data, *names):
    return [tuple(row[name] for name in names) for row in read(ending, data)]


both = pytest.mark.parametrize("ending", [".csv", ".parquet"])


@both
def test_each_match_is_a_row_and_each_field_a_column(ending):
    products = [{"name": 'Thé, "vert"\r\nbio', "price": "£3"}, {"name": "B", "price": None}]
    data = convert(
        ending,
        page("/1", fields=products, markdown="# One"),
        page("/none", fields=[]),
        page("/404", fields=None),
        page("/copy", fields=products, duplicate_of="http://a.test/1"),
        {"action": "failed", "url": "http://a.test/failed"},
    )
    assert cells(ending, data, "url", "name", "price", "markdown") == [
        ("http://a.test/1", 'Thé, "vert"\r\nbio', "£3", "# One"),
        ("http://a.test/1", "B", None, None),
    ]


@both
def test_without_each_a_page_with_no_fields_keeps_its_row(ending):
    data = convert(ending, page("/1", fields={"tags": ["a", "é"]}), page("/404", fields=None))
    assert cells(ending, data, "tags") == [('["a","é"]',), (None,)]


@both
def test_a_field_takes_the_name_of_a_pages_own_column(ending):
    fields = {"title": "Book", "page_title": "Mine", "URL": "/buy"}
    data = convert(ending, page(title="Shop", fields=fields))
    names = ("title", "page_title", "page_page_title", "URL", "page_url")
    assert cells(ending, data, *names) == [("Book", "Mine", "Shop", "/buy", "http://a.test/")]


@both
def test_later_rows_follow_the_earlier_ones_and_may_bring_columns(ending):
    first = convert(ending, ITEM | {"item": {"=a": "=1"}}, page(title="One", change="new"))
    second = convert(ending, ITEM | {"item": {"url": "mine", "n": 2}}, earlier=first)
    third = convert(ending, page("/3"), earlier=second)
    quote = "'" * (ending == ".csv")
    assert cells(ending, third, "page_url", "url", quote + "=a", "n", "change") == [
        (ITEM["url"], None, quote + "=1", None, None),
        ("http://a.test/", None, None, None, "new"),
        (ITEM["url"], "mine", None, "2", None),
        ("http://a.test/3", None, None, None, None),
    ]


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".wacz"])
def test_a_file_of_another_kind_is_not_added_to(ending):
    with pytest.raises(NotThisFormat):
        convert(ending, page(), earlier=b"name;price\n\xff")


@both
def test_records_that_are_not_ours_harm_no_other(ending):
    odd = page("/odd", depth="deep", timestamp=[], links=7, title="\ud800\0", raw_body=1)
    data = convert(ending, b"\xff", {"a": 1}, odd, page("/last"))
    assert cells(ending, data, "unreadable", "a", "url") == [
        ("/w==", None, None),
        (None, "1", None),
        (None, None, "http://a.test/odd"),
        (None, None, "http://a.test/last"),
    ]


@both
def test_keys_beyond_the_limit_share_one_column(ending, monkeypatch):
    monkeypatch.setattr(rows, "MAX_FIELDS", 2)
    data = convert(ending, ITEM | {"item": dict.fromkeys("abcd", "x")})
    assert cells(ending, data, "b", "more_fields") == [("x", '{"c":"x","d":"x"}')]


@both
def test_the_password_in_a_url_is_in_no_cell(ending):
    data = convert(ending, page(url="http://me:secret@a.test/"))
    assert "secret" not in str(read(ending, data))


def test_no_cell_is_a_formula_and_numbers_stay_numbers():
    formulas = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"]
    plain = ["-5", "+3.20", "-1,000.5", "-10%", "a=b", "'quoted'"]
    data = convert(".csv", page(fields=[{"v": value} for value in formulas + plain]))
    assert data.startswith(b"\xef\xbb\xbftimestamp,url,")
    assert [row["v"] for row in read(".csv", data)] == ["'" + text for text in formulas] + plain


def test_parquet_has_typed_columns_and_the_bytes_of_a_binary_body():
    link = {"url": "http://a.test/2", "text": "Two"}
    text = page(links=[link], metadata={"author": "A"}) | {"body_encoding": "text", "body": "é"}
    first, second = read(".parquet", convert(".parquet", text, page("/png", b"\x89\0")))
    assert first["timestamp"] == datetime(2026, 1, 2, 3, 4, 5, 678901, UTC)
    assert (first["status_code"], first["links"], first["body"]) == (200, [link], "é")
    assert json.loads(first["metadata"]) == {"author": "A"}
    assert (second["body"], second["raw_body"]) == (None, b"\x89\0")


def test_the_schema_is_the_documented_one_even_with_no_rows():
    section = (CHECKOUT / "docs/outputs.md").read_text().split("### Parquet")[1].split("\n#")[0]
    lines = [line.split("|") for line in section.splitlines() if line.startswith("| `")]
    documented = {n: line[2].strip(" `") for line in lines for n in line[1].split("`")[1::2]}
    schema = pq.read_schema(io.BytesIO(convert(".parquet")))
    assert {field.name: str(field.type).replace("element: ", "") for field in schema} == documented


def test_parquet_holds_only_one_row_group_at_a_time(monkeypatch):
    monkeypatch.setattr(parquet_table, "GROUP_CHARACTERS", 10_000)
    data = convert(".parquet", *(page(f"/{n}", bytes(6000)) for n in range(6)))
    assert pq.ParquetFile(io.BytesIO(data)).num_row_groups == 3
