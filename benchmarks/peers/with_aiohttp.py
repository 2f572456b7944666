"""A bare loop on aiohttp, Lexbor and ada: no queue on disk, limits, robots.txt or retries."""

import asyncio

import aiohttp
from ada_url import join_url
from common import JOB, OUTPUT, follows, write_page
from selectolax.lexbor import LexborHTMLParser


def read_links(url: str, tree: LexborHTMLParser) -> dict[str, str]:
    links, hrefs = {}, set()
    for anchor in tree.css("a[href], area[href]"):
        href = (anchor.attributes["href"] or "").partition("#")[0]
        if href not in hrefs:
            hrefs.add(href)
            try:
                link = join_url(url, href)
            except ValueError:
                continue
            if follows(link):
                links[link] = anchor.text()
    return links


async def fetch(session: aiohttp.ClientSession, url: str) -> dict[str, str]:
    async with session.get(url) as response:
        body = (await response.read()).decode(errors="replace")
    tree = LexborHTMLParser(body if response.content_type == "text/html" else "")
    links, title = read_links(str(response.url), tree), tree.css_first("title")
    headers = {str(name): value for name, value in response.headers.items()}
    write_page(
        str(response.url), response.status, headers, title and title.text(), body, links.items()
    )
    return links


async def main() -> None:
    seen, queue = set(JOB["seeds"]), asyncio.Queue()
    for url in seen:
        queue.put_nowait(url)

    async def work() -> None:
        while True:
            try:
                for link in (await fetch(session, await queue.get())).keys() - seen:
                    seen.add(link)
                    queue.put_nowait(link)
            except aiohttp.ClientError as error:
                print(error)
            finally:
                queue.task_done()

    connector = aiohttp.TCPConnector(limit=0, ssl=False)
    async with aiohttp.ClientSession(connector=connector) as session:
        workers = [asyncio.create_task(work()) for _ in range(JOB["concurrency"])]
        await queue.join()
        for worker in workers:
            worker.cancel()


asyncio.run(main())
OUTPUT.close()
