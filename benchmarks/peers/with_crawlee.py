"""Crawlee's ParselCrawler, with its queue in memory and no sessions."""

import asyncio
import logging
from urllib.parse import urldefrag, urljoin

from common import JOB, OUTPUT, follows, write_page
from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


def request_for(url: str) -> Request:
    # Crawlee's own key ignores case and a final slash, and so would fetch other pages.
    return Request.from_url(url, unique_key=url)


async def handle(context) -> None:
    response, selector = context.http_response, context.selector
    url, links = context.request.loaded_url, {}
    if "html" in response.headers.get("content-type", ""):
        for anchor in selector.root.iter("a", "area"):
            try:
                link = urldefrag(urljoin(url, anchor.get("href", "").strip())).url
            except ValueError:
                continue
            if link not in links and follows(link):
                links[link] = "".join(anchor.itertext())
    body = (await response.read()).decode(errors="replace")
    title = selector.css("title::text").get() if links else None
    write_page(url, response.status_code, dict(response.headers), title, body, links.items())
    new = links.keys() - queued
    queued.update(new)
    await context.add_requests([request_for(link) for link in new], strategy="all")


async def main() -> None:
    most = JOB["concurrency"]
    crawler = ParselCrawler(
        request_handler=handle,
        http_client=ImpitHttpClient(verify=False),
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(max_concurrency=most, desired_concurrency=most),
        use_session_pool=False,
        ignore_http_error_status_codes=[403, 404],
        configure_logging=False,
    )
    await crawler.run([request_for(url) for url in JOB["seeds"]])


logging.basicConfig(level=logging.ERROR)
queued = set(JOB["seeds"])
asyncio.run(main())
OUTPUT.close()
