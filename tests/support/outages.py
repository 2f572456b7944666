"""Short ways to read how a crawl waits, and how it ends."""


async def awaited(cluster, kind: str, **ids) -> dict:
    """The first thing of that kind that `info` says the crawl is waiting for."""

    async def listed():
        waits = (await cluster.ask(**ids))["waiting_for"]
        return next((wait for wait in waits if wait["kind"] == kind), None)

    return await cluster.until(listed)


def outcome(finished: dict) -> tuple[dict, dict]:
    return finished["statuses"], finished["failures"]
