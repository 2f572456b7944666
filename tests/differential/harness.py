"""Runs a small Scrapy project under `scrapy crawl` and under `crawlfleet crawl`, and compares.

    def test_a_page_gives_an_item(both, site):
        site.routes["/"] = "<h1>Hello</h1>"
        scrapy, one, two = both.agree(Project('''
            class Case(scrapy.Spider):
                name = "case"
                start_urls = [SITE + "/"]

                def parse(self, response):
                    yield {"heading": response.css("h1::text").get()}
        '''))
        assert scrapy.items == [{"heading": "Hello"}]

Always assert something about Scrapy's result, so that two empty results cannot pass as equal.
`site.log` is emptied before each run, so a route that must fail once can count its requests there.
"""

import csv
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.support.fleet import CRAWLFLEET, json_lines
from tests.support.servers import unavailable
from tests.support.web_server import Request, WebServer

ASPECTS = ("items", "files", "reasons", "requests")


@dataclass(frozen=True)
class Project:
    """A Scrapy project whose spider is named `case`. What it writes under `out/` is compared."""

    code: str
    """The module `shop.code`, in which `scrapy` and `SITE`, the site's origin, are defined."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    arguments: Sequence[str] = ()
    """Flags that both commands get, such as `-a` and `-s`."""
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Further files, by their path in the project."""
    needs: Sequence[str] = ()
    """Modules that only `make differential` installs."""
    shared: bool = True
    """Whether two workers must give the same result."""


@dataclass
class Result:
    """What one run did."""

    folder: Path
    exit_code: int
    stderr: str
    seconds: float
    items: list[Any]
    """Sorted. crawlfleet's are those of its output, and Scrapy's those that it signalled."""
    failures: list[Any]
    """crawlfleet's failure records."""
    closings: list[Any]
    """The `reason` and `stats` of each spider that was closed."""
    log: list[Request]

    @property
    def reasons(self) -> set[str]:
        return {closing["reason"] for closing in self.closings}

    @property
    def requests(self) -> Counter[tuple[str, str, bytes]]:
        """Without robots.txt, which crawlfleet reads whatever the project says."""
        seen = (r for r in self.log if not r.path.endswith("/robots.txt"))
        return Counter((request.method, request.path, request.body) for request in seen)

    @property
    def paths(self) -> list[str]:
        return sorted(path for _, path, _ in self.requests.elements())

    @property
    def files(self) -> dict[str, Any]:
        """The files under `out/`: the sorted rows of a feed, or the bytes of any other."""
        out = self.folder / "out"
        return {str(p.relative_to(out)): _content(p) for p in out.rglob("*") if p.is_file()}

    def stat(self, name: str) -> float:
        """The sum over the workers."""
        return sum(closing["stats"].get(name, 0) for closing in self.closings)


class Comparison:
    """The fixture `both`. Each run has a fresh copy of the project, and the same site."""

    def __init__(self, site: WebServer, root: Path) -> None:
        self._site = site
        self._root = root
        self._runs = 0
        self.origin = site.url("", "127.0.0.1")

    def agree(self, project: Project, *, ignore: Collection[str] = ()) -> list[Result]:
        """Assert that all runs agree, and return Scrapy's, one worker's and two workers' results.

        `ignore` names those of `ASPECTS` that differ even between two runs of Scrapy.
        """
        results = [self.scrapy(project)]
        assert results[0].exit_code == 0, results[0].stderr
        for workers in (1, 2) if project.shared else (1,):
            results.append(ours := self.crawlfleet(project, "--workers", str(workers)))
            for aspect in ASPECTS:
                if aspect not in ignore:
                    found, expected = getattr(ours, aspect), getattr(results[0], aspect)
                    assert found == expected, f"{aspect}, {workers} worker(s)\n{ours.stderr}"
        return results

    def scrapy(self, project: Project, *flags: str) -> Result:
        return self._run(project, [sys.executable, "-m", "scrapy", "crawl", "case", *flags], False)

    def crawlfleet(self, project: Project, *flags: str) -> Result:
        """crawlfleet's own rate is off, unless `project.env` or a flag sets it."""
        command = [*CRAWLFLEET, "crawl", "--spider", "case", "-o", "records.jsonl", *flags]
        return self._run(project, command, True)

    def write(self, project: Project) -> Path:
        """A new copy of the project, for a test that runs a command of its own in `environment`."""
        for module in project.needs:
            if not importlib.util.find_spec(module):
                unavailable(f"{module} is not installed; run `make differential`")
        self._runs += 1
        folder = self._root / f"run{self._runs}"
        settings = {
            "SPIDER_MODULES": ["shop.code"],
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            **project.settings,
        }
        settings["EXTENSIONS"] = {**settings.get("EXTENSIONS", {}), "shop.witness.Witness": 0}
        files = {
            "scrapy.cfg": "[settings]\ndefault = shop.settings\n",
            "shop/__init__.py": "",
            "shop/settings.py": "".join(f"{k} = {v!r}\n" for k, v in settings.items()),
            "shop/code.py": f"import scrapy\nSITE = {self.origin!r}\n"
            + textwrap.dedent(project.code),
            **project.files,
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text))
        shutil.copy(Path(__file__).with_name("witness.py"), folder / "shop")
        (folder / "out").mkdir(exist_ok=True)
        (folder / "witnessed").mkdir()
        return folder

    def environment(self, project: Project, folder: Path) -> dict[str, str]:
        return {
            **os.environ,
            "WITNESS": str(folder / "witnessed"),
            # Scrapy's cookie middleware would download the list of public suffixes.
            "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
            "CRAWLFLEET_ALLOW_NETWORKS": "127.0.0.0/8",
            "CRAWLFLEET_RATE": "none",
            "CRAWLFLEET_RETRY_SECONDS": "0.1",
            **project.env,
        }

    def _run(self, project: Project, command: list[Any], ours: bool) -> Result:
        folder = self.write(project)
        self._site.log.clear()
        started = time.monotonic()
        done = subprocess.run(
            [*command, *project.arguments],
            cwd=folder,
            env=self.environment(project, folder),
            capture_output=True,
            text=True,
            timeout=120,
        )
        events = witnessed(folder)
        output = folder / "records.jsonl"
        records = json_lines(output.read_text()) if output.exists() else []
        return Result(
            folder,
            done.returncode,
            done.stderr,
            time.monotonic() - started,
            in_order(line["item"] for line in (records if ours else events) if "item" in line),
            [record for record in records if "error" in record],
            [event for event in events if "reason" in event],
            list(self._site.log),
        )


def witnessed(folder: Path) -> list[Any]:
    """What the project's `Witness` has written so far."""
    files = (folder / "witnessed").iterdir()
    return [event for file in files for event in json_lines(file.read_text())]


def in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(values, key=lambda value: json.dumps(value, sort_keys=True))


def _content(file: Path) -> Any:
    match file.suffix:
        case ".jsonl":
            return in_order(json_lines(file.read_text()))
        case ".json":
            value = json.loads(file.read_text())
            return in_order(value) if isinstance(value, list) else value
        case ".csv":
            return in_order(csv.DictReader(file.read_text().splitlines()))
    return file.read_bytes()
