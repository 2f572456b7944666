"""The request kinds, and which of them a request is."""

from jsonschema import Draft202012Validator

from crawlfleet.plugins.action import ActionPlugin
from crawlfleet.plugins.base import Plugin
from crawlfleet.plugins.crawl import CrawlPlugin
from crawlfleet.plugins.domain import DomainPlugin
from crawlfleet.plugins.stats import StatsPlugin
from crawlfleet.plugins.validation import check_schema, parse_json
from crawlfleet.utils.jsonio import Record

__all__ = ["PLUGINS", "parse_json", "validate"]

# The first to claim a request has it, and the last claims all.
PLUGINS: dict[str, Plugin] = {}
PLUGINS.update(
    (plugin.name, plugin)
    for plugin in (DomainPlugin(), ActionPlugin(), StatsPlugin(PLUGINS.values()), CrawlPlugin())
)
_VALIDATORS = {name: Draft202012Validator(plugin.schema) for name, plugin in PLUGINS.items()}


def validate(fields: Record) -> Plugin:
    """The plugin that handles a request; raises InvalidRequest."""
    plugin = next(plugin for plugin in PLUGINS.values() if plugin.claims(fields))
    check_schema(_VALIDATORS[plugin.name], fields)
    plugin.check(fields)
    return plugin
