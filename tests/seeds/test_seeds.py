import gzip
import io
import json
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.plugins.crawl import CrawlPlugin
from crawlfleet.seeds.reader import BadLine, Request, Seed, SeedFileError, read_seeds

A, B = "http://a.test/", "http://b.test/"
IP = "192.0.2.1"
PLAIN = [(A, None), (B, None)]
HINTED = [(A, IP), (B, None)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "seeds"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_seeds(str(path)))

    return read


def brief(entries):
    """A seed as (url, ip), and a bad line as its number."""
    return [e.line if isinstance(e, BadLine) else (e.url, e.ip) for e in entries]


@pytest.mark.parametrize(
    "content",
    [
        "a.test\nb.test",
        "\n  http://a.test/ \r\n\r\n\tB.test\xa0\r\n",
        "a.test\rb.test\r",
        "# mine\na.test  # the first, by far\n#c.test\nb.test\n",
        "url\na.test\nb.test\n",
        "Sites to crawl, March\n\nURL\na.test\nb.test\n",
        "Exported from example.com on Monday\na.test\nb.test\n",
        "Webseiten\na.test\nb.test\n",
        "1,a.test\n2,b.test\n",
        "#REF!,a.test\n#N/A,b.test\n",
        '```json\n["a.test", "b.test"]\n```',
        "1. a.test\n2. b.test\n",
        "#,Domain\n#1,a.test\n#2,b.test\n",
        "GlobalRank,Domain,TLD,IDN_Domain\n1,a.test,test,x.test\n2,b.test,test,y.test\n",
        'name,Website URL,notes\n"Booking.com",a.test,"x, ""y""\nc.test\nz"\nB,b.test,\n',
        "Booking.com,http://a.test/\nOther,http://b.test/\n",
        "referrer_url,url\nhttp://x.test/,a.test\nhttp://y.test/,b.test\n",
        "sep=;\nName;Link\nA, Inc;a.test\n;\nB;b.test\n",
        "a.test,,\n,,\nb.test,,\n",
        "a.test,12:30:45\nb.test,13:00:00\n",
        '"a.test"\n"http:\\/\\/b.test"\n',
        "url\na.test\nurl\nb.test\n",
        '["a.test", "http://b.test"]',
        '[\n  {"url": "a.test", "title": "A"},\n  {"rank": 2, "Domain": "b.test"},\n]',
        '{"urls": ["a.test", {"host": "b.test"}]}',
        '{\n "count": 2,\n "data": [{"url": "a.test"}, {"url": "b.test"}]\n}',
        '{\n "url": "a.test"\n}\n{\n "url": "b.test"\n}\n',
    ],
)
def test_a_list_is_read_however_it_was_saved(read, content):
    assert brief(read(content)) == PLAIN


@pytest.mark.parametrize(
    "content",
    [
        f"a.test,{IP}\nb.test\n",
        f"a.test {IP}\nb.test\n",
        f"{IP} a.test\nb.test\n",
        f"{IP}\ta.test\n\tb.test\n",
        f"http://a.test/;{IP}\nhttp://b.test/;\n",
        f"host,ip\na.test , {IP}\nb.test\n",
        f"host,address\na.test,{IP}\nb.test,\n",
        f'My hosts;;\n;;\n"IP Address";"Rank";"Host name"\n"{IP}";"1";"a.test"\nN/A;2;b.test\n',
        f"网址|地址\na.test|{IP}\nb.test|\n",
        f'{{"host": "a.test", "ip": "{IP}"}}\n\n{{"url": "b.test", "ip": null}}\n',
        f'[["a.test", "{IP}"], ["b.test", null]]',
        f'["a.test", "{IP}"]\n["b.test"]\n',
    ],
)
def test_an_address_column_is_optional(read, content):
    assert brief(read(content)) == HINTED


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_usual_encoding_is_read(read, encoding):
    entries = read("url\tip\r\nbücher.test/thé\t::1\r\n".encode(encoding))
    assert entries == [Seed(2, "http://xn--bcher-kva.test/th%C3%A9", "::1")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{A}x,y\n{B}\n", [(A + "x,y", None), (B, None)]),
        (f"{A}@1.5,2.5\n{B}p;id=1,2\n", [(A + "@1.5,2.5", None), (B + "p;id=1,2", None)]),
        (f"{A}?u=1,{B}\n", [(f"{A}?u=1,{B}", None)]),
        (f"{A}?dns={IP},{IP}\n", [(f"{A}?dns={IP},{IP}", None)]),
        (f"url,ip\n{A}x,y,{IP}\n{B},\n", [(A + "x,y", IP), (B, None)]),
        (f"1,{A}x,y\n2,{B}\n3,{B}\n", [(A + "x,y", None), (B, None), (B, None)]),
        (f"1,{A}x,y\n2,{B}\n", [1, (B, None)]),
        (f"{A}x,y,{IP}\n{B}\n", [1, (B, None)]),
        (f'"{A}x,y",{IP}\n', [(A + "x,y", IP)]),
        (f"{A}x,y;{IP}\n{B}x,y;\n", [(A + "x,y", IP), (B + "x,y", None)]),
        (f"url,title\n{A}x,y,Home\n{B},Home\n", [2, (B, None)]),
    ],
)
def test_a_delimiter_inside_a_url_does_not_cut_it(read, content, expected):
    assert brief(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a.test\nTotal\n3.5\nme@a.test\nftp://c.test\nb.test\n", [PLAIN[0], 2, 3, 4, 5, PLAIN[1]]),
        ("htp://c.test\na.test\n", [1, PLAIN[0]]),
        ("url\noops\na.test\n", [2, PLAIN[0]]),
        ("seeds.csv\nurl\na.test\n", [1, PLAIN[0]]),
        ("a.test\nmy site\nb.test\n", [PLAIN[0], 2, PLAIN[1]]),
        ("a.test,b.test\n", [1]),
        ("a.test\nb.test c.test\n", [PLAIN[0], 2]),
        (f"a.test,{IP}\nb.test,192.0.2.999\n,{IP}\nno host,{IP}\n", [HINTED[0], 2, 3, 4]),
        ('{"url": \n{"url": "a.test"}\n7\n{"x": 1}\n{"url": NaN}\n', [1, PLAIN[0], 3, 4, 5]),
        ('[\n"a.test",\n{"url": oops},\nnull,\n"b.test"\n]', [PLAIN[0], 3, 4, PLAIN[1]]),
        ('[\n"a.test",\n"b.te', [PLAIN[0], 3, 3]),
    ],
)
def test_a_bad_line_is_named_and_the_rest_goes_in(read, content, expected):
    assert brief(read(content)) == expected


@pytest.mark.parametrize("password", ["hunter2", "a/hunter2", "a@hunter2", "a hunter2"])
def test_a_title_is_logged_and_a_password_is_not_quoted(read, caplog, password):
    _, bad = read(f"My list\na.test\nme:{password}@b.test x\n")
    assert "line 1 is taken for a title" in caplog.text
    assert "hunter2" not in bad.reason and "b.test" in bad.reason


def test_every_option_of_a_crawl_makes_an_object_a_request(read):
    options = sorted(CrawlPlugin.schema["properties"].keys() - {"url", "urls", "ip"})
    entries = read("\n".join(f'{{"url": "a.test", "{name}": null}}' for name in options))
    assert [type(entry) for entry in entries] == [Request] * len(options)


def test_addresses_and_ports_are_seeds(read):
    urls = [seed.url for seed in read(f"[::1]:81\n{IP}\n2001:db8::1\nlocalhost\nweb:8080/x\n")]
    assert urls == [
        *("http://[::1]:81/", f"http://{IP}/", "http://[2001:db8::1]/"),
        *("http://localhost/", "http://web:8080/x"),
    ]


def test_an_object_with_request_fields_is_a_request(read):
    requests = [{"url": A, "max_depth": 1}, {"action": "info", "appid": "x"}]
    content = "\n".join(map(json.dumps, [*requests, {"url": B}]))
    assert read(content) == [Request(1, requests[0]), Request(2, requests[1]), Seed(3, B)]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_array_is_read_across_chunks(read, indent):
    seeds = [{"url": f"http://h{n}.test/", "ip": IP} for n in range(20_000)]
    entries = read(json.dumps(seeds, indent=indent))
    assert brief(entries) == [(seed["url"], IP) for seed in seeds]
    assert entries[-1].line == (4 * 19_999 + 2 if indent else 1)


def test_an_address_far_below_the_first_rows_is_not_lost(read):
    assert read("a.test,\n" * 500 + f"b.test,{IP}\n")[-1] == Seed(501, B, IP)


def test_gzipped_standard_input_is_read(monkeypatch):
    piped = io.BytesIO(gzip.compress(b"a.test\nb.test\n"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert brief(read_seeds("-")) == PLAIN


def test_a_file_that_is_no_list_is_a_clear_error(read, tmp_path):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    for content, message in [
        (workbook.getvalue(), "save it as CSV"),
        (bytes(range(256)), "binary"),
        (gzip.compress(b"a.test\n")[:-6], "cannot read"),
        *((empty, "holds no seeds") for empty in ("", "\n# none\n", "url,ip\n", "[]")),
    ]:
        with pytest.raises(SeedFileError, match=message):
            read(content)
    with pytest.raises(SeedFileError, match="No such file"):
        list(read_seeds(str(tmp_path / "absent")))


PIECES = [*'\n\n\t ,;|"#[]{}:\\', "a.test", "http://b.test/x", IP, "url", "ip", "1", '"url"']


@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_bytes_give_entries_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("seeds") / "any"
    path.write_bytes(content)
    try:
        lines = [entry.line for entry in read_seeds(str(path))]
    except SeedFileError as error:
        assert str(path) in str(error)
    else:
        assert lines == sorted(lines)


def test_a_price_under_rate_is_a_column_and_a_limit_is_an_option(read):
    entries = read('{"rate": 4.5, "url": "a.test"}\n{"rate": "2/1", "url": "a.test"}')
    assert [type(entry) for entry in entries] == [Seed, Request]


def test_a_users_name_under_login_is_a_column_and_no_option(read):
    [entry] = read('{"login": "octo", "url": "a.test"}')
    assert entry.url == "http://a.test/"
