"""Crawls a real DokuWiki of 100 public and 10 private pages, first as a guest and then signed in.

Every figure is from the wiki's side. It needs php-cli, php-xml and php-mbstring; the wiki itself
is unpacked from Debian's package, without root.
"""

import argparse
import json
import re
import sys

from benchmarks.dokuwiki_site import PASSWORD, PRIVATE, PUBLIC, USER, Wiki, running_wiki
from benchmarks.verdicts import Verdicts
from tests.support.fleet import command

MOST_FETCHES = 600
verdicts = Verdicts()


def crawl(wiki: Wiki, *, signed_in: bool) -> None:
    request: dict[str, object] = {"allow_regex": ["^" + re.escape(wiki.url)]}
    if signed_in:
        request["login"] = {
            "url": wiki.url + "doku.php?id=start&do=login",
            "fields": {"u": USER, "p": PASSWORD},
            "success": "Logged in as",
        }
    result = command(
        *("crawl", wiki.url, "-o", wiki.root / "pages.jsonl", "--request", json.dumps(request)),
        env={"CRAWLFLEET_RATE": "none", "CRAWLFLEET_ALLOW_NETWORKS": "127.0.0.1/32"},
        timeout=1800,
    )
    print(result.stderr.strip(), file=sys.stderr)
    result.check_returncode()


def check(*, signed_in: bool) -> None:
    with running_wiki() as wiki:
        before = wiki.contents()
        crawl(wiki, signed_in=signed_in)
        log, after = wiki.log(), wiki.contents()
    who = "signed in" if signed_in else "guest"
    wanted = {*PUBLIC, *PRIVATE} if signed_in else set(PUBLIC)
    first_shown: dict[str, int] = {}
    for number, fetch in enumerate(log, 1):
        if fetch.status == 200 and fetch.shown in wanted:
            first_shown.setdefault(fetch.shown, number)
    last = max(first_shown.values(), default=0)
    figures = f"{len(first_shown)} of {len(wanted)}, the last at fetch {last}"
    verdicts.report(f"{who}: pages", figures, first_shown.keys() == wanted)
    verdicts.report(f"{who}: fetches", str(len(log)), len(log) <= MOST_FETCHES)
    sign_outs = sum(fetch.asked == "logout" for fetch in log)
    verdicts.report(f"{who}: signed out", f"{sign_outs} times", not sign_outs)
    changed = sorted({name for name, _ in before.items() ^ after.items()})
    verdicts.report(f"{who}: files changed", f"{len(changed)} {' '.join(changed[:3])}", not changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["guest", "signed-in"])
    only = parser.parse_args().only
    if only != "signed-in":
        check(signed_in=False)
    if only != "guest":
        check(signed_in=True)
    verdicts.exit()


if __name__ == "__main__":
    main()
