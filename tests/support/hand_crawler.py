"""A crawler's side of the frontier, worked by hand, so that a test decides every step."""

from crawlfleet.frontier.admission import Admission, AdmissionOptions
from crawlfleet.frontier.leases import Lease, LeaseClient
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.store import Store
from crawlfleet.utils.settings import Settings

# Nothing is fetched, so no limit need hold, and no robots.txt is asked for.
UNLIMITED = {"rate": "none", "domain_concurrency": 10**6, "lease_seconds": 600}
NO_ROBOTS = {"obey_robots": False}


class HandCrawler:
    def __init__(self, store: Store, admission: Admission, spiderid: str = "link"):
        self._store = store
        self._admission = admission
        self._client = LeaseClient(store, Settings(**UNLIMITED), spiderid)

    async def lease(self, most: int = 10**6) -> list[Lease]:
        """All that is due, up to `most`."""
        leases = []
        for partition in self._store.partitions:
            wait = 0
            while not wait and len(leases) < most:
                want = min(most - len(leases), 200)
                result = await self._client.exchange(partition, [], [], want, True)
                leases += result.leases
                wait = result.wait
        return leases

    async def settle(self, *leases: Lease, **ending):
        """As crawled, unless `ending` says otherwise."""
        report = {"step": "settle", "hit": True} | (ending or {"counter": "crawled"})
        for partition in {lease.permit.partition for lease in leases}:
            own = [report | {"id": x.permit.id} for x in leases if x.permit.partition == partition]
            await self._client.exchange(partition, own, [], 0, False)

    async def follow(self, lease: Lease, urls: list[str], domain_cap: int = 0) -> str:
        """Admit links found on the lease's page; returns a verdict's letter for each."""
        parent = lease.request
        links = [
            QueuedRequest(Kind.LINK, parent.run, parent.options, url, False, parent.depth + 1)
            for url in urls
        ]
        terms = AdmissionOptions(parent.run, lease.priority - 10, domain_cap, follows=True)
        return "".join(await self._admission.admit(terms, list(map(self._admission.item, links))))


def urls_of(leases: list[Lease]) -> list[str]:
    return [lease.request.url for lease in leases]


async def count_queued(store: Store) -> int:
    """The counter that `MAX_QUEUED` is compared with."""
    counts = [await store.redis.hget(tag + "cf/counters", "queued") for tag in store.tags]
    return sum(int(count or 0) for count in counts)
