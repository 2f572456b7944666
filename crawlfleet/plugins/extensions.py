"""Request kinds from other packages."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any, ClassVar, TypeVar

from jsonschema import Draft202012Validator, SchemaError
from redis.exceptions import RedisError

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.store import Store
from crawlfleet.plugins.base import ID, Context, Plugin
from crawlfleet.utils.errors import CrawlfleetError, InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.loading import load_object
from crawlfleet.utils.redis_client import Redis, persist

T = TypeVar("T")
ENTRY_POINTS = "crawlfleet.plugins"


class RequestPlugin:
    """A request kind of your own: `{"action": <action>, "appid": ..., "uuid": ..., <your fields>}`.

    After a crash or a lost connection a method is called again for the same request. Keys in Redis
    that start with `cf/` or end in `:queue` are crawlfleet's.
    """

    action: ClassVar[str]
    schema: ClassVar[dict[str, Any]] = {}
    """JSON Schema of the request. `action`, `appid` and `uuid` are added to it."""

    async def handle(
        self, request: dict[str, Any], redis: Redis
    ) -> Iterable[dict[str, Any]] | None:
        """Runs in the Kafka monitor, in order. May return further requests, such as crawls."""
        return None

    async def respond(self, request: dict[str, Any], redis: Redis) -> dict[str, Any]:
        """Runs in the Redis monitor afterwards. Returns the fields of the reply."""
        return {}


class Extension(Plugin):
    """A RequestPlugin as the monitors see it."""

    def __init__(self, plugin: RequestPlugin, validate: Callable[[Record], Plugin]) -> None:
        self._plugin = plugin
        self._validate = validate
        own = {"action": {"const": plugin.action}, "appid": ID, "uuid": ID}
        schema = plugin.schema | {
            "properties": plugin.schema.get("properties", {}) | own,
            "required": list(dict.fromkeys([*own, *plugin.schema.get("required", ())])),
        }
        Draft202012Validator.check_schema(schema)
        label = type(plugin).__name__
        vars(self).update(
            name=f"extension:{plugin.action}",
            schema=schema,
            handler=label,
            monitors={plugin.action: label},
        )

    def claims(self, fields: Record) -> bool:
        return bool(fields.get("action") == self._plugin.action)

    async def handle(
        self, fields: Record, position: Position, context: Context, admission: Admission
    ) -> None:
        store = context.store
        further = await _call(self._plugin.handle, fields, store)
        checked = [(self._validate(request), request) for request in further or ()]
        for index, (plugin, request) in enumerate(checked):
            place = replace(position, source=f"{position.source}/{index}")
            await plugin.handle(request, place, context, admission)
        await super().handle(fields, position, context, admission)

    async def respond(self, job: Job, context: Context) -> Record:
        fields, store = job.content["fields"], context.store
        reply = await _call(self._plugin.respond, fields, store)
        # What cannot be written fails here, as this job's error, and not in the sink.
        encode(reply)
        return reply | {name: fields[name] for name in ("action", "appid", "uuid")}


async def _call(method: Callable[[Record, Redis], Awaitable[T]], fields: Record, store: Store) -> T:
    """Waits out a Redis that is away. What else the plugin raises must not stop the monitor."""
    try:
        return await persist(lambda: method(dict(fields), store.redis), store.outage)
    except InvalidRequest:
        raise
    except (RedisError, CrawlfleetError) as error:
        raise RuntimeError("the plugin failed") from error


def find_extensions(specs: Iterable[str], validate: Callable[[Record], Plugin]) -> list[Extension]:
    """Those of installed entry points and of `specs`. Raises UsageError for a bad one."""
    named = [(f"the entry point {e.name}", e.value) for e in entry_points(group=ENTRY_POINTS)]
    named += [("PLUGINS", spec) for spec in specs]
    kinds = {load_object(spec, what): f"{what}: {spec}" for what, spec in named}
    extensions = []
    for kind, label in kinds.items():
        if not inspect.isclass(kind) or not issubclass(kind, RequestPlugin):
            raise UsageError(f"{label} is not a subclass of crawlfleet.RequestPlugin")
        if not re.fullmatch(r"[\w.-]+", str(getattr(kind, "action", ""))):
            raise UsageError(f"{label} needs an `action` of letters, digits, dots and dashes")
        try:
            extensions.append(Extension(kind(), validate))
        except SchemaError as error:
            raise UsageError(f"{label} has a bad schema: {error.message}") from None
    return extensions
