"""Reads a code block as its author wrote it, without what a highlighter has added."""

import re

from selectolax.lexbor import LexborNode

LINE_NUMBERS = (
    ".linenos, .lineno, .line-number, .linenumber, .line-numbers-rows, .ln, .lnt, .gutter, "
    ".rouge-gutter, .hljs-ln-numbers, .react-syntax-highlighter-line-number"
)
_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*)([\w+#-]+)")
_NO_LANGUAGE = ("default", "none", "text", "plaintext", "plain")


def code_text(pre: LexborNode) -> str:
    """This changes the element."""
    for node in pre.css(f"button, script, style, {LINE_NUMBERS}"):
        # Some highlighters give a whole line such a class.
        if node.tag in ("button", "script", "style") or not node.text().strip("0123456789 \n\t"):
            node.decompose(recursive=False)
    for line_break in pre.css("br"):
        line_break.replace_with("\n")
    # Lines that only the style sheet sets apart.
    lines = pre.css("div, p, li, tr")
    if not lines and "\n" not in pre.text().strip():
        lines = pre.css(".line, .code-line")
    for line in reversed(lines):
        following = line.next
        begins_line = following is not None and (following.text_content or "").startswith("\n")
        if not begins_line and not line.text().endswith("\n"):
            line.insert_child("\n")
    text = pre.text().replace("\xa0", " ").replace("\r", "").rstrip()
    return re.sub(r"\A\s*\n", "", text)


def code_language(pre: LexborNode) -> str:
    """What the block, the `code` in it or an element just around it names."""
    parent = pre.parent
    for node in (pre.css_first("code"), pre, parent, parent and parent.parent):
        attributes = node.attributes if node else {}
        named = attributes.get("data-language") or attributes.get("data-lang")
        found = _LANGUAGE.search(f"lang-{named}" if named else attributes.get("class") or "")
        if found:
            return "" if found[1] in _NO_LANGUAGE else found[1]
    return ""
