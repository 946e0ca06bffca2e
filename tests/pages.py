"""The manual's pages, and the code blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


def pages(root):
    return [root / "README.md", *sorted(root.glob("docs/*.md")), *root.glob("examples/*/README.md")]


PAGES = pages(ROOT)
_BLOCK = re.compile(r"^(?:<!-- ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    comment: str
    """The HTML comment on the line before it, such as `not run: REASON` or `file: PATH`."""
    language: str
    code: str

    @property
    def runs(self):
        return self.language in ("python", "sh") and not self.comment


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text("utf-8"))]


def program(page):
    """The blocks that run, in order, as one Python program. A command that fails ends it."""
    steps = []
    for block in filter(lambda block: block.runs, blocks(page)):
        if block.language == "python":
            steps.append(block.code)
        else:
            command = ["bash", "-euo", "pipefail", "-c", block.code]
            steps.append(f"import subprocess; subprocess.run({command!r}, check=True)")
    return "\n".join(steps)
