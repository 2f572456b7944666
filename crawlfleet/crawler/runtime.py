"""What the parts of one crawler process share."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from crawlfleet.crawler.budgets.pages import PageMemory
from crawlfleet.crawler.config import ConfigCache
from crawlfleet.crawler.fetch.cookies import CookieStore
from crawlfleet.crawler.fetch.fetcher import Fetcher
from crawlfleet.crawler.fetch.http import HttpTransport
from crawlfleet.crawler.fetch.robots import RobotsTxt
from crawlfleet.crawler.fetch.robots_cache import StoredRules
from crawlfleet.crawler.leases import LeaseManager
from crawlfleet.crawler.link.admitter import LinkAdmitter
from crawlfleet.crawler.login.lapses import LapseDetector
from crawlfleet.crawler.login.logins import Logins
from crawlfleet.crawler.outages.checks import Checks
from crawlfleet.crawler.outages.judge import OutageJudge
from crawlfleet.crawler.outages.stepping_back import SteppingBack
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import HttpClient
from crawlfleet.net.resolver import Resolver
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.streams.redacting_sink import RedactingSink
from crawlfleet.utils.settings import Settings


class Runtime:
    """The connections and caches of one crawler process, built once.

    `follows_links` says that the spider is the link spider or a subclass of it. A `sole` crawler
    has no other to share DNS answers with. One that `renders` takes requests for a browser too.
    """

    def __init__(
        self,
        settings: Settings,
        spiderid: str,
        store: Store,
        sink: Sink,
        overflow: Overflow,
        *,
        follows_links: bool,
        sole: bool = False,
        renders: bool = False,
    ) -> None:
        # Twice the tabs, so that documents are fetched while others are rendered.
        self.renders = 2 * settings.render_tabs * renders
        """How many requests for a browser it takes at once."""
        self.settings = settings
        self.follows_links = follows_links
        # Under `crawl`, no crawler of another spider can ever join.
        self.only_spider = isinstance(overflow, FileOverflow)
        self.store = store
        self.sink = RedactingSink(sink) if settings.redact_secrets else sink
        self.memory = PageMemory(settings, follows_links=follows_links)
        self.client = HttpClient(settings, self.memory.received)
        self.resolver = Resolver(settings, None if sole else store.redis)
        self.admission = Admission(store, settings, overflow)
        self.links = LinkAdmitter(settings, store, self.admission)
        self.leases = LeaseManager(store, settings, spiderid, self.renders)
        self.heartbeat = Heartbeat(store, "crawler", spiderid, self.leases.client.policy)
        self.heartbeat.node = replace(self.heartbeat.node, renders=renders or None)
        self.configs = ConfigCache(store, settings, follows_links=follows_links)
        self.fetcher = Fetcher(
            settings,
            store,
            self.admission,
            self.resolver,
            HttpTransport(self.client),
            self.leases,
            self.memory,
        )
        self.rules = StoredRules(store)
        self.outages = OutageJudge(
            settings,
            self.fetcher,
            self.leases,
            self.client.proxies,
            Checks(settings, store, self.fetcher, self.rules),
            SteppingBack(settings, store, self.leases, self.heartbeat, self.client.proxies),
        )
        self.robots = RobotsTxt(
            settings, self.rules.cache, self.fetcher, self.outages, len(store.partitions)
        )
        self.cookies = CookieStore(store, self.admission)
        self.logins = Logins(settings, store, self.leases, self.fetcher, self.cookies, self.outages)
        self.lapses = LapseDetector(self.logins)
        self.closers: list[Callable[[], Awaitable[None]]] = []
        """For what a page stage has started."""

    async def close(self) -> None:
        for close in self.closers:
            await close()
        await self.client.close()
        await self.resolver.close()
