"""The site that most projects crawl, and a spider for it."""

from tests.support.web_server import Response, WebServer

PRODUCTS = 12

# Gives an item for each product of `add_shop`. A project may add methods and classes after it.
SHOP_SPIDER = """
class Case(scrapy.Spider):
    name = "case"
    start_urls = [SITE + "/list/0"]

    def parse(self, response):
        yield from response.follow_all(css="a.next")
        yield from response.follow_all(css="a.product", callback=self.product)

    def product(self, response):
        yield {"name": response.css("h1::text").get(), "price": int(response.css("b::text").get())}
"""


def add_shop(site: WebServer, products: int = PRODUCTS, delay: float = 0.05) -> None:
    """Lists of four products each, from /list/0. The delay lets a second worker take a share."""
    for number in range(products):
        page = f"<h1>Product {number}</h1><b>{number}</b><i> red </i><i> large </i>"
        site.routes[f"/product/{number}"] = Response(page, delay=delay)
    for page, first in enumerate(range(0, products, 4)):
        numbers = range(first, min(first + 4, products))
        links = [f'<a class="product" href="/product/{number}">p</a>' for number in numbers]
        if first + 4 < products:
            links.append(f'<a class="next" href="/list/{page + 1}">next</a>')
        site.routes[f"/list/{page}"] = "".join(links)
