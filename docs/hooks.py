"""MkDocs' hooks. Links are written for the repository, and some of them lead out of docs/.

The README becomes the home page, and each other file or folder that is linked to gets a page. A
link to nothing is left as it is, for MkDocs to refuse.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
_TARGET = re.compile(r'(?:(?<=\]\()|(?<=<img src="))[\w./-]+(?=[#)"])')


def on_files(files: Files, config: MkDocsConfig) -> Files:
    outside = {page: page.read_text("utf-8") for page in ROOT.glob("*.md")}
    for page in [*outside, *DOCS.glob("*.md")]:
        for target in _TARGET.findall(page.read_text("utf-8")):
            path = _followed(target, page)
            if path.exists() and not path.is_relative_to(DOCS) and path not in outside:
                outside[path] = _listing(path)
    for path, content in outside.items():
        files.append(File.generated(config, _place(path), content=content))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    known = {_place(path): path for path in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]}
    if not (source := known.get(page.file.src_uri)):
        return markdown

    def relinked(target: re.Match[str]) -> str:
        path = _followed(target[0], source)
        # With a prefix, a link that is broken in the repository cannot happen to work in the site.
        return _place(path) if path.exists() else f"missing/{target[0].lstrip('./')}"

    return _TARGET.sub(relinked, markdown)


def _followed(target: str, page: Path) -> Path:
    return Path(os.path.normpath(page.parent / target))


def _place(path: Path) -> str:
    """Where a file of the repository stands in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    if path.parent == ROOT and path.suffix == ".md":
        return "index.md" if path.name == "README.md" else path.name
    return f"source/{path.relative_to(ROOT).as_posix()}.md"


def _listing(path: Path) -> str:
    if path.is_dir():
        text = "\n".join(sorted(each.name for each in path.glob("[!._]*")))
    else:
        text = path.read_text("utf-8")
    title, language = path.relative_to(ROOT).as_posix(), path.suffix.lstrip(".") or "text"
    return f"---\nsearch: {{exclude: true}}\n---\n# `{title}`\n\n````{language}\n{text}\n````\n"
