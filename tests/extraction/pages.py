"""Pages for the tests of extraction."""

from tests.support.sites import prose


def framed(content, footer="Copyright Example Inc.", head=""):
    """The content within what a site puts around every page."""
    return f"""<!doctype html><html lang=en><meta charset=utf-8><title>Example</title>{head}
    <header><a href=/>Example</a><nav><a href=/>Home</a> <a href=/>Pricing</a></nav></header>
    <div class=cookie-banner>We use cookies to make this site work, and you must agree.</div>
    <main>{content}</main><footer>{footer}</footer>"""


def article(seed, words=200):
    paragraphs = "".join(f"<p>{prose((seed, n), words // 4)}.</p>" for n in range(4))
    return f"<h1>On {seed}</h1>{paragraphs}"


def pdf(*lines):
    """A PDF of one page, with a title and a date."""
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    stream = f"BT /F 12 Tf 14 TL 50 700 Td {shown} ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        "<</Title(The report)/CreationDate(D:20240305120000Z)>>",
    ]
    text, offsets = "%PDF-1.4\n", []
    for number, body in enumerate(objects, 1):
        offsets.append(len(text))
        text += f"{number} 0 obj\n{body}\nendobj\n"
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    trailer = f"trailer\n<</Size 6/Root 1 0 R/Info 5 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return f"{text}xref\n0 6\n0000000000 65535 f \n{table}{trailer}".encode()
