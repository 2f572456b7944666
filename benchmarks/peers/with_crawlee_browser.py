"""Crawlee's PlaywrightCrawler, set up to cost as little as its documented options allow.

It loads no images, generates no fingerprints, keeps its queue in memory, and waits only for a
selector that each page is known to get.
"""

import asyncio
import logging

from common import JOB, OUTPUT, follows, write_page
from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient

LINKS = "[...document.links].map(link => [link.href, link.textContent])"


async def block_pictures(context) -> None:
    await context.block_requests(url_patterns=[".png", ".jpg", ".svg", ".woff", ".woff2"])


async def handle(context) -> None:
    page, response = context.page, context.response
    await page.wait_for_selector(JOB["selector"], state="attached")
    # Docsify's anchors and the home page's route are no pages of their own.
    found = await page.evaluate(LINKS)
    links = {url.partition("?id=")[0].removesuffix("#/"): text for url, text in found}
    links = {url: text for url, text in links.items() if follows(url)}
    title, body = await page.title(), await page.content()
    write_page(context.request.url, response.status, response.headers, title, body, links.items())
    new = links.keys() - queued
    queued.update(new)
    await context.add_requests([Request.from_url(url, unique_key=url) for url in new])


async def main() -> None:
    most = JOB["concurrency"]
    crawler = PlaywrightCrawler(
        request_handler=handle,
        browser_launch_options={"executable_path": JOB["browser"], "args": JOB["flags"]},
        fingerprint_generator=None,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=most, max_concurrency=most, desired_concurrency=most
        ),
        use_session_pool=False,
        configure_logging=False,
    )
    crawler.pre_navigation_hook(block_pictures)
    await crawler.run([Request.from_url(url, unique_key=url) for url in JOB["seeds"]])


logging.basicConfig(level=logging.ERROR)
queued = set(JOB["seeds"])
asyncio.run(main())
OUTPUT.close()
