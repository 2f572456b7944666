"""What a seed's options mean for the requests found from it: their scope, and what is sent."""

import logging
import re
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

from crawlfleet.frontier.cookies import move_old_jars
from crawlfleet.frontier.options import GivenCookie, Options
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.runs import StoredConfig, read_config
from crawlfleet.frontier.store import Store
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.redaction import CREDENTIAL_NAME
from crawlfleet.utils.settings import Settings
from crawlfleet.web.compression import ACCEPT_ENCODING
from crawlfleet.web.cookies import Cookie
from crawlfleet.web.domains import site_at, site_of
from crawlfleet.web.scope import Scope
from crawlfleet.web.urls import drops_tls, normal_host, origin_of, target_of

logger = logging.getLogger(__name__)

CACHED_CONFIGS = 1000
# As in browsers: servers refuse a request with a much longer header.
MAX_REFERER = 4096
Headers = dict[bytes, list[bytes]]

# Any other header of a request may be a credential.
_HARMLESS = (b"Accept", b"Accept-Encoding", b"Accept-Language", b"User-Agent")
_CREDENTIAL = re.compile(CREDENTIAL_NAME.encode(), re.I)
_TLS = "https://"


class CrawlConfig:
    """One seed's options, with their patterns compiled and their headers encoded."""

    def __init__(self, stored: StoredConfig, settings: Settings) -> None:
        self.crawl = stored.crawl
        self.options = options = stored.options
        self.run_number = stored.run_number
        # After a login or a move of old jars, a lease may be older than its site's cookies.
        self.rereads_cookies = bool(options.login) or stored.has_old_jars
        self.loaded_at = time.monotonic()
        self.scope = Scope(
            allowed_domains=options.allowed_domains,
            allow_regex=options.allow_regex,
            deny_regex=options.deny_regex,
            deny_extensions=options.deny_extensions,
            wants_pdf=not {"markdown", "text"}.isdisjoint(options.extract or ()),
        )
        self._given_at_home = _headers_in(options)
        self._given_away = {n: v for n, v in self._given_at_home.items() if n in _HARMLESS}
        self.default_headers: Headers = {
            b"Accept": [b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"],
            b"Accept-Language": [b"en"],
            b"Accept-Encoding": [ACCEPT_ENCODING],
            b"User-Agent": [settings.user_agent.encode()],
        }
        self.harmless_headers = self.default_headers | self._given_away
        self.user_agent = self.harmless_headers[b"User-Agent"][0].decode()
        self.given_cookies = _cookies_by_site(options.cookies or [])
        self.has_credentials = bool(options.login or options.cookies or options.body) or any(
            _CREDENTIAL.search(name) for name in self._given_at_home
        )
        self._has_secrets = self.has_credentials or self._given_at_home != self._given_away
        self._has_secrets |= options.body is not None

    def given_headers(self, request: QueuedRequest, url: str) -> Headers:
        """The seed's own headers that may go to `url`, which is or was found from `request`."""
        return self._given_at_home if self.is_at_home(request, url) else self._given_away

    def is_at_home(self, request: QueuedRequest, url: str) -> bool:
        """Whether the seed's credentials, if it has any, may go to `url`."""
        home = self.home_after(request, url)
        return not home or site_at(url) == (
            home.removeprefix(_TLS) if url.startswith(_TLS) else home
        )

    def lacks_tls(self, request: QueuedRequest, url: str) -> bool:
        """Whether `url` is on the site of an https seed with credentials, but is plain http."""
        home = self.home_after(request, url)
        return bool(home) and home == _TLS + site_at(url)

    def sends_body(self, request: QueuedRequest) -> bool:
        """Whether the seed's `method` and `body` apply."""
        return request.kind is Kind.SEED and not request.as_get

    def follows_from(self, request: QueuedRequest) -> bool:
        """Whether `maxdepth` lets the links of the request's page be followed."""
        return request.kind is not Kind.ASSET and not 0 <= self.options.maxdepth <= request.depth

    def needs_only_html(self, request: QueuedRequest) -> bool:
        """Whether the start of any other body will do, as it does for a link check."""
        return (
            self.options.check_links
            and not self.options.assets
            and request.role != "style"
            and request.kind not in (Kind.SEED, Kind.SITEMAP)
        )

    def refusal(self, url: str, site: str) -> str | None:
        """The option that rules out a link found on `site`, if any does."""
        return self.refusals([url], site)[0]

    def refusals(self, urls: list[str], site: str) -> list[str | None]:
        """`refusal` for each of a page's links."""
        scope, site = self.scope, site if self.options.same_site else ""
        return [(_judge_cached if len(url) < 300 else _judge)(scope, url, site) for url in urls]

    def may_be_page(self, url: str, site: str) -> bool:
        """Whether only its name, by the default of `deny_extensions`, rules the link out."""
        if self.options.deny_extensions is not None:
            return False
        return self.refusal(url, site) == "deny_extensions" and self.scope.matches_allow_regex(url)

    def home_after(self, parent: QueuedRequest, url: str) -> str:
        """The `home` of a request for `url` that `parent` led to."""
        if not (self._has_secrets or parent.home or "@" in parent.url.split("/", 3)[2]):
            return ""
        home = parent.home or _as_home(parent.url)
        return "" if _as_home(url) == home else home


def _as_home(url: str) -> str:
    return _TLS + site_at(url) if url.startswith(_TLS) else site_at(url)


def _headers_in(options: Options) -> Headers:
    headers: Headers = {}
    fields = {"User-Agent": options.useragent or None, "Cookie": options.cookie or None}
    for name, value in [*fields.items(), *(options.headers or {}).items()]:
        if values := [value] if isinstance(value, str) else value:
            headers[name.title().encode()] = [item.encode() for item in values]
    return headers


def _cookies_by_site(given: list[GivenCookie]) -> dict[str, list[Cookie]]:
    by_site: dict[str, list[Cookie]] = {}
    for entry in given:
        name, value = (text.encode().decode("latin-1") for text in (entry["name"], entry["value"]))
        domain = normal_host(entry["domain"].removeprefix("."))
        cookie = Cookie(
            name,
            value,
            domain,
            entry.get("path") or "/",
            subdomains=entry["domain"].startswith("."),
            secure=entry.get("secure", False),
            expires=entry.get("expires"),
        )
        by_site.setdefault(site_of(domain), []).append(cookie)
    return by_site


def _judge(scope: Scope, url: str, site: str) -> str | None:
    return "same_site" if site and site_at(url) != site else scope.refusal(url)


# Most of a page's links were on the pages before it too.
_judge_cached = lru_cache(maxsize=20_000)(_judge)


class ConfigCache:
    """Reads each set of options from Redis once, and keeps the latest that were used."""

    def __init__(self, store: Store, settings: Settings, *, follows_links: bool) -> None:
        self._store = store
        self._settings = settings
        self._follows_links = follows_links
        self.overrides: dict[str, Any] = {}
        """The options that a Scrapy project's settings decide for every crawl."""
        self._cache: Recent[tuple[str, int], CrawlConfig] = Recent(CACHED_CONFIGS)

    async def of(self, request: QueuedRequest) -> CrawlConfig | None:
        """None if the run has been deleted."""
        key = (request.run, request.options)
        if config := self._cache.get(key):
            return config
        found = await read_config(self._store, *key)
        # Another request may have loaded the same options meanwhile.
        if found is None or (config := self._cache.get(key)):
            return config
        if found.has_old_jars:
            await move_old_jars(self._store, request.run)
        crawl, options = found.crawl, found.options
        if options.unknown:
            logger.error(
                "the crawl %r has the option %s, which this crawler does not know; upgrade it",
                *(crawl.crawlid, ", ".join(options.unknown)),
            )
        if self._follows_links:
            found = replace(found, options=options.for_link_spider())
        if self.overrides:
            found = replace(found, options=replace(found.options, **self.overrides))
        return self._cache.put(key, CrawlConfig(found, self._settings))


def referer_for(page: str, url: str) -> str:
    """As browsers send it: whole within an origin, the origin to others, none from TLS to plain."""
    origin = origin_of(page)
    if len(page) <= MAX_REFERER and origin_of(url) == origin:
        return origin + target_of(page)
    return "" if drops_tls(page, url) else origin + "/"
