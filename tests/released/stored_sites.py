"""The sites of the stored crawls, as they answer while a fixture is made and while it is finished.

Stored URLs have a port in them, so each site has a fixed one on a loopback address of its own.
"""

from tests.support.web_server import Request, Response, WebServer

PORT = 18431
STOPPED_HOST, INCREMENTAL_HOST, CLUSTER_HOST = "127.0.0.75", "127.0.0.76", "127.0.0.77"
PAGES = [f"/page/{n}" for n in range(12)]
# Trap defence starts to read a domain's pages once it has queued 100 of its links.
LISTINGS = 110
NO_ANSWER = Response(delay=3600)


def links(paths) -> str:
    return "".join(f'<a href="{path}">next</a>' for path in paths)


def stopped_site(*, making: bool) -> WebServer:
    return WebServer(lambda request: _pages(request, making), STOPPED_HOST, port=PORT)


def incremental_site(*, making: bool) -> WebServer:
    """After the first pass, /page/0 has changed and /page/1 is gone."""

    def answer(request: Request) -> Response | None:
        if request.path == "/":
            return _with_etag(request, "1", links(PAGES))
        if request.path not in PAGES or (request.path == "/page/1" and not making):
            return None
        version = "2" if request.path == "/page/0" and not making else "1"
        return _with_etag(request, version, f"Version {version} of {request.path}")

    return WebServer(answer, INCREMENTAL_HOST, port=PORT)


def cluster_site(*, making: bool) -> WebServer:
    """One server for all `*.test` hosts."""

    def behind_login(request: Request) -> Response:
        if making:
            return NO_ANSWER
        if request.headers.get("cookie") != f"session={request.host}":
            return Response("Log in first", 403)
        return Response(f"{request.method} {request.body.decode()}")

    def answer(request: Request) -> Response | str | None:
        cookie = {"Set-Cookie": f"session={request.host}; Path=/"}
        match request.host, request.path.split("/")[1:]:
            case _, ["robots.txt"]:
                return Response("User-agent: *\nDisallow: /private\n")
            case "retry.test", _:
                return Response("Broken", 500)
            case "redirect.test", ["start"]:
                return Response(status=302, headers=cookie | {"Location": "/end"})
            case "shop.test", ["login"]:
                return Response("Welcome", headers=cookie)
            case ("redirect.test", ["end"]) | ("shop.test", ["orders"]):
                return behind_login(request)
            case "recrawl.test", _:
                return _with_etag(request, "1", "The news")
            case "stale.test", [""]:
                return links(f"/listing/{n}" for n in range(LISTINGS))
            case "stale.test", ["listing", number]:
                return "The same words on every page. " + links([f"/item/{number}"])
            case "stale.test", ["item", _]:
                return NO_ANSWER if making else "An item"
        return _pages(request, making)

    return WebServer(answer, CLUSTER_HOST, port=PORT)


def _pages(request: Request, making: bool) -> Response | str | None:
    """An index of PAGES. While a fixture is made, only the first four of them answer."""
    if request.path == "/":
        return links(PAGES)
    if request.path not in PAGES:
        return None
    return NO_ANSWER if making and request.path in PAGES[4:] else links(["/", *PAGES[:2]])


def _with_etag(request: Request, version: str, body: str) -> Response:
    headers = {"ETag": f'"{version}"'}
    unchanged = request.headers.get("if-none-match") == headers["ETag"]
    return Response(status=304, headers=headers) if unchanged else Response(body, headers=headers)
