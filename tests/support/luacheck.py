"""Runs luacheck on the frontier's scripts as Redis gets them, joined with their includes.

`make lint` runs this. Each finding is reported at its real file and line.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from crawlfleet.frontier import scripts
from crawlfleet.frontier.scripts import Line
from crawlfleet.local.downloads import cached
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.servers import unpack_debian

LUA = Path(scripts.__file__).with_name("lua")
PACKAGES = ["lua-check", "lua-argparse", "lua-filesystem", "lua5.1"]
OPTIONS = [
    *("--no-config", "--std", "lua51", "--max-line-length", "100"),
    *("--formatter", "plain", "--codes", "--no-color"),
    *("--read-globals", "redis", "cjson", "cmsgpack", "KEYS", "ARGV"),
]
FINDING = re.compile(r"(?P<script>\w+)\.lua:(?P<line>\d+):\d+: \((?P<code>\w+)\) (?P<text>.*)")


def luacheck_command() -> list[str]:
    """luacheck from PATH, else Debian's, unpacked into the user's cache."""
    if path := shutil.which("luacheck"):
        return [path]
    if not shutil.which("apt-get"):
        raise CrawlfleetError("luacheck is not on PATH, and there is no apt-get to fetch it")
    unpack = functools.partial(unpack_debian, PACKAGES)
    usr = cached("luacheck", "Debian's lua-check", "put luacheck on PATH", unpack) / "usr"
    modules = usr / "share/lua/5.1"
    (libraries,) = usr.glob("lib/*/lua/5.1")
    return [
        "env",
        f"LUA_PATH={modules}/?.lua;{modules}/?/init.lua",
        f"LUA_CPATH={libraries}/?.so",
        str(usr / "bin/lua5.1"),
        str(usr / "bin/luacheck"),
    ]


def check(command: list[str], joined: dict[str, list[Line]]) -> list[str]:
    """What luacheck finds in the joined scripts, each as `file:line: text`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in joined.items():
            Path(folder, f"{name}.lua").write_text("".join(line.text + "\n" for line in lines))
        files = [f"{name}.lua" for name in joined]
        result = subprocess.run(
            [*command, *files, *OPTIONS], cwd=folder, capture_output=True, text=True
        )
    found = [FINDING.fullmatch(line) for line in result.stdout.splitlines()]
    if result.stderr or not all(found) or (result.returncode and not found):
        raise RuntimeError(f"luacheck failed: {result.stderr}{result.stdout}")

    found_in = defaultdict(set)
    for finding in found:
        lines = joined[finding["script"]]
        # An error at the end of the input is reported on the line after the last.
        line = lines[min(int(finding["line"]), len(lines)) - 1]
        text = with_real_lines(finding["text"], lines)
        found_in[line.file, line.number, finding["code"], text].add(finding["script"])
    users = defaultdict(set)
    for name, lines in joined.items():
        for line in lines:
            users[line.file].add(name)
    # Codes W2xx and W3xx are for what is unused. In an include, that counts only if it is unused
    # in every script that has the include.
    return [
        f"{file}:{number}: ({code}) {text}"
        for (file, number, code, text), names in sorted(found_in.items())
        if not code.startswith(("W2", "W3")) or names == users[file]
    ]


def with_real_lines(text: str, lines: list[Line]) -> str:
    def real(place: re.Match[str]) -> str:
        line = lines[int(place[1]) - 1]
        return f"at {line.file}:{line.number}"

    return re.sub(r"on line (\d+)", real, text)


def main() -> int:
    try:
        command = luacheck_command()
    except CrawlfleetError as error:
        print(f"The Lua scripts were not checked: {error}", file=sys.stderr)
        return int(os.environ.get("CI") == "true")
    joined = {path.stem: scripts.joined_lines(path.stem) for path in LUA.glob("*.lua")}
    findings = check(command, joined)
    used = {line.file for lines in joined.values() for line in lines}
    includes = {f"include/{path.name}" for path in LUA.glob("include/*.lua")}
    findings += [f"{file}:1: no script includes this file" for file in sorted(includes - used)]
    for finding in findings:
        print(f"{os.path.relpath(LUA)}/{finding}")
    print(f"luacheck: {len(findings)} findings in {len(joined)} scripts")
    return int(bool(findings))


if __name__ == "__main__":
    sys.exit(main())
