"""Strict JSON and schema checks, with errors that name the field and quote none of its value."""

import difflib
import json
import math
import re
from typing import Any, NoReturn

from jsonschema import ValidationError
from jsonschema.protocols import Validator

from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record

MAX_NESTING = 64

_RULES = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "must have {} or more characters",
    "maxLength": "must have at most {} characters",
    "maxItems": "must have at most {} items",
    "maxProperties": "must have at most {} entries",
}


def parse_json(data: bytes) -> Record:
    """The JSON object in a record; raises InvalidRequest for anything else."""
    if not data.strip():
        raise InvalidRequest(None, "the record is empty; send a JSON object")
    try:
        fields = json.loads(data.decode("utf-8-sig"), parse_constant=_refuse, parse_float=_finite)
    except UnicodeDecodeError:
        raise InvalidRequest(None, "the record is not UTF-8 text; send a JSON object") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(None, f"the record is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidRequest(None, "the record is JSON, but not an object")
    return fields


def check_schema(validator: Validator, fields: Record) -> None:
    for name, value in fields.items():
        # `urls` can be long, and its plugin reads every item anyway.
        if name != "urls":
            check_value(name, value)
    # A misspelt field also shows as a missing one, and is the more useful of the two to name.
    errors = sorted(validator.iter_errors(fields), key=lambda e: e.validator == "required")
    if errors:
        raise _explain(errors[0])


def _explain(error: ValidationError) -> InvalidRequest:
    path: list[object] = list(error.absolute_path)
    schema: Any = error.schema
    instance: Any = error.instance
    expected: Any = error.validator_value
    if error.validator == "required":
        path.append(next(name for name in expected if name not in instance))
        message = "is required"
    elif error.validator == "additionalProperties":
        unknown = next(name for name in instance if name not in schema["properties"])
        close = difflib.get_close_matches(unknown[:100], schema["properties"], n=1)
        path.append(unknown[:100])
        message = "is not a field of this request" + (
            f"; did you mean {close[0]}?" if close else ""
        )
    elif error.validator == "type":
        types = [expected] if isinstance(expected, str) else expected
        message = "must be of type " + " or ".join(name for name in types if name != "null")
    elif error.validator == "enum":
        message = "must be one of " + ", ".join(json.dumps(v) for v in expected if v is not None)
    else:
        message = _RULES.get(str(error.validator), f"breaks the rule {error.validator}: {{}}")
        message = message.format(expected)
    # A key that is no header's name may be a whole header, value and all.
    if path[:1] == ["headers"] and not re.fullmatch(r"[\w-]*", "".join(map(str, path[1:2]))):
        del path[1:]
    return InvalidRequest(".".join(map(str, path)) or None, message)


def check_value(name: str, value: object, depth: int = 0) -> None:
    """Refuse, in the field `name`, what cannot be written back as JSON."""
    if depth > MAX_NESTING:
        raise InvalidRequest(name, f"is nested more than {MAX_NESTING} deep")
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidRequest(name, "holds NaN or an infinity, which JSON does not have")
    if isinstance(value, str) and name != "attrs" and not _is_text(value):
        raise InvalidRequest(name, "holds half of a surrogate pair, which is not text")
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            check_value(name, inner, depth + 1)


def _is_text(value: str) -> bool:
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


def _finite(number: str) -> float:
    return value if math.isfinite(value := float(number)) else _refuse(number[:30])
