"""Finite sites with many pages that say little, which trap defence must crawl whole."""

import datetime
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl

from tests.support.sites import prose
from tests.support.trap_sites import links
from tests.support.web_server import Response

_FIRST_DAY = datetime.date(2020, 1, 1)


@dataclass(frozen=True)
class Site:
    """A handler for WebServer that starts at `/`, and the paths that a crawl of it must fetch."""

    handler: Callable
    pages: set[str]


def _page(title, body, sheet=True, head=""):
    style = '<link rel="stylesheet" href="/site.css">' if sheet else ""
    return f"<title>{title}</title>{style}{head}<h1>{title}</h1>{body}<p>All rights reserved</p>"


def _static(pages, wanted):
    return Site(lambda request: pages.get(request.path), set(wanted))


def _days(count):
    return [_FIRST_DAY + datetime.timedelta(n) for n in range(count)]


def wiki(count=300, address="/wiki/{}", view="/wiki/{}?do={}", *, marked=False):
    """Each page links to three others and to its views. If `marked`, those say `noindex`."""
    names = [prose(("wiki", n), 3).replace(" ", "_") for n in range(count)]
    choose, pages = random.Random(0), {}
    head = '<meta name="robots" content="noindex,nofollow">' if marked else ""
    for n, name in enumerate(names):
        others = [names[(n + 1) % count], *choose.sample(names, 2)]
        views = {do: view.format(name, do) for do in ("edit", "revisions", "backlink", "media")}
        tools = links(*((href, do) for do, href in views.items()), (address.format(name), "read"))
        body = f"<p>{prose(name)}</p>" + links(*((address.format(o), o) for o in others))
        pages[address.format(name)] = _page(name, tools + body)
        old = {f"{views['revisions']}&oldid={n * 2 + step}": step for step in (0, 1)}
        bodies = {
            "edit": f"<textarea>== {name} ==\n**{prose(name)}**</textarea>",
            "revisions": links(*old.items()),
            "backlink": links((address.format(names[n - 1]), names[n - 1])),
            "media": "No files",
        }
        pages |= {views[do]: _page(name, tools + bodies[do], head=head) for do in views}
        pages |= {href: _page(name, tools + body, head=head) for href in old}
    pages["/"] = pages[address.format(names[0])]
    return _static(pages, map(address.format, names))


def _table(choose):
    rows = (f"<tr><td>{hour}</td><td>{choose.randrange(100)}</td></tr>" for hour in range(24))
    return f"<table><tr><th>Hour</th><th>Level</th></tr>{''.join(rows)}</table>"


def _two_cells(choose):
    return f"<table><tr><td>{choose.uniform(1, 2):.4f}<td>{choose.randrange(900)} t</table>"


def _sentence(choose):
    high, low, rain = choose.randrange(10, 35), choose.randrange(-9, 10), choose.uniform(0, 30)
    return f"<p>The high was {high} degrees and the low {low}, with {rain:.1f}mm of rain.</p>"


def daily_figures(count=1461, address="/%Y/%m/%d/", figures=_table, *, sheet=True):
    """An index by year and month of pages that differ only in their date and their numbers."""
    choose, pages, lists = random.Random(0), {}, {}
    for day in _days(count):
        path, year, month = day.strftime(address), f"/{day:%Y}/", f"/{day:%Y/%m}/"
        pages[path] = _page(f"{day:%d %B %Y}", figures(choose) + links((month, "up")), sheet)
        for parent, child in (("/", year), (year, month), (month, path)):
            lists.setdefault(parent, {})[child] = f"{day:%Y-%m-%d}"
    index = {path: _page("Archive", links(*on.items()), sheet) for path, on in lists.items()}
    return _static(pages | index, pages)


def folders(paths, *, sorting=True, numbers=20):
    """Files of numbers under listings as Apache makes them, or without `sorting` as nginx does."""
    choose, lists = random.Random(0), {}
    files = {path: " ".join(str(choose.randrange(10**4)) for _ in range(numbers)) for path in paths}
    for path in files:
        parts = path.split("/")
        for depth in range(1, len(parts)):
            name = parts[depth] + "/" * (depth < len(parts) - 1)
            lists.setdefault("/".join(parts[:depth]) + "/", {})[name] = None

    def handler(request):
        path, _, query = request.path.partition("?")
        if path in files:
            return Response(files[path], headers={"Content-Type": "text/plain"})
        if path not in lists:
            return None
        columns = {"N": "Name", "M": "Last modified", "S": "Size", "D": "Description"}
        orders = {c: "D" if (query or "C=N;O=A") == f"C={c};O=A" else "A" for c in columns}
        head = links(*((f"?C={c};O={orders[c]}", columns[c]) for c in columns)) if sorting else ""
        names = sorted(lists[path], reverse=query.endswith("O=D"))
        rows = "".join(f"{links((name, name))} 05-Mar-2021 10:15 -\n" for name in names)
        body = f"<pre>{head}{links(('../', 'Parent Directory'))}{rows}</pre>"
        return _page(f"Index of {path}", body, sheet=False)

    return Site(handler, set(files))


def dated_folders(count=800, **options):
    return folders([f"/{d.year}/{d.month}/{d.day}/data.txt" for d in _days(count)], **options)


def named_folders(count=1200):
    words = (
        prose(("folder", n // size), 2).replace(" ", "") for n in range(count) for size in (40, 1)
    )
    return folders([f"/{a}/{b}/levels.csv" for a, b in zip(words, words, strict=True)], numbers=2)


def sparse_archive(gap_start=300, address="/day/%Y-%m-%d", *, sheet=True, empty_head=""):
    """Four years linked only by "previous". 870 days in a row are empty, and 60 link to a post."""
    days, choose, pages = _days(1461)[::-1], random.Random(0), {}
    gap = range(gap_start, gap_start + 870)
    edges = [n for n in (gap.start - 1, gap.stop) if 0 <= n < len(days)]
    others = [n for n in range(len(days)) if n not in gap and n not in edges]
    posts = {n: f"/post/{n}" for n in [*edges, *choose.sample(others, 60 - len(edges))]}
    for n, day in enumerate(days):
        body = links((posts[n], "Read the post")) if n in posts else "No posts"
        body += links(*((earlier.strftime(address), "previous") for earlier in days[n + 1 : n + 2]))
        head = "" if n in posts else empty_head
        pages[day.strftime(address)] = _page(f"{day:%A, %B %d, %Y}", body, sheet, head)
    pages["/"] = pages[days[0].strftime(address)]
    pages |= {path: _page(prose(n, 4), prose(path), sheet) for n, path in posts.items()}
    return _static(pages, posts.values())


def forum(topics=400):
    """Listings with no text, topics of two pages, and `nofollow` links to reply and to print."""

    def handler(request):
        path, _, query = request.path.partition("?")
        query = dict(parse_qsl(query))
        if "mode" in query:
            return _page("Sign in", "You must sign in" + links(("/", "index")))
        if path != "/topic.php":
            start = int(query.get("start", 0))
            listed = [(f"/topic.php?t={t}", "topic") for t in range(start, topics)[:2]]
            later = [(f"/forum.php?start={n}", "next") for n in range(start + 2, topics)[:1]]
            return _page("Forum", links(*listed, *later))
        topic = f"/topic.php?t={query['t']}"
        tools = "".join(
            f'<a rel="nofollow" href="{href}">tool</a>'
            for href in (f"/post.php?mode=reply&t={query['t']}", f"{topic}&mode=print")
        )
        return _page("Topic", prose(request.path) + tools + links((f"{topic}&start=10", 2)))

    ends = ("", "&start=10")
    return Site(handler, {f"/topic.php?t={t}{end}" for t in range(topics) for end in ends})


def tabs_with_one_canonical(count=300):
    """A product's reviews name the product as their canonical URL, but have text of their own."""
    pages = {"/": _page("Shop", links(*((f"/p/{n}", n) for n in range(count))))}
    for n in range(count):
        head = f'<link rel="canonical" href="/p/{n}">'
        tabs = links(*((f"/p/{n}?tab={tab}", tab) for tab in ("print", "share", "reviews")))
        for query in ("", "?tab=print", "?tab=share", "?tab=reviews"):
            text = prose((n, "reviews" in query))
            pages[f"/p/{n}{query}"] = _page("Product", text + tabs, head=head)
    return _static(pages, (f"/p/{n}{end}" for n in range(count) for end in ("", "?tab=reviews")))


HONEST = {
    "wiki, ?do=": wiki,
    "wiki, ?id=&do=, noindex": partial(wiki, 300, "/w?id={}", "/w?id={}&do={}", marked=True),
    "wiki, ?title=&action=": partial(wiki, 300, "/wiki/{}", "/index.php?title={}&action={}"),
    "daily figures, table": daily_figures,
    "daily figures, two cells": partial(daily_figures, 1461, "/r?d=%Y%m%d", _two_cells),
    "daily figures, sentence": partial(daily_figures, 2500, "/%d-%b-%Y", _sentence, sheet=False),
    "folders, Apache": dated_folders,
    "folders, nginx": partial(dated_folders, 2000, sorting=False),
    "folders with names": named_folders,
    "sparse archive": sparse_archive,
    "sparse archive, gap first": partial(sparse_archive, 0, "/?y=%Y&m=%m&d=%d", sheet=False),
    "sparse archive, noindex": partial(
        sparse_archive, 590, "/%Y/%b/%d/", empty_head='<meta name="robots" content="noindex">'
    ),
    "forum": forum,
    "tabs with one canonical URL": tabs_with_one_canonical,
}
