"""The docs against the code. `integration/test_docs_snippets.py` runs their blocks."""

import re
import shlex

import pytest
from typer.main import get_command

from speechzoo.cli import build_app
from speechzoo_pipeline.recipes import compose_jobs
from tests.pages import PAGES, ROOT, blocks

PIPELINE = re.compile(r"(speechzoo-|scripts/)(export|verify|publish)")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(page):
    for block in filter(lambda block: block.language == "sh", blocks(page)):
        for line in block.code.replace("\\\n", " ").splitlines():
            for command in re.split(r" (?:\||&&) ", line.split("  #")[0]):
                yield shlex.split(command, comments=True) or [""]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@each_page
def test_a_block_that_does_not_run_says_why(page):
    for block in blocks(page):
        assert block.language not in ("", "bash", "shell", "console", "py"), block.code
        assert re.fullmatch(r"|not run: .{8,}|file: \S+", block.comment)


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_commands_use_flags_and_keys_that_exist():
    known, checked = get_command(build_app()).commands, 0
    pages = [page for page in PAGES if page.name != "extending.md"]  # It adds its own command.
    for program, *arguments in (command for page in pages for command in commands(page)):
        if program == "speechzoo":
            flags = {flag for option in known[arguments[0]].params for flag in option.opts}
            assert {word for word in arguments if re.match(r"--?[a-z]", word)} <= {*flags, "--help"}
            checked += 1
        elif PIPELINE.search(f"{program} {arguments[:1]}") and "--config-dir" not in arguments:
            overrides = [word for word in arguments if "=" in word]
            checked += len(compose_jobs(overrides, multirun="-m" in arguments))
    assert checked > 20
