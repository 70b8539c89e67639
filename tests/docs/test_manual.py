"""The manual as a whole."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from tests.docs.page import PAGES, Page, assert_shows, blocks_in
from tests.support import ROOT

LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def text_of(path):
    return path.read_text(encoding="utf-8")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_page_with_a_code_block_has_its_test():
    modules = (import_module(f"tests.docs.{path.stem}") for path in Path(__file__).parent.glob("test_*.py"))
    tests = (test for module in modules for name, test in vars(module).items() if name.startswith("test_"))
    assert {ROOT / test.page for test in tests if hasattr(test, "page")} == set(filter(blocks_in, PAGES))


def test_every_link_leads_somewhere():
    links = [
        (page, page.parent / (file or page.name), at)
        for page in PAGES
        for file, at in LINK.findall(text_of(page))
    ]
    assert [
        link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))
    ] == []


def test_the_index_has_every_page():
    listed = {file for file, _ in LINK.findall(text_of(ROOT / "docs/README.md"))}
    assert {path.name for path in (ROOT / "docs").glob("*.md")} - listed == {"README.md"}


def test_every_file_of_the_project_that_a_page_names_exists():
    named = re.compile(r"`((?:tests|durable|journal|sandbox|examples|benchmarks)/[\w./]+)")
    assert [
        name for page in PAGES for name in named.findall(text_of(page)) if not (ROOT / name).exists()
    ] == []


def test_a_block_must_be_run_or_have_an_excuse_that_it_needs(project):
    excuse = "<!-- not run as written: it needs a server -->"
    blocks = (
        f"```\nleft\n```\n\n```\nswapped\n```\n\n{excuse}\n```\nwhole\n```\n\n{excuse}\n```\nright\n```\n"
    )
    page = Page(project.write("page.md", blocks), project)
    page.take("swapped", altered=True)
    page.take("whole")
    page.take("right", altered=True)
    assert [fault.split(":")[1] for fault in page.faults()] == ["1", "5", "10"]


def test_output_must_be_as_it_is_shown():
    assert_shows("a 1 ms\n...\nz", "a  2.5 s\nb\nz\n")
    for output in "a 1 ms\ny", "b\na 1 ms\nz", "a 1\nz":
        with pytest.raises(AssertionError):
            assert_shows("a 1 ms\n...\nz", output)
