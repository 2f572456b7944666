"""Matches each page's links with the records of their targets, in a database on disk."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from crawlfleet.check.verdicts import Result, Verdict, of_failure, of_status
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.domains import site_at
from crawlfleet.web.fingerprints import Fingerprinter
from crawlfleet.web.urls import origin_of, without_login

_MAX_REDIRECTS = 40
_LEFT_OUT = Verdict(Result.UNCHECKED, "the crawl left it out")
_NO_ANSWER = Verdict(Result.UNKNOWN, "no final answer in time, as after a 429 or a time-out")
# Of several records that tell of one URL, the first of these counts, and then the latest.
_OWN_PAGE, _PAGE_BEHIND_REDIRECT, _FAILURE, _REDIRECT, _OUT_OF_SCOPE = range(5)
_TABLES = """
    CREATE TABLE answers (id INTEGER PRIMARY KEY, url, status, error, redirects_to, has_anchors);
    CREATE TABLE urls (key PRIMARY KEY, rank, answer) WITHOUT ROWID;
    CREATE TABLE anchors (answer, name, PRIMARY KEY (answer, name)) WITHOUT ROWID;
    CREATE TABLE origins (origin PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE problems (
        result, url, page, kind, reason, text, PRIMARY KEY (result, url, page)
    ) WITHOUT ROWID;
    CREATE TABLE checked (key PRIMARY KEY) WITHOUT ROWID;
"""


class Problem(NamedTuple):
    """One link on one page that is not known to work."""

    kind: str
    """`link`, `anchor`, or what the asset is."""
    result: str
    reason: str
    url: str
    page: str
    """Empty for a seed."""
    text: str


class _Target(NamedTuple):
    """Where a URL ends, after any redirects."""

    verdict: Verdict
    answer: int = 0
    url: str = ""
    has_anchors: bool | None = None
    """None for what is no HTML, and false if the page may have more than its record lists."""


class Report:
    """Reads the records twice. Call `close` when it is no longer needed."""

    def __init__(self, ignored_parameters: Sequence[str], *, gave_up: bool = False) -> None:
        """With `gave_up`, the crawl was ended while requests were still waiting."""
        self._no_record = _NO_ANSWER if gave_up else _LEFT_OUT
        self.pages = 0
        """How many pages had their links checked."""
        self._key = Fingerprinter(ignored_parameters)
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._run = self._database.execute
        self._target_of = lru_cache(maxsize=20_000)(self._find_target)

    def close(self) -> None:
        self._database.close()

    def read(self, records: Callable[[], Iterable[Record]]) -> None:
        for record in records():
            self._note_answer(record)
        for record in records():
            self._check_start(record)
            if references := record.get("references"):
                page = without_login(record["url"])
                for reference in references:
                    self._check(reference, page)
            self.pages += "references" in record and not record.get("asset")

    def problems(self, *results: Result) -> Iterator[Problem]:
        """By result, and then in the order of their URLs."""
        for result in results:
            query = "SELECT kind, result, reason, url, page, text FROM problems WHERE result = ?"
            yield from map(Problem._make, self._run(f"{query} ORDER BY url, page", (result,)))

    def count_urls(self) -> int:
        return int(self._run("SELECT count(*) FROM checked").fetchone()[0])

    def count_problems(self) -> Counter[str]:
        """The number of different URLs, by result."""
        query = "SELECT result, count(DISTINCT url) FROM problems GROUP BY result"
        return Counter(dict(self._run(query).fetchall()))

    def _note_answer(self, record: Record) -> None:
        url, error = record.get("response_url") or record["url"], record.get("error")
        has_anchors = _has_anchors(record)
        row = (url, record.get("status_code"), error and jsonio.encode(error))
        answer = self._run(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?)",
            (*row, record.get("redirects_to"), has_anchors),
        ).lastrowid
        names = ((answer, _stored(name)) for name in record.get("anchors") or ())
        self._database.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", names)
        if error:
            own = behind = _OUT_OF_SCOPE if error["kind"] == "out_of_scope" else _FAILURE
        else:
            self._run("INSERT OR IGNORE INTO origins VALUES (?)", (origin_of(url),))
            redirects = "redirects_to" in record
            own, behind = (_REDIRECT,) * 2 if redirects else (_OWN_PAGE, _PAGE_BEHIND_REDIRECT)
        for name, rank in [*((via, behind) for via in record["redirect_urls"]), (url, own)]:
            self._run(
                "INSERT INTO urls VALUES (?1, ?2, ?3) "
                "ON CONFLICT (key) DO UPDATE SET rank = ?2, answer = ?3 WHERE ?2 <= rank",
                (self._key(name), rank, answer),
            )

    def _find_target(self, url: str) -> _Target:
        key = self._key(url)
        for _ in range(_MAX_REDIRECTS):
            row = self._run(
                "SELECT answers.* FROM urls JOIN answers ON id = answer WHERE key = ?", (key,)
            ).fetchone()
            if row is None:
                return _Target(self._no_record)
            answer, final, status, error, redirects_to, has_anchors = row
            if not redirects_to:
                break
            key = self._key(redirects_to)
        else:
            return _Target(Verdict(Result.DEAD, "redirect_loop: its redirects lead in a circle"))
        self._run("INSERT OR IGNORE INTO checked VALUES (?)", (self._key(url),))
        if error:
            known = self._run("SELECT 1 FROM origins WHERE origin = ?", (origin_of(final),))
            verdict = of_failure(jsonio.decode(error), site_has_answered=bool(known.fetchone()))
        else:
            verdict = of_status(status)
        if self._key(final) != self._key(url):
            verdict = verdict._replace(reason=f"{verdict.reason} at {without_login(final)}")
        return _Target(verdict, answer, final, has_anchors)

    def _check_start(self, record: Record) -> None:
        """No page links to a seed, or to what only a sitemap lists."""
        is_start = record.get("depth") == 0 and not record.get("asset")
        if is_start or not record.get("found_on"):
            start = {"url": record["requested_url"], "fragment": "", "role": "link", "text": ""}
            self._check(start, record.get("found_on") or "")

    def _check(self, reference: Record, page: str) -> None:
        url, kind, fragment = reference["url"], reference["role"], reference["fragment"]
        if reference.get("invalid"):
            verdict = Verdict(Result.DEAD, "not a valid URL")
        else:
            verdict = (target := self._target_of(url)).verdict
            if verdict.result is Result.ALIVE:
                if not fragment or self._has_anchor(target, fragment):
                    return
                kind, verdict = "anchor", _missing_anchor(target, page)
            url = without_login(url) + (f"#{fragment}" if kind == "anchor" else "")
        row = (verdict.result, url, page, kind, verdict.reason, reference["text"])
        self._run("INSERT OR IGNORE INTO problems VALUES (?, ?, ?, ?, ?, ?)", [*map(_stored, row)])

    def _has_anchor(self, target: _Target, fragment: str) -> bool:
        """True as well for a fragment that names no element, such as a route or a PDF's page."""
        name = fragment.partition(":~:")[0]
        if target.has_anchors is None or name.lower() in ("", "top") or name[0] in "/!":
            return True
        query = "SELECT 1 FROM anchors WHERE answer = ? AND name IN (?, ?)"
        names = _stored(name), _stored(unquote(name))
        return self._run(query, (target.answer, *names)).fetchone() is not None


def _has_anchors(record: Record) -> bool | None:
    if "anchors" in record:
        return not record.get("needs_render") and not record.get("truncated")
    return False if "references" in record else None


def _missing_anchor(target: _Target, page: str) -> Verdict:
    if not target.has_anchors:
        return Verdict(Result.UNKNOWN, "no such anchor, but the page is cut, moved or not built")
    if site_at(target.url) != site_at(page):
        return Verdict(Result.UNKNOWN, "no such anchor, unless that site's scripts handle it")
    return Verdict(Result.DEAD, "no such anchor")


def _stored(text: str) -> str:
    """SQLite refuses lone surrogates."""
    return text.encode("utf-8", "replace").decode()
