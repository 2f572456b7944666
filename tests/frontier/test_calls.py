"""The boundary between Python and Lua: its types, its error messages and its linter."""

import inspect
import re
import typing

import pytest
from redis.exceptions import ResponseError
from typing_extensions import is_typeddict

from crawlfleet.frontier import calls, scripts
from crawlfleet.frontier.rules import default_policy
from crawlfleet.frontier.scripts import Line
from crawlfleet.frontier.store import open_store
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.settings import Settings
from tests.support import luacheck
from tests.support.luacheck import LUA
from tests.support.servers import CHECKOUT, unavailable

SCRIPTS = sorted(path.stem for path in LUA.glob("*.lua"))
each_script = pytest.mark.parametrize("name", SCRIPTS)


def declared(name: str) -> tuple[dict, dict]:
    """The types of a script's input fields, and of its reply's."""
    inputs = typing.get_type_hints(inspect.unwrap(getattr(calls, name)))
    # This one is for `Store.run`, and is not sent.
    inputs.pop("when_full", None)
    return inputs, typing.get_type_hints(inputs.pop("return"))


def code_of(name: str) -> str:
    return re.sub(r"--.*", "", "\n".join(line.text for line in scripts.joined_lines(name)))


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def replies_of(name: str) -> list[set[str]]:
    """The field names of each `reply({...})`."""
    code, replies = code_of(name), []
    for start in re.finditer(r"return reply\(", code):
        assert code[start.end()] == "{", "give `reply` a table literal, so that it can be checked"
        depth, fields = 0, set()
        for token in re.finditer(r"[{}]|(\w+) = ", code[start.end() :]):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
            if depth == 1 and token[1]:
                fields.add(token[1])
        replies.append(fields)
    return replies


def nested_fields(kind) -> set[str]:
    if is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        return set(hints).union(*map(nested_fields, hints.values()))
    return set().union(*map(nested_fields, typing.get_args(kind)))


def line_of(file: str, text: str) -> str:
    lines = (LUA / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{file}:{number}"


def test_every_script_has_a_typed_function_and_no_other_code_runs_one():
    functions = [name for name, value in vars(calls).items() if hasattr(value, "__wrapped__")]
    assert sorted(name for name in functions if name.islower()) == SCRIPTS
    sources = (CHECKOUT / "crawlfleet").rglob("*.py")
    assert [path.name for path in sources if "store.run(" in path.read_text()] == ["calls.py"]


@each_script
def test_a_function_takes_exactly_the_fields_that_its_script_reads(name):
    assert set(declared(name)[0]) == set(re.findall(r"\binput\.(\w+)", code_of(name)))
    assert "input[" not in code_of(name)
    # A declaration is never run, so any other default would not be sent.
    parameters = inspect.signature(getattr(calls, name)).parameters.values()
    assert all(p.kind is p.KEYWORD_ONLY and p.default in (p.empty, None) for p in parameters)


@each_script
def test_a_reply_type_has_the_fields_that_its_script_returns(name):
    reply = typing.get_type_hints(inspect.unwrap(getattr(calls, name)))["return"]
    returned = replies_of(name)
    assert set().union(*returned) == set(declared(name)[1])
    assert all(getattr(reply, "__required_keys__", set()) <= fields for fields in returned)


@each_script
def test_a_header_names_every_field_of_the_input_and_of_the_reply(name):
    header = re.match(r"(--.*\n)+", (LUA / f"{name}.lua").read_text())[0]
    before, _, out = header.partition("-- Out:")
    inputs, reply = declared(name)
    assert set(inputs) <= words(before.partition("-- In:")[2])
    assert set(reply) <= words(out)


def test_every_field_of_a_nested_type_is_used_by_a_script_that_has_that_type():
    used, fields = {}, {}
    for name in SCRIPTS:
        for kind in (kind for part in declared(name) for kind in part.values()):
            fields[kind] = nested_fields(kind)
            used.setdefault(kind, set()).update(words(code_of(name)))
    assert {kind: unused for kind in fields if (unused := fields[kind] - used[kind])} == {}


async def test_an_error_in_a_script_names_the_file_and_line(redis_url):
    policy = default_policy(Settings(), "link")
    async with open_store(redis_url) as store:
        with pytest.raises(ResponseError) as in_script:
            await calls.read_queue(store, 0, spider="link", domain="a.test", count="many")
        with pytest.raises(ResponseError) as in_include:
            await calls.read_tuning(store, 0, domain="a.test", policy=policy | {"scope": {}})
        await store.redis.set(store.tags[0] + "cf/rules", "not a hash")
        with pytest.raises(ResponseError, match="WRONGTYPE") as in_command:
            await calls.read_tuning(store, 0, domain="a.test", policy=policy)

    assert str(in_script.value).startswith(line_of("read_queue.lua", "input.count - 1") + ":")
    assert str(in_include.value).startswith(line_of("include/limits.lua", "policy.scope") + ":")
    assert line_of("include/limits.lua", "key('rules')") + "." in str(in_command.value)
    assert "user_script" not in f"{in_script.value}{in_include.value}{in_command.value}"


def test_luacheck_finds_undefined_and_unused_names_across_includes():
    try:
        command = luacheck.luacheck_command()
    except CrawlfleetError as error:
        unavailable(error)
    include = [
        Line("include/shared.lua", 7, "local function used_by_one() return redis end"),
        Line("include/shared.lua", 8, "local used_by_none = 1"),
    ]
    joined = {
        "one": [*include, Line("one.lua", 3, "return used_by_one()")],
        "two": [*include, Line("two.lua", 4, "return misspelt()")],
    }
    assert luacheck.check(command, joined) == [
        "include/shared.lua:8: (W211) unused variable 'used_by_none'",
        "two.lua:4: (W113) accessing undefined variable 'misspelt'",
    ]


@pytest.mark.parametrize(("ci", "status"), [("true", 1), ("", 0)])
def test_lint_without_luacheck_fails_only_in_ci(ci, status, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    assert luacheck.main() == status
    assert "luacheck is not on PATH" in capsys.readouterr().err
