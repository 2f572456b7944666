"""A spider's requests for `data:`, `file:` and the schemes of its project's own handlers.

Queues hold only http and https URLs. So such a request waits under a stand-in URL, which is never
fetched, and has its own in the payload.
"""

import hashlib

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler

from crawlfleet.crawler.scrapy.job_state import JobState

OWN_URL = "own_url"


def stand_in_url(state: JobState, request: Request, spider: Spider) -> str | None:
    """None if the request is not to be made."""
    scheme = request.url.partition(":")[0]
    allowed = scheme == "data" or bool(spider.settings.getdict("DOWNLOAD_HANDLERS").get(scheme))
    if scheme == "file" and state.runtime.only_spider:
        # No web page may have a file read, nor may whoever can feed a cluster.
        allowed |= state.request is None or state.request.url.startswith("file:")
    if not allowed or scheme in ("http", "https"):
        return None
    digest = hashlib.blake2b(request.url.encode(), digest_size=12).hexdigest()
    return f"http://other-scheme.invalid/{digest}"


async def read_file(crawler: Crawler, request: Request) -> Response:
    from scrapy.core.downloader.handlers.file import FileDownloadHandler

    return await build_from_crawler(FileDownloadHandler, crawler).download_request(request)
