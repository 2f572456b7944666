"""Each of Scrapy's settings takes effect, or a project that changes it is warned.

tests/differential/test_settings.py checks the first list against what real crawls read.
"""

import pytest
from scrapy.settings import Settings, iter_default_settings

from crawlfleet.crawler.scrapy.unapplied import NOT_FOR_LINKS, unapplied

DEFAULTS = dict(iter_default_settings())


def names(text: str) -> set[str]:
    return set(text.split())


# By the start of their names. Scrapy's own component for these runs here, as it is.
COMPONENTS = names(
    """
    ADDONS AWS_ BOT_NAME CLOSESPIDER_ CRAWLSPIDER_ DEFAULT_ DEPTH_ DOWNLOADER_MIDDLEWARES
    DOWNLOADER_STATS EXTENSIONS FEED FILES_ GCS_ HTTPAUTH_ HTTPCACHE_ HTTPERROR_ HTTPPROXY_
    IMAGES_ ITEM_ LOGSTATS_ MAIL_ MEMDEBUG_ MEMUSAGE_ METAREFRESH_ PERIODIC_LOG_ REFER
    SPIDER_LOADER_ SPIDER_MIDDLEWARES SPIDER_MODULES STATS URLLENGTH_LIMIT USER_AGENT
    WARN_ON_GENERATOR
    """
)
# crawlfleet reads these itself, or with one of Scrapy's components.
APPLIED = names(
    """
    AUTOTHROTTLE_ENABLED AUTOTHROTTLE_MAX_DELAY AUTOTHROTTLE_START_DELAY
    AUTOTHROTTLE_TARGET_CONCURRENCY COMPRESSION_ENABLED CONCURRENT_ITEMS CONCURRENT_REQUESTS
    CONCURRENT_REQUESTS_PER_DOMAIN COOKIES_DEBUG COOKIES_ENABLED DOWNLOAD_DELAY
    DOWNLOAD_DELAY_JITTER DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_HANDLERS DOWNLOAD_MAXSIZE
    DOWNLOAD_SLOTS DOWNLOAD_TIMEOUT DOWNLOAD_VERIFY_CERTIFICATES DOWNLOAD_WARNSIZE
    DUPEFILTER_CLASS DUPEFILTER_DEBUG LOG_DATEFORMAT LOG_ENABLED LOG_ENCODING LOG_FILE
    LOG_FILE_APPEND LOG_FORMAT LOG_FORMATTER LOG_INSTALL_ROOT_HANDLER LOG_LEVEL LOG_SHORT_NAMES
    LOG_STDOUT LOG_VERSIONS RANDOMIZE_DOWNLOAD_DELAY REACTOR_THREADPOOL_MAXSIZE REDIRECT_ENABLED
    REDIRECT_MAX_TIMES REMOTE_CONTROL_ENABLED REQUEST_FINGERPRINTER_CLASS RETRY_ENABLED
    RETRY_EXCEPTIONS RETRY_GIVE_UP_LOG_LEVEL RETRY_HTTP_CODES RETRY_TIMES ROBOTSTXT_OBEY
    TELNETCONSOLE_ENABLED
    """
)
# These steer the `scrapy` command and no crawl. LOG_COLOR can only switch colours off.
NO_CRAWL = names(
    """
    COMMANDS_MODULE EDITOR FORCE_CRAWLER_PROCESS LOG_COLOR NEWSPIDER_MODULE SPIDER_CONTRACTS
    SPIDER_CONTRACTS_BASE TEMPLATES_DIR
    """
)


def changed(name: str) -> Settings:
    return Settings({name: {"other": None} if isinstance(DEFAULTS[name], dict) else "other"})


def test_every_setting_takes_effect_or_is_warned_of():
    warned = {name for name in DEFAULTS if name in unapplied(changed(name), follows_links=False)}
    effective = (
        APPLIED | NO_CRAWL | {name for name in DEFAULTS if name.startswith(tuple(COMPONENTS))}
    )
    assert warned == DEFAULTS.keys() - effective
    assert effective <= DEFAULTS.keys()


@pytest.mark.parametrize("follows_links", [False, True])
def test_a_project_that_repeats_the_defaults_is_not_warned(follows_links):
    assert unapplied(Settings(DEFAULTS), follows_links=follows_links) == {}


def test_the_link_spider_is_warned_of_what_its_links_do_not_pass():
    assert all(name in unapplied(changed(name), follows_links=True) for name in NOT_FOR_LINKS)


def test_tls_settings_apply_once_the_project_names_a_handler():
    settings = Settings({"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.3"})
    assert (
        "DOWNLOAD_HANDLERS" in unapplied(settings, follows_links=False)["DOWNLOAD_TLS_MIN_VERSION"]
    )
    settings.set("DOWNLOAD_HANDLERS", {"https": "a.Handler"})
    assert unapplied(settings, follows_links=False) == {}
