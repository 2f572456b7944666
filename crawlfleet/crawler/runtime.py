"""What the parts of one crawler process share."""

from scrapy.crawler import Crawler

from crawlfleet.crawler.courier import Courier
from crawlfleet.crawler.fetcher import Fetcher
from crawlfleet.crawler.following import Follower
from crawlfleet.crawler.incremental import Revisits
from crawlfleet.crawler.plans import Plans
from crawlfleet.crawler.robots import RobotsKeeper
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.memory import Memory
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.store import Store
from crawlfleet.net.client import HttpClient
from crawlfleet.net.resolver import Resolver
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.utils.settings import Settings


class Runtime:
    def __init__(
        self, settings: Settings, spiderid: str, store: Store, sink: Sink, overflow: Overflow
    ) -> None:
        self.settings = settings
        # Under `crawl`, no crawler of another spider can ever join.
        self.alone = isinstance(overflow, FileOverflow)
        self.store = store
        self.sink = sink
        self.client = HttpClient(settings)
        self.resolver = Resolver(settings, store.redis)
        self.admission = Admission(store, settings, overflow)
        self.courier = Courier(store, settings, spiderid)
        self.heartbeat = Heartbeat(store, "crawler", spiderid, self.courier.client.policy)
        self.plans = Plans(store, settings)
        self.follower = Follower(settings, store, self.admission)
        memory = Memory(store, self.admission, settings.remember_seconds)
        self.revisits = Revisits(memory, self.follower)
        self.fetcher = Fetcher(settings, store, self.resolver, self.client, self.courier)
        self.robots = RobotsKeeper(settings, store, self.admission, self.courier, self.fetcher)

    async def close(self) -> None:
        await self.client.close()
        await self.resolver.close()


def runtime_of(crawler: Crawler) -> Runtime:
    """For a Scrapy component of the link spider, which Scrapy builds before them."""
    runtime: Runtime = vars(crawler.spider)["runtime"]
    return runtime
