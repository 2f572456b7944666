"""A user's spider with the settings of its Scrapy project."""

from typing import Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings as ScrapySettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from crawlfleet.crawler.launch import Launch
from crawlfleet.crawler.scrapy.kept import KeptRequests
from crawlfleet.crawler.scrapy.loading import load_spider, project_settings
from crawlfleet.crawler.scrapy.local_state import LocalState
from crawlfleet.crawler.scrapy.logs import configure_project_logs, start_log_file
from crawlfleet.crawler.scrapy.settings import adapt_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings

_COMPONENTS = ("ITEM_PIPELINES", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")
_REACTOR = {
    "TWISTED_REACTOR_ENABLED": True,
    "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
    "ASYNCIO_EVENT_LOOP": None,
}


class Project:
    """Makes a Scrapy `Crawler` for each spider that the process opens. Raises UsageError.

    `arguments` go to every spider, under those of its crawl.
    """

    def __init__(
        self,
        spider: type[Spider],
        scrapy: ScrapySettings,
        settings: Settings,
        launch: Launch,
        arguments: Record | None = None,
    ) -> None:
        self.spider = spider
        self.launch = launch
        self.arguments = arguments or {}
        self._scrapy = scrapy
        self._given = settings
        try:
            crawler, self.settings = self._build()
            # A crawler that could never open its spider should say so before it takes any work.
            components = {
                name: [load_object(path) for path in build_component_list(crawler.settings[name])]
                for name in _COMPONENTS
            }
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"the spider {spider.name} cannot start: {error!r}") from None
        self.lasting_state = LocalState.of_classes([spider, *components["ITEM_PIPELINES"]])
        self._unused = [crawler]
        self.scrapy_settings = crawler.settings.copy()

    @classmethod
    def load(cls, launch: Launch, settings: Settings) -> Self:
        """The spider that `--spider` names, in the Scrapy project that we are in, if any."""
        scrapy = project_settings(launch.scrapy_settings)
        spider = load_spider(launch.spec, scrapy)
        with_custom = scrapy.copy()
        spider.update_settings(with_custom)
        if not launch.folder:
            start_log_file(with_custom)
        try:
            configure_project_logs(with_custom, settings, spider.name)
        except ValueError as error:
            raise UsageError(f"bad LOG_ setting: {error}") from None
        return cls(spider, scrapy, settings, launch)

    def new_crawler(self) -> Crawler:
        return self._unused.pop() if self._unused else self._build()[0]

    def _build(self) -> tuple[Crawler, Settings]:
        crawler = Crawler(self.spider, self._scrapy)
        # This process does the add-on's work, for a project that has it as well.
        crawler.settings["ADDONS"].set("crawlfleet.Addon", None, "cmdline")
        settings = adapt_settings(crawler.settings, self.spider, self._given)
        if self.launch.alone:
            crawler.settings["EXTENSIONS"].set(KeptRequests, 0, "cmdline")
        if self.launch.spec:
            crawler.settings.update(_REACTOR, "cmdline")
        return crawler, settings
