"""Build the manual as a searchable site with Sphinx. Any warning, such as a broken link, fails.

    python scripts/build_site.py FOLDER

The pages are written for GitHub, so they are first copied and adapted. The navigation comes from
the lists in `docs/index.md`. Whatever a page links to outside `docs/` comes along: Markdown as a
page, source code as a listing, and anything else, such as a notebook, as a download.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
#: The site's folder for all that is not a page of `docs/`.
OUTSIDE = Path("repository")
LEXERS = {".cl": "c", ".h": "c", ".cu": "cuda", ".hip": "cuda", ".py": "python", ".sql": "sql"}
#: Code is matched too, so that what looks like a link in it is passed over.
LINK = re.compile(r"(?ms)^ *```.*?^ *```|`[^`]*`|\]\((?!\w+:)(?P<path>[^)#\s]+)")


def is_listed(source: Path) -> bool:
    return source.is_dir() or source.suffix in LEXERS


def place(source: Path) -> Path:
    """Where it goes among the site's sources."""
    if source.is_relative_to(DOCS) and not is_listed(source):
        return source.relative_to(DOCS)
    copy = OUTSIDE / source.relative_to(ROOT)
    return copy.with_name(f"{copy.name}.md") if is_listed(source) else copy


def listing(source: Path) -> str:
    """A page with a file's code, or with the names of a folder's files."""
    title = f"# `{source.relative_to(ROOT)}`\n\n"
    if source.is_file():
        return f"{title}````{LEXERS[source.suffix]}\n{source.read_text('utf-8')}````\n"
    names = sorted(path.name for path in source.iterdir() if not path.name.startswith((".", "__")))
    return title + "".join(f"- [`{name}`]({source.name}/{name})\n" for name in names)


def navigation(index: str) -> dict[str, list[str]]:
    """The pages that the lists under each of the index's headings link to."""
    parts = re.split(r"(?m)^## (.*)\n", index)[1:]
    pages = (re.findall(r"(?m)^- \[[^]]*\]\(([^)#]+\.md)\)", text) for text in parts[1::2])
    return dict(zip(parts[::2], pages, strict=True))


def adapted(page: Path, text: str) -> tuple[str, list[Path]]:
    """The text with links that hold among the site's sources, and what they lead to."""
    targets: list[Path] = []

    def moved(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (page.parent / match["path"]).resolve()
        if not (target.exists() and target.is_relative_to(ROOT)):
            sys.exit(f"{page.relative_to(ROOT)} links to {match['path']}, which is not there.")
        targets.append(target)
        return f"]({os.path.relpath(place(target), place(page).parent)}"

    return LINK.sub(moved, text), targets


def gather(folder: Path) -> None:
    contents = navigation((DOCS / "index.md").read_text("utf-8"))
    trees = {title: [(DOCS / p).resolve() for p in paths] for title, paths in contents.items()}
    in_menu = {page for pages in trees.values() for page in pages}
    waiting, done = sorted(DOCS.rglob("*.md")), set()
    while waiting:
        if (source := waiting.pop()) in done:
            continue
        done.add(source)
        (copy := folder / place(source)).parent.mkdir(parents=True, exist_ok=True)
        if copy.suffix != ".md":
            shutil.copy(source, copy)
            continue
        text = listing(source) if is_listed(source) else source.read_text("utf-8")
        text, targets = adapted(source, text)
        waiting += targets
        if source == DOCS / "index.md":
            for title, pages in trees.items():
                names = "".join(f"{place(page)}\n" for page in pages)
                text += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{names}```\n"
        elif place(source).is_relative_to(OUTSIDE) and source not in in_menu:
            # Sphinx refuses any other page that the navigation lacks.
            unsought = "nosearch: true\n" * is_listed(source)
            text = f"---\norphan: true\n{unsought}---\n{text}"
        copy.write_text(text, "utf-8")


def build(site: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        gather(sources := Path(scratch, "docs"))
        arguments = ["--quiet", "--fail-on-warning", "--nitpicky", "--jobs", "auto"]
        arguments += ["--conf-dir", DOCS / "site", "--doctree-dir", Path(scratch, "trees")]
        return build_main([*map(str, [*arguments, sources, site])])


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1])))
