"""What earlier releases called things: import paths, which pickles also hold, and saved fields."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TypeVar

Value = TypeVar("Value")

# Modules that are gone, and where each of their names now lives. A package needs an entry too.
_MOVED: dict[str, dict[str, str]] = {
    "data": {},
}

# For each kind of saved record, its old field names and the current ones.
_RENAMED: dict[str, dict[str, str]] = {}


def with_current_names(kind: str, fields: Mapping[str, Value]) -> dict[str, Value]:
    """The `fields` of a saved record of this `kind`, under the names that the code uses now."""
    return {_RENAMED[kind].get(name, name): value for name, value in fields.items()}


class _OldModules:
    """An import hook, asked last, that builds each module of `_MOVED` when it is imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != __package__ or old not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        for old_name, current in _MOVED[module.__name__.partition(".")[2]].items():
            home, _, name = current.rpartition(".")
            setattr(module, old_name, getattr(import_module(f"{__package__}.{home}"), name))


sys.meta_path.append(_OldModules())
