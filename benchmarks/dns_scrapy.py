"""Stock Scrapy over a list of URLs, for benchmarks/dns.py.

Run as `python -m benchmarks.dns_scrapy URLS OUTPUT DNS_SERVER CONCURRENCY`. Its resolver and thread
pool are its own. Only the blocking call that the threads make is replaced, by one that asks
`DNS_SERVER`, so that the machine's resolver configuration stays as it is.
"""

import functools
import socket
import struct
import sys
from pathlib import Path

from scrapy import Spider
from scrapy.crawler import CrawlerProcess


def ask(server: str, name: str) -> str:
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    query = struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, 1, 1)
    host, _, port = server.partition(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.settimeout(5)
        udp.sendto(query, (host, int(port)))
        return socket.inet_ntoa(udp.recv(512)[-4:])


class HomePages(Spider):
    name = "home-pages"

    def parse(self, response):
        yield {"url": response.url, "status_code": response.status, "body": response.text}


def main(urls: str, output: str, server: str, concurrency: str) -> None:
    socket.gethostbyname = functools.partial(ask, server)
    process = CrawlerProcess(
        {
            "CONCURRENT_REQUESTS": int(concurrency),
            "ROBOTSTXT_OBEY": False,
            "FEEDS": {output: {"format": "jsonlines"}},
            "HTTPPROXY_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "LOG_LEVEL": "ERROR",
        }
    )
    process.crawl(HomePages, start_urls=Path(urls).read_text().split())
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
