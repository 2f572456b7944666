"""What a request kind provides to the two monitors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.outbox import Job, post_job
from crawlfleet.frontier.store import Store
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings

ID: Record = {"type": "string", "minLength": 1, "maxLength": 1000}


@dataclass(frozen=True, slots=True)
class Context:
    """What a plugin works with, in either monitor."""

    settings: Settings
    store: Store


class Plugin(ABC):
    """A request kind. `handle` runs in the Kafka monitor, `respond` in the Redis monitor."""

    name: ClassVar[str]
    schema: ClassVar[Record]
    handler: ClassVar[str]
    """The name that stats count `handle` under; Scrapy Cluster's, for the kinds it has."""
    monitors: ClassVar[dict[str, str]] = {}
    """Likewise for `respond`, by the job's `action`."""

    @abstractmethod
    def claims(self, fields: Record) -> bool:
        """Whether a request is meant to be of this kind, valid or not."""

    def check(self, fields: Record) -> None:  # noqa: B027
        """Raise InvalidRequest for what the schema cannot express."""

    async def handle(
        self, fields: Record, position: Position, context: Context, admission: Admission
    ) -> None:
        """Put the work into Redis; after a crash this is called again. Asks for `respond`."""
        await post_job(context.store, fields["appid"], self.job(fields))

    @abstractmethod
    async def respond(self, job: Job, context: Context) -> Record:
        """The reply or event for a job of this plugin."""

    def job(self, fields: Record) -> Record:
        return {"plugin": self.name, "fields": fields}


def object_schema(required: list[str], properties: Record) -> Record:
    """No other field is allowed, and an optional one may be null."""
    for name, schema in properties.items():
        if name not in required and "type" in schema:
            types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
            properties[name] = schema | {"type": [*types, "null"]}
    return {
        "type": "object",
        "required": required,
        "properties": properties,
        "additionalProperties": False,
    }
