"""Groups of HTML elements."""

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
# A browser begins a new line, or a new cell, for each of these.
BLOCKS = HEADINGS | frozenset(
    {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"}
    | {"dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header"}
    | {"hgroup", "hr", "legend", "li", "main", "menu", "nav", "ol", "p", "pre", "section"}
    | {"summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul"}
)
INLINE = frozenset(
    {
        "a",
        "abbr",
        "acronym",
        "b",
        "bdi",
        "bdo",
        "big",
        "br",
        "button",
        "cite",
        "code",
        "data",
        "del",
    }
    | {"dfn", "em", "font", "i", "img", "ins", "kbd", "label", "mark", "math", "nobr", "picture"}
    | {"q", "rp", "rt", "ruby", "s", "samp", "small", "span", "strike", "strong", "sub"}
    | {"sup", "time", "tt", "u", "var", "wbr"}
)
# These hold no text that a reader sees as part of the page. The last two are comments.
NEVER_TEXT = frozenset(
    {"script", "style", "template", "svg", "iframe", "object", "embed", "canvas", "video", "audio"}
    | {"map", "select", "datalist", "textarea", "input", "noembed", "noframes", "link", "meta"}
    | {"title", "source", "rp", "annotation", "annotation-xml", "-comment", None}
)
# What is nested more deeply than this is read as plain text.
MAX_DEPTH = 180
