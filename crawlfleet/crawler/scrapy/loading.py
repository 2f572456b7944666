"""Finds the spider that `--spider` names."""

import inspect
from collections.abc import Mapping
from types import ModuleType

from scrapy import Spider
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.project import get_project_settings
from scrapy.utils.spider import iter_spider_classes

from crawlfleet.crawler.link.spider import LinkSpider
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.loading import load_object


def project_settings(overrides: Mapping[str, str]) -> Settings:
    """Those of the Scrapy project that we are in, if any, and of `-s`. Raises UsageError."""
    try:
        # This puts the root of the project on the module path.
        settings = get_project_settings()
    except Exception as error:
        raise UsageError(f"cannot load the Scrapy project's settings: {error!r}") from None
    try:
        settings.setdict(dict(overrides), "cmdline")
    except (ValueError, TypeError) as error:
        raise UsageError(f"-s: a setting that is a dict takes a JSON object: {error}") from None
    return settings


def load_spider(spec: str, settings: Settings) -> type[Spider]:
    """Raises UsageError.

    `spec` is `link`, the name of a spider of the Scrapy project that we are in, `module.Class`,
    `FILE.py:Class`, or a `FILE.py` with one spider.
    """
    found = LinkSpider if spec == LINK_SPIDER else _find(spec, settings)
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


def _find(spec: str, settings: Settings) -> object:
    """A spider's name may have dots too, as `example.com` has, so the project is asked first."""
    if spec.partition(":")[0].endswith(".py"):
        return load_object(spec, "--spider")
    try:
        loader = get_spider_loader(settings)
        names = sorted(loader.list())
    except Exception as error:
        names, remedy = [], f"the project's spiders cannot be loaded: {error!r}"
    else:
        remedy = f"this project's spiders are {', '.join(names)}" if names else ""
    if spec in names:
        return loader.load(spec)
    if "." not in spec and ":" not in spec:
        remedy = remedy or "run this in a Scrapy project, or give module.Class or FILE.py"
        raise UsageError(f"--spider: no spider is named {spec}; {remedy}")
    try:
        return load_object(spec, "--spider")
    except UsageError as error:
        raise UsageError(f"{error}; {remedy}" if remedy else str(error)) from None
