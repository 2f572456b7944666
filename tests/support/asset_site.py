"""A page with every kind of asset, some of them on another host."""

from tests.support.web_server import Response

PNG = b"\x89PNG\r\n\x1a\n"
HOME = """<!doctype html><title>Home</title>
<link rel=stylesheet href="/css/main.css"><link rel=icon href=/icon.png>
<link rel=preconnect href="/never"><script src="{cdn}/app.js"></script>
<style>h1 {{ background: url(/in-style.png) }} /* url(/never) */</style>
<h1 style="border-image: url(&quot;/in-attribute.png&quot;)">Home</h1>
<img src=/moved.png srcset="/small.png 1x, /w,200/large.png 2x">
<picture><source srcset="/wide.png 800w"><img src="data:image/png;base64,AAAA"></picture>
<!-- <img src=/never> --><template><img src=/never></template>
<a href="/old">Old</a> <a href="/docs/">Docs</a> <a href="/docs">Docs</a> <a href="/alias">Docs</a>
"""
MAIN_CSS = '@import "more.css"; @font-face { src: url(../font.woff2) format("woff2") }'
MORE_CSS = "@import url(main.css); p { background: url('deep.png') }"
IMAGES = [
    *("/icon.png", "/in-style.png", "/in-attribute.png", "/small.png", "/w,200/large.png"),
    *("/wide.png", "/css/deep.png", "/photo.png"),
]
ASSETS = {
    **{path: ("image/png", PNG + path.encode()) for path in IMAGES},
    "/css/main.css": ("text/css", MAIN_CSS.encode()),
    "/css/more.css": ("text/css", MORE_CSS.encode()),
    "/font.woff2": ("font/woff2", b"wOF2\0\1font"),
    "/app.js": ("text/javascript", b"var built = true;"),
}
REDIRECTS = {
    "/old": (301, "/older"),
    "/older": (307, "/new"),
    "/docs": (301, "/docs/"),
    "/alias": (302, "/docs/"),
    "/moved.png": (308, "/photo.png"),
}


def serve_page_with_assets(site, cdn: str) -> None:
    """All but the redirects answer a conditional request with 304."""

    def with_etag(media_type, body):
        def answer(request):
            if request.headers.get("if-none-match") == '"1"':
                return Response(status=304, headers={"ETag": '"1"'})
            return Response(body, headers={"Content-Type": media_type, "ETag": '"1"'})

        return answer

    pages = {"/": HOME.format(cdn=cdn), "/new": "<p>The new page", "/docs/": "<p>The docs"}
    site.routes |= {path: with_etag("text/html", body) for path, body in pages.items()}
    site.routes |= {path: with_etag(*asset) for path, asset in ASSETS.items()}
    for path, (status, target) in REDIRECTS.items():
        site.routes[path] = Response(status=status, headers={"Location": target})
