"""Hash routes: fragments that start with `#/` or `#!`, by which an app's scripts choose a page."""

from ada_url import normalize_url

from crawlfleet.web.links import MAX_LINKS, Link, base_url, relations
from crawlfleet.web.markup import attribute, start_tags
from crawlfleet.web.urls import MAX_URL_LENGTH, parse_seed, resolve

_STARTS = ("/", "!")
# These name the app's first page, as its URL does with no fragment.
_ROOTS = ("#/", "#!", "#!/")


def route_of(href: str) -> str:
    """The hash route at the end of a URL, in its normal form; nothing if it has none."""
    fragment = href.partition("#")[2]
    if not fragment.startswith(_STARTS):
        return ""
    # A second `#` starts an anchor within the route's page.
    fragment = fragment.partition("#")[0].encode(errors="replace").decode()
    route = normalize_url("http://a/#" + fragment).removeprefix("http://a/")
    return "" if route in _ROOTS else route


def without_route(url: str) -> str:
    return url.partition("#")[0]


def parse_seed_with_route(text: str) -> str:
    """As `parse_seed`, but a hash route is kept."""
    url = parse_seed(text) + route_of(text.strip())
    if len(url) > MAX_URL_LENGTH:
        raise ValueError(f"the URL is too long: {len(url)} characters, at most {MAX_URL_LENGTH}")
    return url


def route_links(html: str, url: str, encoding: str) -> list[Link]:
    """The page's links to hash routes, each once."""
    if "#/" not in html and "#!" not in html:
        return []
    # Docsify writes the anchor of a heading as `#/page?id=heading`.
    id_is_anchor = "$docsify" in html or "docsify.min.js" in html or "docsify@" in html
    base: str | None = None
    links: dict[str, Link] = {}
    for name, attributes, start, _ in start_tags(html):
        if name == "base" and base is None:
            base = base_url(attributes, url)
        elif name in ("a", "area") and "#" in attributes and len(links) < MAX_LINKS:
            href = attribute(attributes, "href") or ""
            route = route_of(href.partition("?id=")[0] if id_is_anchor else href)
            address = route and resolve(href, base or url, encoding)
            if address and len(target := address + route) <= MAX_URL_LENGTH:
                nofollow = "nofollow" in relations(attributes)
                link = links.setdefault(target, Link(target, nofollow, html, start * (name == "a")))
                link.nofollow &= nofollow
    return list(links.values())
