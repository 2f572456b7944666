"""`crawlfleet health`: a check for Compose, systemd or Kubernetes to run beside a service."""

import asyncio
import socket
from contextlib import aclosing
from typing import Annotated, Literal

import typer

from crawlfleet.frontier.nodes import LAPSE_SECONDS, live_nodes
from crawlfleet.overview.observer import Observer
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError


def health(
    service: Annotated[
        Literal["kafka-monitor", "redis-monitor", "crawler", "rest"],
        typer.Argument(help="The service that should be running on this host."),
    ],
) -> None:
    """Exit 0 if the service is alive on this host, and Redis and Kafka answer."""
    asyncio.run(_check(service))
    print(f"{service} is healthy")


async def _check(service: str) -> None:
    async with aclosing(Observer(load_settings())) as observer:
        async with observer.redis() as store:
            nodes = await live_nodes(store)
        if problem := await observer.kafka_problem():
            raise CrawlfleetError(problem)
    host = socket.gethostname()
    if not any((node.role, node.host) == (service, host) for node in nodes):
        raise CrawlfleetError(
            f"no {service} on {host} has reported in the last {LAPSE_SECONDS} s; see its log"
        )
