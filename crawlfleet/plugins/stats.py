"""Stats requests: what the services have counted, which are alive, and what is queued."""

from collections import defaultdict
from collections.abc import Collection
from typing import ClassVar

from crawlfleet.frontier.backlog import (
    LISTED_DOMAINS,
    count_distinct_domains,
    largest_domains,
    open_runs,
)
from crawlfleet.frontier.nodes import ROLES, Node, Tally, live_nodes, read_tallies
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.run_sizes import RunSize, read_sizes
from crawlfleet.frontier.store import Store
from crawlfleet.plugins.base import ID, Context, Plugin, object_schema
from crawlfleet.utils.jsonio import Record

Tallies = defaultdict[tuple[str, ...], Tally]


class StatsPlugin(Plugin):
    """Answers stats requests from the counts that the services report to Redis."""

    name = "stats"
    handler = "StatsHandler"
    monitors: ClassVar = {"": "StatsMonitor"}
    schema = object_schema(
        ["appid", "uuid"],
        {
            "appid": ID,
            "uuid": ID,
            "stats": {"enum": ["all", *ROLES, "spider", "machine", "queue", None]},
        },
    )

    def __init__(self, plugins: Collection[Plugin]) -> None:
        self._plugins = plugins

    def claims(self, fields: Record) -> bool:
        seeds = fields.keys() & {"url", "urls", "crawlid"}
        return "stats" in fields or ("uuid" in fields and not seeds)

    async def respond(self, job: Job, context: Context) -> Record:
        fields: Record = job.content["fields"]
        asked, store = fields.get("stats") or "all", context.store
        tallies, nodes = await read_tallies(store), await live_nodes(store)
        if asked == "all":
            parts = {part: await self._part(part, store, tallies, nodes) for part in ROLES}
        else:
            parts = await self._part(asked, store, tallies, nodes)
        return fields | {"stats": asked} | parts

    async def _part(self, part: str, store: Store, tallies: Tallies, nodes: list[Node]) -> Record:
        if part == "spider":
            return {"spiders": _spiders(tallies, nodes)}
        if part == "machine":
            return {"machines": _machines(tallies, nodes)}
        if part == "queue":
            return {"queues": await _queues(store)}
        if part == "crawler":
            spiders, machines = _spiders(tallies, nodes), _machines(tallies, nodes)
            return {"spiders": spiders, "machines": machines, "queue": await _queues(store)}
        hosts = defaultdict(list)
        for node in nodes:
            if node.role == part:
                hosts[node.host].append(node.id)
        if part == "rest":
            return {"nodes": hosts}
        if part == "kafka-monitor":
            names = [plugin.handler for plugin in self._plugins]
        else:
            names = [name for plugin in self._plugins for name in plugin.monitors.values()]
        return {
            "plugins": {name: tallies[part, "plugin", name] for name in names},
            "total": tallies[part, "total"],
            "fail": tallies[part, "fail"],
            "nodes": hosts,
        }


def _statuses(tallies: Tallies, by: str) -> defaultdict[str, Record]:
    """Pages by spider or by machine, then by HTTP status."""
    grouped: defaultdict[str, Record] = defaultdict(dict)
    for name, tally in tallies.items():
        if name[:2] == ("crawler", by):
            grouped[name[3]][name[2]] = tally
    return grouped


def _spiders(tallies: Tallies, nodes: list[Node]) -> Record:
    running = [node.spiderid for node in nodes if node.spiderid]
    statuses = _statuses(tallies, "spider")
    spiders = {
        name: statuses[name] | {"count": running.count(name)} for name in {*running, *statuses}
    }
    return spiders | {"unique_spider_count": len(set(running)), "total_spider_count": len(running)}


def _machines(tallies: Tallies, nodes: list[Node]) -> Record:
    statuses = _statuses(tallies, "machine")
    hosts = {node.host for node in nodes if node.spiderid} | statuses.keys()
    return {host: statuses[host] for host in hosts} | {"count": len(hosts)}


async def _queues(store: Store) -> Record:
    sizes: defaultdict[str, list[RunSize]] = defaultdict(list)
    for size in await read_sizes(store, await open_runs(store)):
        if size.pending:
            sizes[size.run.crawl.spiderid].append(size)
    backlogs = {spider: sum(size.pending for size in runs) for spider, runs in sizes.items()}
    queues: Record = {"total_backlog": sum(backlogs.values())}
    for spider, runs in sizes.items():
        largest = await largest_domains(store, runs)
        count = await count_distinct_domains(store, runs)
        queues[f"queue_{spider}"] = {
            "spider_backlog": backlogs[spider],
            "num_domains": count,
            "domains": [{"domain": name, "backlog": n} for name, n in largest.items()],
            **({"domains_truncated": True} if count > LISTED_DOMAINS else {}),
        }
    return queues
