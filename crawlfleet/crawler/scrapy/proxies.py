"""The proxy that a spider, its middlewares or the environment have chosen for a request."""

import base64
from urllib.parse import quote

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.deprecate import argument_is_required

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import origin_of

# Scrapy's proxy middleware sets this key of `meta` if the proxy is the environment's.
_FROM_ENVIRONMENT = "_scheme_proxy"
_LOGIN = "Proxy-Authorization"


def proxy_of(request: Request, settings: Settings) -> str:
    """`meta["proxy"]`, with the login that has been put in a header. PROXIES beats `http_proxy`."""
    proxy: str = request.meta.get("proxy") or ""
    if not proxy or (settings.proxies and request.meta.get(_FROM_ENVIRONMENT)):
        return ""
    if "://" not in proxy:
        proxy = "http://" + proxy.removeprefix("//")
    kind, _, login = (request.headers.get(_LOGIN) or b"").partition(b" ")
    if "@" in proxy or kind.lower() != b"basic":
        return proxy
    return proxy.replace("://", f"://{quote(base64.b64decode(login), safe=':')}@", 1)


def forget_environment_proxy(request: Request) -> None:
    """Call before a request is stored: the next crawler has an environment of its own."""
    if request.meta.pop(_FROM_ENVIRONMENT, False):
        request.meta.pop("proxy", None)
        request.meta.pop("_auth_proxy", None)
        request.headers.pop(_LOGIN, None)


async def proxy_for_robots(crawler: Crawler, job: Job, settings: Settings) -> str:
    """The proxy of the request that waits for robots.txt, or the one that a middleware chooses.

    The project's own downloader middlewares see a request for the file, as they do in Scrapy.
    """
    payload: Record = job.request.payload or {}
    meta = {name: value for name, value in payload.get("meta", {}).items() if name == "proxy"}
    login = {name: value for name, value in payload.get("headers", {}).items() if name == _LOGIN}
    request = Request(
        origin_of(job.request.url) + "/robots.txt",
        headers=login,
        meta=meta | {"dont_obey_robotstxt": True},
    )
    for middleware in crawler.engine.downloader.middleware.middlewares:
        package = type(middleware).__module__.partition(".")[0]
        chooses = package not in ("scrapy", "crawlfleet") or isinstance(
            middleware, HttpProxyMiddleware
        )
        if not chooses or not (process := getattr(middleware, "process_request", None)):
            continue
        arguments = {"spider": crawler.spider} if argument_is_required(process, "spider") else {}
        try:
            result = await ensure_awaitable(process(request=request, **arguments))
        except Exception as error:
            # It was written for the spider's own requests, and may have no say in proxies at all.
            warn_once(
                f"{type(middleware).__name__} raised {type(error).__name__} on the request for "
                "robots.txt, so that file is fetched without any proxy that it would have chosen"
            )
            continue
        if isinstance(result, Request):
            request = result
    return proxy_of(request, settings)
