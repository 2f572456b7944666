"""Operators' limits and bans for a domain."""

from typing import ClassVar

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.rules import remove_rule, set_ban, update_rule
from crawlfleet.plugins.base import ID, Context, Plugin, object_schema
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.rates import MAX_HITS, MAX_SECONDS, Window, parse_rate
from crawlfleet.web.domains import domain_pattern, queue_domain

_ACTIONS = ("domain-update", "domain-remove", "blacklist-update", "blacklist-remove")


class DomainPlugin(Plugin):
    """Sets and removes a domain's rule or ban."""

    name = "domain"
    handler = "ZookeeperHandler"
    monitors: ClassVar = dict.fromkeys(_ACTIONS, "ZookeeperMonitor")
    schema = object_schema(
        ["action", "appid", "uuid", "domain"],
        {
            "action": {"enum": list(_ACTIONS)},
            "appid": ID,
            "uuid": ID,
            "domain": ID,
            "hits": {"type": "integer", "minimum": 0, "maximum": 10**12},
            "window": {"type": "number", "minimum": 0, "maximum": MAX_SECONDS},
            "scale": {"type": "number"},
            "rate": {"type": "string", "maxLength": 200},
            "concurrency": {"type": "integer", "minimum": 1, "maximum": 10**6},
            "adaptive": {"type": "boolean"},
        },
    )

    def claims(self, fields: Record) -> bool:
        return fields.get("action") in _ACTIONS or ("action" in fields and "domain" in fields)

    def check(self, fields: Record) -> None:
        try:
            domain_pattern(fields["domain"])
        except ValueError as error:
            raise InvalidRequest("domain", str(error)) from None
        others = (fields.get("concurrency"), fields.get("adaptive"))
        if fields["action"] == "domain-update" and (_windows(fields), *others) == (None,) * 3:
            raise InvalidRequest(
                "hits", "is required with window, unless there is rate, concurrency or adaptive"
            )

    async def handle(
        self, fields: Record, position: Position, context: Context, admission: Admission
    ) -> None:
        store, action = context.store, fields["action"]
        # Limits are kept per queue, so a host's name stands for the queue that it is in.
        domain = queue_domain(domain_pattern(fields["domain"]), context.settings.split_domains)
        if action == "domain-update":
            superseded = await update_rule(
                store,
                domain,
                position,
                windows=_windows(fields),
                concurrency=fields.get("concurrency"),
                adaptive=fields.get("adaptive"),
            )
        elif action == "domain-remove":
            superseded = await remove_rule(store, domain, position)
        else:
            superseded = await set_ban(store, domain, position, banned=action == "blacklist-update")
        reply = {name: fields[name] for name in ("action", "appid", "uuid", "domain")}
        if superseded:
            reply["superseded"] = True
        await super().handle(reply | {"applied_to": domain}, position, context, admission)

    async def respond(self, job: Job, context: Context) -> Record:
        return dict(job.content["fields"])


def _windows(fields: Record) -> tuple[Window, ...] | None:
    hits, seconds = fields.get("hits"), fields.get("window")
    if fields.get("rate") is not None:
        if hits or seconds:
            raise InvalidRequest("rate", "cannot stand beside hits and window; give one form")
        try:
            return parse_rate(fields["rate"])
        except ValueError as error:
            raise InvalidRequest("rate", str(error)) from None
    if not hits and not seconds:
        return None
    if not hits or not seconds:
        raise InvalidRequest("window" if hits else "hits", "must be given, and above 0")
    # Scrapy Cluster takes any scale, and brings it into this range.
    allowed = hits * (1 if fields.get("scale") is None else max(0, min(1, fields["scale"])))
    if 0 < allowed < 1:
        return (Window(1, min(seconds / allowed, MAX_SECONDS)),)
    shrink = max(1, allowed / MAX_HITS)
    return (Window(int(allowed / shrink + 1e-9), max(seconds / shrink, 0.001)),)
