"""Copies stops, expiries and queues, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from redis.asyncio import RedisCluster

from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.adoption import Adoption, ForeignCrawl
from crawlfleet.frontier.format import FORMAT_KEY, read_infos
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.store import tags_for
from crawlfleet.plugins.legacy.members import Member, Origin, read_member
from crawlfleet.plugins.legacy.source import Source
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.utils.redis_client import Redis
from crawlfleet.utils.tasks import first_of


@dataclass(slots=True)
class Tally:
    """What an import has copied so far."""

    requests: Counter[str] = field(default_factory=Counter)
    """As `Adoption.take_requests` counts them, or `unreadable`."""
    stops: int = 0
    expiries: int = 0


class Importer:
    """`complain` is told of each member that cannot be read."""

    def __init__(
        self,
        source: Source,
        adoption: Adoption,
        complain: Callable[[str], None],
        *,
        obey_robots: bool = True,
    ) -> None:
        self.tally = Tally()
        self._source = source
        self._adoption = adoption
        self._complain = complain
        self._obey_robots = obey_robots

    async def run(self) -> None:
        """If this is cut short, the crawls stay open for a while, for it to be run again."""
        await first_of(self._copy(), self._adoption.keep_open())
        await self._adoption.release()

    async def _copy(self) -> None:
        async for foreign in self._source.stopped_crawls():
            await self._adoption.take_state(foreign)
            self.tally.stops += 1
        async for foreign in self._source.expiring_crawls():
            await self._adoption.take_state(foreign)
            self.tally.expiries += 1
        batch: list[Member] = []
        async for queue, data, score in self._source.members():
            try:
                batch.append(read_member(data, score, obey_robots=self._obey_robots))
            except InvalidRequest as error:
                self.tally.requests["unreadable"] += 1
                self._complain(f"{queue}, the member of {len(data)} bytes at {score:g}: {error}")
            if len(batch) == BATCH:
                await self._take(batch)
                batch = []
        await self._take(batch)

    async def _take(self, batch: list[Member]) -> None:
        groups: defaultdict[Origin, list[Member]] = defaultdict(list)
        for member in batch:
            groups[member.origin].append(member)
        states: dict[Crawl, ForeignCrawl] = {}
        for origin, members in groups.items():
            if origin.crawl not in states:
                states[origin.crawl] = await self._source.state_of(origin.crawl)
            foreign = states[origin.crawl]
            # A stopped crawl's links are what its purge missed; its seeds were fed afterwards.
            entries = [member.entry for member in members if member.is_seed or not foreign.stopped]
            self.tally.requests["stopped"] += len(members) - len(entries)
            if entries:
                outcomes = await self._adoption.take_requests(foreign, origin.options, entries)
                self.tally.requests.update(outcomes)


async def check_distinct(source: Redis, target: Redis) -> None:
    """Call before anything is written. One server may go by several names, so it is asked."""
    if await _identities(source) & await _identities(target):
        raise UsageError(
            "the source is the database that crawlfleet uses; set CRAWLFLEET_REDIS_URL to another, "
            "such as another number on the same server"
        )
    if await source.exists(tags_for(source)[0] + FORMAT_KEY):
        raise UsageError("the source holds crawlfleet's data; give Scrapy Cluster's Redis")


async def _identities(redis: Redis) -> set[tuple[object, int]]:
    """Each way of naming its servers, with the number of the database."""
    names: list[object] = [info.get("run_id") for info in await read_infos(redis)]
    if isinstance(redis, RedisCluster):
        return {(name, 0) for name in [*names, *(n.name for n in redis.get_primaries())] if name}
    options = redis.connection_pool.connection_kwargs
    names.append(
        f"{options['host']}:{options['port']}" if "host" in options else options.get("path")
    )
    return {(name, options["db"]) for name in names if name}
