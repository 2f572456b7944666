"""A spider's requests that are not for the web."""

from tests.differential.harness import Project

SPIDER = """
from scrapy.http import TextResponse

class Case(scrapy.Spider):
    name = "case"
    start_urls = ["data:,begin", FOLDER + "/index.html", "shelf://first"]

    def parse(self, response):
        yield {"url": response.url, "text": response.text}
        if response.url.endswith("index.html"):
            for href in ("next.html", "next.html", "gone.html", SITE + "/"):
                yield response.follow(href, errback=self.failed)

    def failed(self, failure):
        yield {"failed": failure.request.url, "with": failure.type.__name__}

class Shelf:
    lazy = True

    async def download_request(self, request):
        return TextResponse(request.url, body=b"from the shelf", encoding="ascii")

    async def close(self):
        pass
"""


def test_data_files_and_a_projects_own_scheme_are_read(both, site, tmp_path):
    site.routes["/"] = "from the web"
    for name in ("index", "next"):
        (tmp_path / f"{name}.html").write_text(f"<p>{name}</p>")
    code = f"FOLDER = {tmp_path.as_uri()!r}" + SPIDER
    results = both.agree(Project(code, {"DOWNLOAD_HANDLERS": {"shelf": "shop.code.Shelf"}}))
    assert [len(result.items) for result in results] == [6] * len(results)
