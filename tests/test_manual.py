"""The manual's links lead somewhere, its index lists every page, and its references are current."""

import ast
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "schema" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
INDEX = ROOT / "docs" / "index.md"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links(page):
    return re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links(page)]
    assert [(p, a) for p, a in targets if not p.exists() or (a and a not in anchors(p))] == []


def test_the_index_lists_every_page_once():
    """The site's navigation is made from these lists."""
    items = re.findall(r"(?m)^- \[[^]]*\]\(([^)#]+\.md)\)", prose(INDEX))
    listed = [(INDEX.parent / path).resolve() for path in items]
    assert sorted(listed) == sorted({*PAGES[1:], ROOT / "CHANGELOG.md"} - {INDEX})


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert stale == [], "Run `make reference`."


def test_no_message_names_a_page_that_the_wheel_lacks():
    for path in ROOT.glob("workbench/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        assert [text for text in texts if re.search(r"\bdocs/|README\.md", str(text))] == [], path
