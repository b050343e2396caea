"""Fills the manual's pages from the README and from the commands' own help."""

import re
from pathlib import Path

from mkdocs.structure.files import File
from typer.testing import CliRunner

from fourierswarm.cli import app

README = Path(__file__).parent.parent / "README.md"


def on_files(files, config):
    text = README.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=text))
    return files


def on_page_markdown(markdown, **_):
    def help_of(match):
        shown = CliRunner().invoke(app, [*match[1].split(), "--help"], prog_name="fourierswarm")
        return f"```text\n{shown.output}```"

    return re.sub(r"<!-- help: ([\w ]+) -->", help_of, markdown)
