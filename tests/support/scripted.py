"""Pages whose content is built by a script, and the reading of what a crawl made of them."""

from crawlfleet.web.markup import text_of


def shell(script: str, html: str = "") -> str:
    """In `script`, which may await, `show(html)` adds to the page."""
    return (
        f'<!doctype html><body><div id="app"></div>{html}<script type=module>'
        f"const show = (html) => app.insertAdjacentHTML('beforeend', html);\n{script}</script>"
    )


def by_path(cluster) -> dict[str, dict]:
    return {"/" + page["url"].split("/", 3)[3]: page for page in cluster.pages}


def shown(page: dict) -> str:
    return text_of(page["body"], " ")


def warnings_of(event: dict) -> dict[str, int]:
    return {warning["kind"]: warning["count"] for warning in event["warnings"]}


def hits(site, path: str) -> int:
    return sum(request.path == path for request in site.log)
