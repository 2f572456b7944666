"""Crawls a site through a running cluster, and prints each page as it arrives.

python examples/consumer.py https://example.com/
"""

import sys

from crawlfleet import Client, CrawlfleetError


def report(failure: dict) -> None:
    print("failed", failure["url"], failure["error"]["kind"])


def main(url: str) -> None:
    with Client() as client:
        crawl = client.crawl(url, appid="consumer", maxdepth=2, same_site=True, max_pages=100)
        for page in crawl.pages(timeout=120, on_failure=report):
            print(page["status_code"], page["url"], repr(page["title"]))
        info = crawl.info()
    print(f"{info['state']}: {info['total_crawled']} pages, {info['total_failed']} failed")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except CrawlfleetError as error:
        sys.exit(str(error))
