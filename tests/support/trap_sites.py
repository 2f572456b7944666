"""Endless sites, and finite ones that look much like them, as handlers for WebServer.

Every site starts at `/`. A finite one comes with its number of pages.
"""

import base64
import calendar
import datetime
import itertools
import random
import re
import string
import time
from urllib.parse import parse_qsl, urlencode

from tests.support.sites import prose
from tests.support.web_server import Response

_BOILERPLATE = "".join(f"<li>{prose(('menu', n), 5)}</li>" for n in range(150))
_FACETS = {
    "colour": ["red", "green", "blue", "black", "white", "grey"],
    "size": ["small", "medium", "large", "huge"],
    "brand": ["acme", "globex", "initech", "umbrella", "hooli", "stark"],
    "fabric": ["cotton", "wool", "linen", "silk"],
    "fit": ["slim", "loose", "regular"],
    "sort": ["price", "name", "rating", "newest"],
    "view": ["grid", "list"],
}


def page(title, body, sheet="/site.css"):
    style = f'<link rel="stylesheet" href="{sheet}">' if sheet else ""
    return f"<title>{title}</title>{style}<ul>{_BOILERPLATE}</ul><h1>{title}</h1>{body}"


def links(*pairs):
    return "".join(f'<a href="{href}">{text}</a> ' for href, text in pairs)


def _name(number):
    return prose(("name", number), 3).title()


def _slug(number):
    return _name(number).lower().replace(" ", "-")


def _query(request):
    return dict(parse_qsl(request.path.partition("?")[2]))


def _numbers(request):
    return [int(digits) for digits in re.findall(r"\d+", request.path)]


def month_counter(request):
    month = int(_query(request).get("month", 0))
    around = [(f"/events?month={n}", f"Month {n}") for n in (month - 1, month + 1)]
    return page(f"Month {month}", "No events." + links(*around), sheet=None)


def calendar_with_days(request):
    """Years, months and days, each with its dates, the time of day and a count of visits."""
    year, *rest = _numbers(request) or [2026, 6]
    footer = f"<p>Made at {time.time():.4f}, visitor {random.getrandbits(30)}</p>"
    if not rest:
        months = [(f"/{year}/{m:02}/", calendar.month_name[m]) for m in range(1, 13)]
        years = [(f"/{y}/", y) for y in (year - 1, year + 1)]
        return page(f"Events in {year}", links(*months, *years) + footer)
    date = datetime.date(year, rest[0], rest[1] if rest[1:] else 1)
    up = [(f"/{year}/", year), (f"/{date:%Y/%m}/", f"{date:%B %Y}")]
    if rest[1:]:
        near = [date + datetime.timedelta(n) for n in (-1, 1)]
        days = [(f"/{day:%Y/%m/%d}/", f"{day:%a %d %b}") for day in near]
        return page(f"{date:%A, %d %B %Y}", f"Nothing on {date}." + links(*up, *days) + footer)
    days = [(f"/{date:%Y/%m}/{day:02}/", day) for day in range(1, 29)]
    near = [date + datetime.timedelta(n) for n in (-1, 31)]
    months = [(f"/{month:%Y/%m}/", f"{month:%B}") for month in near]
    return page(f"{date:%B %Y}", links(*up, *days, *months) + footer)


def calendar_of_timestamps(request):
    """In German, with views by day, week and month behind one path."""
    query = _query(request)
    moment = int(query.get("t", 1_800_000_000))
    date = datetime.datetime.fromtimestamp(moment, datetime.UTC)
    month = ["Jänner", "Feber", "März", "Mai", "Juni", "Oktober", "Dezember"][date.month % 7]
    near = [
        (f"/index.php?ansicht={view}&t={moment + step * days * 86400}", view)
        for view, days in (("tag", 1), ("woche", 7), ("monat", 30))
        for step in (-1, 0, 1)
    ]
    return page(f"Termine {date.day}. {month} {date.year}", "Keine Termine" + links(*near))


def same_segment(request):
    return '<a href="more/">more</a>'


def growing_words(request):
    """Relative links on a page that is served at any path, under a trail of its segments."""
    words = ["news", "about", "shop", "help", "team", "press", "jobs", "blog"]
    trail = " &gt; ".join(request.path.split("/"))
    return page("Welcome", trail + links(*((f"{word}/", word) for word in words)), "css/site.css")


def growing_at_random(request):
    words = prose(request.path, 4).split()
    body = f"You are at {request.path}" + links(*((f"{word}/", word) for word in words))
    return page(f"Index of {request.path}", body, sheet=None)


def _facet_page(chosen, href):
    picked = random.Random(str(sorted(chosen.items())))
    products = "".join(
        f'<div><a href="/item?id={n}">{_name(n)}</a><p>{prose(n, 8)}</p>${n % 90}.99</div>'
        for n in picked.sample(range(200), 12)
    )
    choices = [
        (href(chosen | {facet: value}), f"{value} ({picked.randrange(200)})")
        for facet, values in _FACETS.items()
        for value in values
    ]
    title = f"{picked.randrange(200)} results for {' '.join(chosen.values())}"
    return page(title, products + links(*choices))


def _item(number, more=""):
    return page(_name(number), f"<p>{prose(('item', number), 30)}</p>{more}")


def facets_in_query(request):
    if request.path.startswith("/item"):
        return _item(_numbers(request)[0])
    return _facet_page(_query(request), lambda chosen: "/search?" + urlencode(chosen))


def facets_in_path(request):
    if request.path.startswith("/item"):
        return _item(_numbers(request)[0])
    parts = request.path.split("/")[2:]
    return _facet_page(
        dict(zip(parts[::2], parts[1::2], strict=True)),
        lambda chosen: "/shop/" + "/".join(itertools.chain(*sorted(chosen.items()))),
    )


def sessions(make_id, *, sticky=False):
    """Forty pages under a session id: a new one on every page, or if `sticky` on the home page."""
    names = [_slug(n) for n in range(40)]

    def handler(request):
        _, session, name = [*request.path.split("/"), ""][:3]
        number = names.index(name) if name in names else 0
        if not (sticky and number):
            session = make_id()
        near = [0, *((number * 3 + step) % 40 for step in range(1, 9))]
        body = links(*((f"/{session}/{names[n]}", _name(n)) for n in near))
        body += f"<p>{prose(number)}</p>Your session is {session}"
        return page(_name(number), body, f"/{session}/site.css")

    return handler


def _hex():
    return random.randbytes(16).hex()


def _letters(count):
    return lambda: "".join(random.choices(string.ascii_lowercase, k=count))


TRAPS = {
    "calendar, ?month=N": month_counter,
    "calendar, /year/month/day/": calendar_with_days,
    "calendar, timestamps": calendar_of_timestamps,
    "growing path, one segment": same_segment,
    "growing path, relative menu": growing_words,
    "growing path, random segments": growing_at_random,
    "facets in the query": facets_in_query,
    "facets in the path": facets_in_path,
    "sessions, hex": sessions(_hex),
    "sessions, base64": sessions(lambda: base64.urlsafe_b64encode(random.randbytes(12)).decode()),
    "sessions, 24 letters": sessions(_letters(24)),
    "sessions, 6 letters": sessions(_letters(6)),
    "sessions, kept until home": sessions(_hex, sticky=True),
}


def calendar_with_grid(request):
    """A table of the month's days and weeks, a counter of visits, and an export of no events."""
    query = _query(request)
    year, month = int(query.get("y", 2026)), int(query.get("m", 6))
    if "export" in query:
        stamp = f"{datetime.datetime.now():%Y%m%dT%H%M%S}Z"
        text = f"BEGIN:VCALENDAR\nVERSION:2.0\nNAME:{year}-{month:02}\nDTSTAMP:{stamp}"
        return Response(text, headers={"Content-Type": "text/calendar"})
    rows = "".join(
        f"<tr><th>{week[0].isocalendar().week}" + "".join(f"<td>{day.day}</td>" for day in week)
        for week in calendar.Calendar().monthdatescalendar(year, month)
    )
    onward = [
        (f"/cal?y={year + month // 12}&m={month % 12 + 1}", "next month"),
        (f"/cal?y={year}&m={month}&export=ics", "export"),
    ]
    body = f"<table>{rows}</table><p>Visitor {random.getrandbits(20)}</p>{links(*onward)}"
    return page(f"{calendar.month_name[month]} {year}", body)


def calendar_of_month_names(request):
    """Each month links to a form, which redirects a guest to the home page."""
    if request.path.startswith("/add"):
        return Response(status=302, headers={"Location": "/"})
    names = [name.lower() for name in calendar.month_name[1:]]
    year, name = [*request.path.split("/")[2:4], "", ""][:2]
    number = int(year) * 12 + names.index(name) if year else 2026 * 12
    later = f"/events/{(number + 1) // 12}/{names[(number + 1) % 12]}"
    body = "No events" + links((later, "next month"), (f"/add/{number}", "add one"))
    return page(f"Events in {name} {year}", body, sheet=None)


def facets_with_labelled_prices(request):
    """The counts stand outside the links, and every price has the same label."""
    if request.path.startswith("/item"):
        return _item(_numbers(request)[0])
    html = facets_in_query(request).replace("</p>$", "</p><span>Price:</span> $")
    return re.sub(r" \((\d+)\)</a>", r"</a> <span>\1</span>", html)


MORE_TRAPS = {
    "calendar, grid of days": calendar_with_grid,
    "calendar, month names": calendar_of_month_names,
    "facets with labelled prices": facets_with_labelled_prices,
}


def _listed(count, per_page, link, item, *, chained=True):
    """Items under listings, which follow one another or are all on the home page."""
    listings = range(-(-count // per_page))

    def handler(request):
        if request.path == "/":
            shown = listings[:1] if chained else listings
            return page("Shop", links(*((f"/list?page={n}", n) for n in shown)))
        if request.path.startswith("/list"):
            [number] = _numbers(request)
            items = range(number * per_page, min(count, (number + 1) * per_page))
            later = [(f"/list?page={n}", "next") for n in listings[number + 1 :][:1]]
            return page(f"Page {number}", links(*map(link, items), *later))
        return item(request) if request.path != "/robots.txt" else None

    return handler, 1 + len(listings) + count


def _by_id(number):
    return f"/item?id={number}", "view"


def catalogue(count):
    """One page lists every product."""
    return _listed(count, count, _by_id, lambda request: _item(*_numbers(request)))


def bare_listings(count, *, chained=True):
    """Listings with no text of their own, and two products each."""
    return _listed(count, 2, _by_id, lambda request: _item(*_numbers(request)), chained=chained)


def numbered_products(count):
    def item(request):
        [n] = _numbers(request)
        related = links(*(_by_id((n * 7 + step) % count) for step in range(3)))
        return page(f"Product {n}", f"${n % 90}.99, {n % 13} in stock{related}", sheet=None)

    return _listed(count, 20, _by_id, item)


def named_products(count):
    """Only the name, which is also the URL, sets a product apart. Each links to others."""
    numbers = {f"/p/{_slug(n)}": n for n in range(count)}
    paths = list(numbers)

    def item(request):
        n = numbers[request.path]
        related = [paths[(n * 7 + step) % len(paths)] for step in range(3)]
        return page(_name(n), links(*((path, _name(numbers[path])) for path in related)))

    return _listed(len(paths), 20, lambda n: (paths[n], _name(numbers[paths[n]])), item)


def gallery(count):
    """Pictures with no words, each linking to a few more."""

    def handler(request):
        n = [*_numbers(request), 0][0]
        later = [(f"/photo/{m}", "more") for m in range(n * 3 + 1, min(count, n * 3 + 4))]
        return page("Gallery", f'<img src="/full/{n}.jpg">' + links(*later), sheet=None)

    return handler, count


FINITE = {
    "catalogue": catalogue,
    "listings with no text": bare_listings,
    "listings all linked from home": lambda count: bare_listings(count, chained=False),
    "products that differ by numbers": numbered_products,
    "products that differ by name": named_products,
    "gallery": gallery,
}
