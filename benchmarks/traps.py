"""Traps end within 2,000 fetches, and real sites lose no page: four crawlers, no depth limit.

Fetches are counted in the site's own log. `--quick` takes one site of each kind.
"""

import argparse
import itertools
import re

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from benchmarks.web import MANUALS, manual_root
from tests.support.fleet import Fleet
from tests.support.processes import wait_for
from tests.support.trap_sites import FINITE, TRAPS
from tests.support.web_server import WebServer, directory

MOST_FETCHES = 2000
_numbers = itertools.count()
verdicts = Verdicts()


def crawl(fleet: Fleet, handler, most: int = 50_000, **fields) -> tuple[list[str], dict | None]:
    """The paths fetched, and the skips; None for those if it was stopped after `most` fetches."""
    crawlid = f"crawl-{next(_numbers)}"
    with WebServer(handler) as site:
        scope = {"maxdepth": -1, "allow_regex": ["^" + re.escape(site.url("/"))]}
        fleet.feed(site.url("/"), crawlid=crawlid, obey_robots=False, **scope | fields)

        def ended():
            fleet.pages.clear()
            return fleet.of_action("finished", crawlid=crawlid) or len(site.log) > most

        wait_for(ended, 900)
        events = fleet.of_action("finished", crawlid=crawlid)
        if not events:
            fleet.ask("stop", crawlid=crawlid)
        return [request.path for request in site.log], events[0]["skipped"] if events else None


def check_trap(fleet: Fleet, name: str) -> None:
    paths, skipped = crawl(fleet, TRAPS[name], 2 * MOST_FETCHES)
    verdicts.report(name, f"{len(paths):6} fetches, skipped {skipped}", len(paths) <= MOST_FETCHES)


def check_finite(fleet: Fleet, name: str, size: int) -> None:
    handler, pages = FINITE[name](size)
    fetched = len(set(crawl(fleet, handler)[0]))
    verdicts.report(name, f"{fetched:6} of {pages} pages", fetched == pages)


def check_manual(fleet: Fleet, name: str) -> None:
    handler = directory(manual_root(name))
    every = set(crawl(fleet, handler, trap_defence=False)[0])
    fetched = set(crawl(fleet, handler)[0])
    verdicts.report(name, f"{len(fetched):6} of {len(every)} pages", fetched == every)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", default="", help="a regular expression for the sites' names")
    options = parser.parse_args()
    sizes = {name: 20_000 if name == "catalogue" else 2000 for name in FINITE}

    def chosen(names):
        names = [name for name in names if re.search(options.only, name)]
        return names[:1] if options.quick else names

    with staged_fleet(4, domain_concurrency=16, concurrency=4) as fleet:
        for name in chosen(TRAPS):
            check_trap(fleet, name)
        for name in chosen(FINITE):
            check_finite(fleet, name, 1000 if options.quick else sizes[name])
        for name in chosen(MANUALS):
            check_manual(fleet, name)
    verdicts.exit()


if __name__ == "__main__":
    main()
