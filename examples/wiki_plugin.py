"""A request kind of your own: crawl wiki articles by title, and count how many each app asked for.

Give the monitors, and `feed`, CRAWLFLEET_PLUGINS=examples/wiki_plugin.py:Articles. Then:

crawlfleet feed --wait '{"action": "articles", "appid": "myapp", "uuid": "1",
                         "wiki": "https://wiki.example.com", "titles": ["Heron", "Grey wagtail"]}'
"""

from typing import ClassVar
from urllib.parse import quote

from crawlfleet import RequestPlugin


class Articles(RequestPlugin):
    action = "articles"
    schema: ClassVar = {
        "properties": {
            "wiki": {"type": "string"},
            "titles": {"type": "array", "items": {"type": "string"}, "minItems": 1},
        },
        "required": ["wiki", "titles"],
        "additionalProperties": False,
    }

    async def handle(self, request, redis):
        # A set, so that a request that is delivered twice counts once.
        await redis.sadd(f"articles:{request['appid']}", *request["titles"])
        urls = [f"{request['wiki']}/wiki/{quote(title)}" for title in request["titles"]]
        return [{"appid": request["appid"], "crawlid": "articles", "urls": urls}]

    async def respond(self, request, redis):
        return {"titles_so_far": await redis.scard(f"articles:{request['appid']}")}
