"""Prints pip constraints that hold each dependency, but for torch, to its declared lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["all"]:
    name, version = re.fullmatch(r"([\w-]+)(?:\[.*\])?>=(.+)", requirement).groups()
    if name != "torch":
        print(f"{name}=={version}")
