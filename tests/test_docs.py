"""The manual's links lead somewhere, and the source keeps the manual's rules."""

import ast
import re

from tests.support.servers import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_way_of_one_url_comes_to_no_file_twice():
    text = (CHECKOUT / "docs/architecture.md").read_text()
    files = re.findall(r"\(\.\./(crawlfleet/\S+)\)", text.split("\n## ")[1])
    assert len(files) == len(set(files)) > 10


def test_every_class_says_what_it_is_for():
    trees = {path: ast.parse(path.read_text()) for path in (CHECKOUT / "crawlfleet").rglob("*.py")}
    silent = [
        f"{path.name}: {node.name}"
        for path, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node)
    ]
    assert silent == []
