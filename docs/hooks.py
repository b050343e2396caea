"""Fills the manual's pages from the README, the changelog and the commands' own help."""

import re
from pathlib import Path

from mkdocs.structure.files import File
from typer.testing import CliRunner

from fourierswarm.cli import app

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown, **_):
    def help_of(match):
        shown = CliRunner().invoke(app, [*match[1].split(), "--help"], prog_name="fourierswarm")
        return f"```text\n{shown.output}```"

    return re.sub(r"<!-- help: ([\w ]+) -->", help_of, markdown)
