"""Actions on a crawl: info, stop, pause, resume and retry."""

from typing import ClassVar

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position, steer
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.runs import count_purged
from crawlfleet.plugins.base import ID, Context, Plugin, object_schema
from crawlfleet.plugins.info import app_info, crawl_info
from crawlfleet.plugins.retry import retry
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record


class ActionPlugin(Plugin):
    """Applies `stop`, `pause`, `resume` and `retry` to a crawl, and answers them and `info`."""

    name = "action"
    handler = "ActionHandler"
    monitors: ClassVar = {
        "info": "InfoMonitor",
        "stop": "StopMonitor",
        "pause": "PauseMonitor",
        "resume": "PauseMonitor",
        "retry": "RetryMonitor",
    }
    schema = object_schema(
        ["action", "appid", "spiderid", "uuid"],
        {
            "action": {"enum": [*monitors]},
            **dict.fromkeys(("appid", "spiderid", "uuid", "crawlid"), ID),
            "must_exist": {"type": "boolean"},
        },
    )

    def claims(self, fields: Record) -> bool:
        return "action" in fields

    def check(self, fields: Record) -> None:
        if fields["action"] != "info" and not fields.get("crawlid"):
            raise InvalidRequest("crawlid", f"is required to {fields['action']} a crawl")

    async def handle(
        self, fields: Record, position: Position, context: Context, admission: Admission
    ) -> None:
        if fields["action"] == "info":
            await super().handle(fields, position, context, admission)
        elif fields["action"] == "retry":
            await retry(
                context.store, admission, _crawl(fields), position, lambda n: self.job(fields | n)
            )
        else:
            await steer(
                context.store,
                _crawl(fields),
                fields["action"],
                position,
                self.job(fields),
                must_exist=bool(fields.get("must_exist")),
            )

    async def respond(self, job: Job, context: Context) -> Record:
        fields: Record = job.content["fields"]
        if job.crawl_state:
            fields = fields | {"state": job.crawl_state}
        if fields["action"] == "stop":
            purged = await count_purged(context.store, job.ended_run) if job.ended_run else 0
            return fields | {"total_purged": purged}
        if fields["action"] != "info":
            return fields
        asked = {name: value for name, value in fields.items() if value and name != "action"}
        if "crawlid" in asked:
            return asked | await crawl_info(context, _crawl(fields))
        return asked | await app_info(context, fields["spiderid"], fields["appid"])


def _crawl(fields: Record) -> Crawl:
    return Crawl(fields["spiderid"], fields["appid"], fields["crawlid"])
