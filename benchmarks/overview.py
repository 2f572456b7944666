"""The dashboard's overview stays quick with 100,000 domains and 2,000 crawls.

It is to take under half a second. Idle, the REST service is to use under 1% of a core.
"""

import argparse
import statistics
import time

import psutil

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from tests.support.processes import wait_for
from tests.support.rest import Rest, start_rest

verdicts = Verdicts()


def median_seconds(rest: Rest) -> float:
    times = []
    for _ in range(5):
        # Longer than the service shares one reading for.
        time.sleep(0.7)
        start = time.monotonic()
        rest.get("/overview")
        times.append(time.monotonic() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    domains, crawls, idle = (10_000, 100, 5) if parser.parse_args().quick else (100_000, 2000, 20)
    # With no crawler, nothing that is fed is fetched.
    with staged_fleet(0) as fleet:
        rest = start_rest(fleet)

        def measure(name: str, queued: int) -> None:
            def admitted() -> bool:
                time.sleep(0.5)
                return (rest.get("/overview").json["data"]["activity"] or {}).get(
                    "queued"
                ) == queued

            wait_for(admitted, 300)
            seconds = median_seconds(rest)
            verdicts.report(name, f"{seconds * 1000:.0f} ms", seconds < 0.5)

        measure("empty", 0)
        for start in range(0, domains, 1000):
            fleet.feed([f"site{n}.test" for n in range(start, start + 1000)])
        measure(f"{domains:,} domains", domains)
        for crawl in range(crawls):
            fleet.feed([f"site{crawl + n}.test" for n in range(10)], crawlid=f"crawl{crawl}")
        measure(f"and {crawls:,} crawls", domains + 10 * crawls)

        rest.ask({"appid": "app", "uuid": "warm", "stats": "rest"})
        process = psutil.Process(fleet.processes[-1].pid)
        process.cpu_percent()
        time.sleep(idle)
        cpu = process.cpu_percent()
        verdicts.report("idle", f"{cpu:.1f}% of a core", cpu < 1)
    verdicts.exit()


if __name__ == "__main__":
    main()
