"""The Redis user that the manual tells operators to create."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote

import redis

from tests.support.servers import CHECKOUT

PASSWORD = "hunter2 :/?#[]@%41&=+,é"
ENCODED = quote(PASSWORD, safe="")


def documented_rights() -> list[list[str]]:
    """The rules of each ACL SETUSER in the manual: for any Redis, and added for Redis Cluster."""
    manual = (CHECKOUT / "docs/redis.md").read_text().replace("\\\n", "")
    lines = re.findall(r"^redis-cli ACL SETUSER crawlfleet (.*)", manual, re.MULTILINE)
    return [line.replace("'", "").replace("PASSWORD", ENCODED).split() for line in lines]


def add_user(client, *rules):
    client.execute_command("ACL SETUSER", "crawlfleet", "reset", *rules, f">{PASSWORD}")
    client.acl_log_reset()


def with_login(url: str) -> str:
    return url.replace("//", f"//crawlfleet:{ENCODED}@")


@contextmanager
def as_documented_user(url: str, admins: Sequence[redis.Redis]) -> Iterator[str]:
    """Gives `url` with that user's login, and fails afterwards if Redis denied it anything."""
    rights, further = documented_rights()
    for admin in admins:
        add_user(admin, *rights, *(further if "+cluster" in url else ()))
    yield with_login(url)
    assert [entry for admin in admins for entry in admin.acl_log()] == []
