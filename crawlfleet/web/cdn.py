"""Tells from a reply's headers that a CDN or a shared cache stands in front of the site."""

from collections.abc import Mapping

_BY_HEADER = {
    "cf-ray": "Cloudflare",
    "x-amz-cf-id": "CloudFront",
    "x-fastly-request-id": "Fastly",
    "akamai-grn": "Akamai",
    "x-akamai-transformed": "Akamai",
    "x-azure-ref": "Azure Front Door",
    "x-vercel-cache": "Vercel",
    "x-nf-request-id": "Netlify",
    "x-sucuri-id": "Sucuri",
    "x-iinfo": "Imperva",
    "cdn-pullzone": "Bunny",
    "eagleid": "Alibaba Cloud CDN",
}
_BY_SERVER = {"cloudflare": "Cloudflare", "cloudfront": "CloudFront", "akamai": "Akamai"}
_OF_ANY_CACHE = ("x-cache", "cache-status", "x-varnish", "x-cdn", "x-served-by", "age", "via")


def cdn_of(headers: Mapping[str, list[str]]) -> str | None:
    """Its name, or the header that gives it away."""
    values = {name.lower(): " ".join(texts).lower() for name, texts in headers.items()}
    signs = [
        *(cdn for name, cdn in _BY_HEADER.items() if name in values),
        *(cdn for word, cdn in _BY_SERVER.items() if word in values.get("server", "")),
        *(f"a cache (header {name.title()})" for name in _OF_ANY_CACHE if name in values),
    ]
    return signs[0] if signs else None
