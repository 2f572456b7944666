"""A crawler with more work than its budget allows keeps to CPU_PERCENT and to BANDWIDTH.

CPU is read from the operating system and bytes from the site's log. Idle, with every budget set, a
crawler is to use under 1% of a core.
"""

import argparse
import time

import psutil

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from tests.support.processes import wait_for
from tests.support.web_server import Response, WebServer

PAGE = Response("<p>" + "word " * 10_000, delay=0.02)
CASES = [
    ("CPU_PERCENT=30", {"cpu_percent": 30}, "cpu", 30),
    ("CPU_PERCENT=10", {"cpu_percent": 10}, "cpu", 10),
    ("BANDWIDTH=2MB/s", {"bandwidth": "2MB/s"}, "kB/s", 2000),
    ("BANDWIDTH=200kB/s", {"bandwidth": "200kB/s"}, "kB/s", 200),
]
verdicts = Verdicts()


def measure(pid: int, site: WebServer, seconds: float) -> dict[str, float]:
    process, fetches, start = psutil.Process(pid), len(site.log), time.monotonic()
    process.cpu_percent()
    time.sleep(seconds)
    kilobytes = (len(site.log) - fetches) * len(PAGE.encode("GET")) / 1000
    return {"cpu": process.cpu_percent(), "kB/s": kilobytes / (time.monotonic() - start)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 8 if parser.parse_args().quick else 20
    with staged_fleet(0, domain_concurrency=128) as fleet, WebServer(lambda _: PAGE) as site:
        [crawler] = fleet.start("crawler", cpu_percent=30, bandwidth="2MB/s", lag_group="reader")
        fleet.wait_for_crawlers(1)
        time.sleep(3)
        idle = measure(crawler.pid, site, seconds)["cpu"]
        verdicts.report("idle", f"{idle:.1f} cpu", idle < 1)
        for batch in range(4):
            fleet.feed([site.url(f"/{batch}/{n}") for n in range(5000)], obey_robots=False)
        for name, settings, unit, budget in CASES:
            crawler.terminate()
            crawler.wait()
            site.log.clear()
            fleet.pages.clear()
            [crawler] = fleet.start("crawler", **settings)
            wait_for(lambda: site.log)
            used = measure(crawler.pid, site, seconds)[unit]
            verdicts.report(name, f"{used:.1f} {unit}", 0.7 * budget <= used <= 1.1 * budget)
    verdicts.exit()


if __name__ == "__main__":
    main()
