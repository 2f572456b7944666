import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlfleet.net.errors import FetchError
from crawlfleet.net.parser import MAX_HEAD_BYTES, ReplyParser

OK = b"HTTP/1.1 200 OK\r\n"
HI = b"Content-Length: 2\r\n\r\nhi"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
WHOLE = {
    "length twice": OK + b"Content-Length: 2\r\n" + HI,
    "length as a list": OK + b"Content-Length: 2, 2\r\n\r\nhi",
    "bad length": OK + b"Content-Length: -1\r\n\r\nhi",
    "long header": OK + b"X: " + b"x" * 20_000 + b"\r\n" + HI,
    "bare LF": b"HTTP/1.1 200 OK\nContent-Length: 2\n\nhi",
    "no colon": OK + b"oops\r\n" + HI,
    "no reason": b"HTTP/1.1 200\r\n" + HI,
    "no headers": b"HTTP/1.0 200 OK\r\n\r\nhi",
    "junk first": b"\r\n\xef\xbb\xbfhttp/1.1  200 OK\r\n" + HI,
    "interim": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + OK + HI,
    "too much": OK + HI + b"extra",
    "chunks": CHUNKED + b"1;x=y\r\nh\r\n1 \ni\n0\r\nTrailer: x\r\n\r\n",
    "no final blank line": CHUNKED + b"2\r\nhi\r\n0\r\n",
    "chunks beat length": OK + b"Content-Length: 1\r\n" + CHUNKED[17:] + b"2\r\nhi\r\n0\r\n\r\n",
}


def parse(data, step=2**20, max_bytes=100):
    parser = ReplyParser(head_only=False, max_bytes=max_bytes)
    for at in range(0, len(data), step):
        if reply := parser.feed(data[at : at + step]):
            return reply
    return parser.end(clean=True)


@pytest.mark.parametrize("step", [1, 2**20])
@pytest.mark.parametrize("name", WHOLE)
def test_what_a_browser_opens_is_read(name, step):
    reply = parse(WHOLE[name], step)
    assert (reply.status, reply.reason, reply.body, reply.truncated) == (200, "OK", b"hi", False)


def test_headers_keep_their_bytes_case_and_order():
    reply = parse(OK + b"X-Note: \x93hi\x94\r\nA b : 1\r\n\t2\r\nx-note:\r\n\r\n")
    assert reply.headers == [(b"X-Note", b"\x93hi\x94"), (b"A b", b"1 2"), (b"x-note", b"")]


@pytest.mark.parametrize(
    "data",
    [
        OK + b"Content-Length: 9\r\n\r\nhi",
        CHUNKED + b"9\r\nhi",
        CHUNKED + b"2\r\nhi\r\n",
        CHUNKED + b"2\r\nhi\r\nnonsense\r\n",
        CHUNKED + b"2\r\nhi\r\n" + b"1" * 20_000,
    ],
    ids=range(5),
)
def test_a_cut_body_is_marked(data):
    reply = parse(data)
    assert (reply.body, reply.truncated) == (b"hi", True)


@pytest.mark.parametrize("name", ["no reason", "no headers", "chunks"])
def test_only_a_body_over_the_limit_is_cut(name):
    assert not parse(WHOLE[name], max_bytes=2).truncated
    reply = parse(WHOLE[name], max_bytes=1)
    assert (reply.body, reply.truncated) == (b"h", True)


def test_headers_that_end_with_the_connection_are_a_cut_reply():
    reply = parse(b"HTTP/1.1 301 Moved\r\nLocation: /x\r\n")
    assert (reply.status, reply.headers, reply.truncated) == (301, [(b"Location", b"/x")], True)


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"SSH-2.0-OpenSSH\r\n", "protocol"),
        (b"HTTP/1.1 OK\r\n\r\n", "protocol"),
        (OK + b"Content-Le", "protocol"),
        (OK + b"Content-Length: 1\r\n" + HI, "protocol"),
        (OK + b"X: " + b"x" * MAX_HEAD_BYTES, "too_large"),
        (b"HTTP/1.1 100 Continue\r\n\r\n" * 11_000, "too_large"),
    ],
    ids=range(6),
)
def test_what_no_browser_opens_fails_with_its_kind(data, kind):
    with pytest.raises(FetchError) as caught:
        parse(data, step=4096)
    assert caught.value.kind == kind


PIECES = [OK, CHUNKED, HI, b"\r\n", b"\n", b" ", b"0", b"2", b":", b"HTTP/1.1 100\n", b"HTTP"]
pieces = st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=12).map(b"".join)


@settings(max_examples=500)
@given(st.sampled_from([b"", OK, CHUNKED]), pieces, st.integers(1, 9))
def test_any_bytes_give_the_same_reply_or_fetch_error_however_they_are_split(start, rest, step):
    def outcome(step):
        try:
            return parse(start + rest, step, max_bytes=20)
        except FetchError as error:
            return error.kind

    assert outcome(step) == outcome(2**20)
