"""Traps end within their bounds, and real sites lose no page: four crawlers, no depth limit.

Fetches are counted in the site's own log. `--quick` takes one site of each kind.
"""

import argparse
import itertools
import re

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from benchmarks.web import MANUALS, manual_root
from tests.support.fleet import Fleet
from tests.support.honest_sites import HONEST
from tests.support.processes import wait_for
from tests.support.trap_sites import FINITE, MORE_TRAPS, TRAPS
from tests.support.web_server import WebServer, directory

# Each trap must end within twice these fetches, the first release's median of three runs.
RELEASED_FETCHES = {
    "calendar, ?month=N": 597,
    "calendar, /year/month/day/": 888,
    "calendar, timestamps": 644,
    "growing path, one segment": 5,
    "growing path, relative menu": 664,
    "growing path, random segments": 494,
    "facets in the query": 1338,
    "facets in the path": 1219,
    "sessions, hex": 823,
    "sessions, base64": 935,
    "sessions, 24 letters": 847,
    "sessions, 6 letters": 859,
    "sessions, kept until home": 985,
}
# For the traps that have been added since. The calendar of month names takes three fetches a month.
MOST_FETCHES = 2000
BOUNDS = {name: 2 * fetches for name, fetches in RELEASED_FETCHES.items()}
BOUNDS["calendar, month names"] = 3300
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
    bound = BOUNDS.get(name, MOST_FETCHES)
    paths, skipped = crawl(fleet, (TRAPS | MORE_TRAPS)[name], 2 * bound)
    figures = f"{len(paths):6} fetches, at most {bound}; skipped {skipped}"
    verdicts.report(name, figures, len(paths) <= bound and bool(skipped))


def check_honest(fleet: Fleet, name: str) -> None:
    site = HONEST[name]()
    paths, _ = crawl(fleet, site.handler, 20_000)
    found = [number for number, path in enumerate(paths, 1) if path in site.pages]
    got = len(site.pages.intersection(paths))
    figures = (
        f"{got:6} of {len(site.pages)} pages, by fetch {max(found, default=0)} of {len(paths)}"
    )
    verdicts.report(name, figures, got == len(site.pages))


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
        for name in chosen(TRAPS | MORE_TRAPS):
            check_trap(fleet, name)
        for name in chosen(HONEST):
            check_honest(fleet, name)
        for name in chosen(FINITE):
            check_finite(fleet, name, 1000 if options.quick else sizes[name])
        for name in chosen(MANUALS):
            check_manual(fleet, name)
    verdicts.exit()


if __name__ == "__main__":
    main()
