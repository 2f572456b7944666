"""Short ways to script a site and to read what a crawl made of it."""

from tests.support.web_server import Response, WebServer


def redirect(location: str | bytes, status: int = 302, cookies=()) -> Response:
    headers = [("Location", location), *(("Set-Cookie", cookie) for cookie in cookies)]
    return Response(status=status, headers=headers)


def links(*hrefs: str) -> str:
    return "".join(f'<a href="{href}">link</a>' for href in hrefs)


def urlset(*urls: str) -> str:
    return "<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>"


def asked(site: WebServer, host: str | None = None) -> list[str]:
    """The paths in the site's log, in order, without robots.txt."""
    log = (request for request in site.log if host in (None, request.host))
    return [request.path for request in log if request.path != "/robots.txt"]


def failure_kinds(cluster) -> dict[str, str]:
    """By the URL that failed, of which there must be one record each."""
    kinds = {failure["url"]: failure["error"]["kind"] for failure in cluster.failures}
    assert len(kinds) == len(cluster.failures)
    return kinds


# What `crawlfleet crawl URL` asks for.
WHOLE_SITE = {"maxdepth": -1, "same_site": True}


def cookies_of(request) -> dict[str, str]:
    pairs = filter(None, request.headers.get("cookie", "").split("; "))
    return dict(pair.partition("=")[::2] for pair in pairs)


def statuses(cluster) -> dict[str, int]:
    """By path, of which there must be one page each."""
    found = {"/" + page["url"].split("/", 3)[3]: page["status_code"] for page in cluster.pages}
    assert len(found) == len(cluster.pages)
    return found


def warnings_of(event: dict) -> dict[str, dict]:
    return {warning["kind"]: warning for warning in event["warnings"]}
