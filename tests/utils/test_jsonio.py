import math

import pytest

from crawlfleet.utils.jsonio import encode, encode_page

EVERY_CHARACTER = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF)


@pytest.mark.parametrize(
    "record",
    [
        {"body": EVERY_CHARACTER},
        {"body": "half of \ud83d a pair", "status_code": 200},
        {"attrs": {"note": "\udc00"}, "\ud800": None},
        {"attrs": {"id": 2**70, "sizes": (1e16, 1e-7, -0.0)}, "count": -(2**64), "ok": True},
        {1: "a name that is a number"},
        {},
    ],
    ids=["characters", "surrogate", "nested surrogate", "numbers", "name", "empty"],
)
def test_a_page_is_encoded_to_the_same_bytes_as_any_record(record):
    assert encode_page(record) == encode(record)


@pytest.mark.parametrize("value", [math.nan, [math.inf], {"score": -math.inf}])
def test_a_page_with_a_number_that_json_lacks_is_refused(value):
    with pytest.raises(OverflowError):
        encode_page({"body": "text", "attrs": value})
