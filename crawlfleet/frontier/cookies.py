"""A run's cookie jars, which every crawler shares. Each is in the partition of its site."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.web.cookies import Cookie

MOST_COOKIES = 200
MOST_JAR_BYTES = 128 * 1024
MOST_RUN_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Jar:
    """One site's cookies, oldest first. The version grows with each change, and is 0 for none."""

    cookies: Sequence[Cookie] = ()
    version: int = 0


def jar_name(site: str, label: object = None) -> str:
    """`label` is a Scrapy request's `cookiejar`."""
    return site if label is None else f"{site} {label!a}"


async def update_jar(store: Store, run: str, name: str, changes: Sequence[Cookie] = ()) -> Jar:
    """The jar, after storing `changes` in it."""
    reply = await calls.update_jar(
        store,
        store.partition_of(name.partition(" ")[0]),
        run=run,
        jar=name,
        changes=[(cookie.identity, jsonio.encode(list(cookie)).decode()) for cookie in changes],
        most_cookies=MOST_COOKIES,
        most_bytes=MOST_JAR_BYTES,
        most_run_bytes=MOST_RUN_BYTES // len(store.partitions),
    )
    cookies = [Cookie(*jsonio.decode(text)) for _, text in jsonio.decode(reply["cookies"])]
    return Jar(cookies, reply["version"])


async def move_old_jars(store: Store, run: str) -> None:
    """Convert the jars that the first release stored for users' spiders."""
    home, moved = store.home_of(run), list[str]()
    while jars := (await calls.move_old_jars(store, home, run=run, moved=moved))["jars"]:
        for name, stored in jars.items():
            cookies = [_from_cookiejar(text) for text in jsonio.decode(stored).values()]
            await update_jar(store, run, name.removesuffix(" None"), cookies)
        moved = list(jars)


def _from_cookiejar(stored: str) -> Cookie:
    """`stored` has the fields of an `http.cookiejar.Cookie`, as JSON."""
    old = jsonio.decode(stored)
    name, value = ("", old["name"]) if old["value"] is None else (old["name"], old["value"])
    domain = old["domain"].removeprefix(".")
    # That module adds `.local` to a host name with no dot.
    if domain.endswith(".local") and domain.count(".") == 1:
        domain = domain.removesuffix(".local")
    name, value = (text.encode().decode("latin-1") for text in (name, value))
    # It also sends every cookie to the subdomains.
    return Cookie(name, value, domain, old["path"], True, old["secure"], old["expires"])
