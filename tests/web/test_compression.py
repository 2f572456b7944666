import gzip
import random
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.compression import ACCEPT_ENCODING, decompress, zstd

LIMIT = 1_000_000
PAGE = b"<html>" + random.Random(1).randbytes(200_000).hex().encode()
CODERS = [
    (b"gzip", gzip.compress),
    (b"X-Gzip", gzip.compress),
    (b"deflate", zlib.compress),
    (b"deflate", lambda data: zlib.compress(data, wbits=-15)),
    (b"deflate", gzip.compress),
    (b"br", lambda data: brotli.compress(data, quality=4)),
    (b"zstd", zstd.compress),
]
each_coder = pytest.mark.parametrize(("coding", "compress"), CODERS)


@each_coder
def test_a_body_is_restored_up_to_the_limit(coding, compress):
    body = compress(PAGE)
    assert decompress(body, [coding], len(PAGE)) == (PAGE, False)
    assert decompress(body, [coding], len(PAGE) - 1) == (PAGE[:-1], True)
    assert decompress(compress(b""), [coding], LIMIT) == (b"", False)


@each_coder
def test_a_cut_stream_gives_what_came(coding, compress):
    content, truncated = decompress(compress(PAGE)[:-20_000], [coding], LIMIT)
    assert truncated
    assert PAGE.startswith(content)
    assert len(content) > 100_000


@each_coder
def test_a_bomb_is_cut_at_the_limit(coding, compress):
    assert decompress(compress(bytes(20 * LIMIT)), [coding], LIMIT) == (bytes(LIMIT), True)


@pytest.mark.parametrize("coding", [*ACCEPT_ENCODING.split(b", "), b"identity", b"utf-8"])
def test_a_mislabelled_plain_body_passes_through(coding):
    for body in (
        PAGE,
        b"",
        b"hello",
        b"<!DOCTYPE html>",
        b'{"a": 1}',
        b"\n\n<p>",
        b"User-agent: *",
    ):
        assert decompress(body, [coding], LIMIT) == (body, False)


def test_stacked_codings_are_undone_last_first():
    body = zstd.compress(gzip.compress(zlib.compress(PAGE)))
    assert decompress(body, [b"deflate, gzip", b"identity", b"zstd"], LIMIT) == (PAGE, False)


@pytest.mark.parametrize(("coding", "compress"), [CODERS[0], CODERS[-1]])
def test_every_member_is_read_and_trailing_junk_ignored(coding, compress):
    body = compress(PAGE) + compress(b"end") + b"\r\n"
    assert decompress(body, [coding], LIMIT) == (PAGE + b"end", False)


def test_a_wrong_checksum_loses_no_content():
    assert decompress(gzip.compress(PAGE)[:-8] + bytes(8), [b"gzip"], LIMIT) == (PAGE, True)


@each_coder
@given(cut=st.integers(0, 60), junk=st.binary())
def test_any_bytes_stay_within_the_limit(coding, compress, cut, junk):
    content, _ = decompress(compress(PAGE[:200])[:cut] + junk, [coding, junk], 100)
    assert len(content) <= 100
