"""With MAX_QUEUED=1000, four crawlers complete a crawl of 20,000 pages within the cap.

Redis is watched from outside, by the size of the site's queue.
"""

import argparse
import time

import redis

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from crawlfleet.frontier.admission import BATCH
from tests.support.sites import tree
from tests.support.web_server import WebServer

CAP, CRAWLERS, LONGEST_SECONDS = 1000, 4, 900
verdicts = Verdicts()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    pages = 3000 if parser.parse_args().quick else 20_000
    with (
        staged_fleet(CRAWLERS, max_queued=CAP, domain_concurrency=16, concurrency=4) as fleet,
        WebServer(tree(pages, fanout=20)) as site,
        redis.Redis.from_url(fleet.settings.redis_url) as client,
    ):
        fleet.feed(site.url("/p/0"), maxdepth=-1, obey_robots=False)
        most = spilled = 0
        start, slowest_info = time.monotonic(), 0.0
        while not fleet.of_action("finished") and time.monotonic() < start + LONGEST_SECONDS:
            for _ in range(100):
                most = max(most, client.zcard("link:a.test:queue"))
                time.sleep(0.005)
            asked = time.monotonic()
            spilled = max(spilled, fleet.ask("info")["total_spilled"])
            slowest_info = max(slowest_info, time.monotonic() - asked)
        event = fleet.finished(seconds=1)
        distinct, limit = len({request.path for request in site.log}), CAP + BATCH * (CRAWLERS + 1)
    complete = distinct == len(site.log) == event["total_crawled"] == pages
    verdicts.report("crawl", f"{len(site.log)} fetches of {distinct} of {pages} pages", complete)
    verdicts.report("queued in Redis", f"at most {most}, target {limit}", most <= limit)
    verdicts.report("waiting in Kafka", f"at most {spilled}")
    verdicts.report("slowest info", f"{slowest_info:.2f} s")
    verdicts.exit()


if __name__ == "__main__":
    main()
