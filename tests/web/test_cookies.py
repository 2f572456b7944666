"""Set-Cookie and Cookie by RFC 6265, and the cookies.txt that a user brings."""

import pytest

from crawlfleet.seeds.cookies import read_cookies_txt
from crawlfleet.utils.errors import UsageError
from crawlfleet.web.cookies import cookie_header, parse_set_cookies

NOW = 1_800_000_000
PAGE = "http://www.a.co.uk/dir/page"


@pytest.mark.parametrize(
    ("headers", "url", "sent"),
    [
        (["a=1"], "http://www.a.co.uk/dir", "a=1"),
        (["a=1"], "http://www.a.co.uk/directory", ""),
        (["a=1"], "http://www.a.co.uk:8080/dir/x", "a=1"),
        (["a=1; Path=/"], "http://sub.www.a.co.uk/", ""),
        (["a=1; path=/; DOMAIN=.A.co.uk"], "http://other.a.co.uk/", "a=1"),
        (["a=1; Path=/; Domain=co.uk"], PAGE, ""),
        (["a=1; Path=/; Domain=w.a.co.uk"], PAGE, ""),
        (["a=1; Secure"], PAGE, ""),
        (["a=1; Secure"], PAGE.replace("http", "https"), "a=1"),
        (["a=1; Path=/", "b=2", "a=3; Path=/", "c=4; Path=/"], PAGE, "b=2; a=3; c=4"),
        (
            ['a="x, y"', 'b={"k": 1}', " c = d e ", "lone"],
            PAGE,
            'a="x, y"; b={"k": 1}; c=d e; lone',
        ),
        (["a=1", "a=; Max-Age=-1"], PAGE, ""),
        (["a=1; Max-Age=5; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], PAGE, "a=1"),
        (["a=1; Max-Age=" + "9" * 400], PAGE, "a=1"),
        (["a=1; Expires=Sunday, 06-Nov-94 08:49:37 GMT"], PAGE, ""),
        (["a=1; Expires=Sun Nov  6 08:49:37 1994"], PAGE, ""),
        (["a=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT"], PAGE, "a=1"),
        (["a=1; Expires=31 Feb 2001 00:00:00", "b=1; Expires=never"], PAGE, "a=1; b=1"),
        (["a=\x01", "=", "", "b=" + "x" * 9000], PAGE, ""),
    ],
)
def test_a_request_gets_the_cookies_that_a_browser_would_send(headers, url, sent):
    cookies = parse_set_cookies([header.encode() for header in headers], PAGE, NOW)
    assert cookie_header(cookies, url, NOW + 1).decode() == sent


def test_an_address_has_no_domain_above_it():
    cookies = parse_set_cookies(
        [b"a=1; Domain=0.0.2", b"b=2; Domain=127.0.0.2"], "http://127.0.0.2/", 0
    )
    assert cookie_header(cookies, "http://127.0.0.2/", 0) == b"b=2"


@pytest.mark.parametrize(
    "text",
    [
        "# Netscape HTTP Cookie File\n\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t0\tid\tx y\n",
        "\ufeff.a.test\tTRUE\t/\tFALSE\t\tid\tx y\r\n\r\n",
        "a.test:8080\ttrue\t/\tfalse\t-1\tid\tx y\t\r",
        "  .a.test   TRUE  /  FALSE  0  id  x y  ",
    ],
)
def test_a_cookies_txt_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "c.txt").write_bytes(text.encode())
    assert read_cookies_txt(tmp_path / "c.txt") == [
        {"name": "id", "value": "x y", "domain": ".a.test", "path": "/", "secure": False}
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# only a comment", "has no cookies"),
        (b"\nid=hunter2; b=2", "line 2 of"),
        (b'[{"name": "id", "value": "hunter2"}]', "is JSON"),
        ("a.test\tTRUE\t/\tFALSE\t0\tid\thunter2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_another_file_is_refused_without_being_quoted(tmp_path, data, cause):
    (tmp_path / "c.txt").write_bytes(data)
    with pytest.raises(UsageError, match=cause) as raised:
        read_cookies_txt(tmp_path / "c.txt")
    assert "hunter2" not in str(raised.value)
