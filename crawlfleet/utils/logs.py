"""Logs go to standard error, since standard output is for data."""

import logging

from crawlfleet.utils.settings import Settings


def configure_logging(settings: Settings, role: str, *, quiet: bool = False) -> None:
    """`quiet` leaves out the routine messages of the default level."""
    logging.basicConfig(
        level=logging.DEBUG if settings.log_level == "DEBUG" else logging.WARNING,
        format=f"%(asctime)s %(levelname)s {role}: %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S",
    )
    if not quiet or settings.log_level != "INFO":
        logging.getLogger("crawlfleet").setLevel(settings.log_level)
