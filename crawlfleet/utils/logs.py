"""Logs go to standard error, since standard output is for data."""

import logging

from crawlfleet.utils.settings import Settings


def configure_logging(settings: Settings, role: str) -> None:
    logging.basicConfig(
        level=logging.DEBUG if settings.log_level == "DEBUG" else logging.WARNING,
        format=f"%(asctime)s %(levelname)s {role}: %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S",
    )
    logging.getLogger("crawlfleet").setLevel(settings.log_level)
