"""Finds the spider that `--spider` names."""

import inspect
from types import ModuleType

from scrapy import Spider
from scrapy.utils.project import get_project_settings
from scrapy.utils.spider import iter_spider_classes

from crawlfleet.crawler.link.spider import LinkSpider
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.loading import load_object


def load_spider(spec: str) -> type[Spider]:
    """`module.Class`, `FILE.py:Class`, `FILE.py` with one spider, or `link`. Raises UsageError."""
    try:
        # This puts the root of the Scrapy project, if we are in one, on the module path.
        get_project_settings()
    except Exception as error:
        raise UsageError(f"cannot load the Scrapy project's settings: {error!r}") from None
    found = LinkSpider if spec == LINK_SPIDER else load_object(spec, "--spider")
    if isinstance(found, ModuleType):
        spiders = list(iter_spider_classes(found))
        if len(spiders) != 1:
            names = ", ".join(spider.__name__ for spider in spiders)
            remedy = f"choose one of {names}, as {spec}:CLASS" if names else "a spider needs a name"
            raise UsageError(f"--spider: {spec} has {len(spiders)} spiders; {remedy}")
        found = spiders[0]
    if not inspect.isclass(found) or not issubclass(found, Spider):
        raise UsageError(f"--spider: {spec} is not a subclass of scrapy.Spider")
    name = getattr(found, "name", None)
    if not name or (name == LINK_SPIDER and not issubclass(found, LinkSpider)):
        raise UsageError(f"--spider: give {found.__name__} a `name`, other than {LINK_SPIDER!r}")
    return found
