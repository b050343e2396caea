"""Lists what programs can depend on: names, arguments, result fields and flags."""

import dataclasses
import inspect
from importlib import import_module

from typer.main import get_command

MODULES = ("fourierswarm", "fourierswarm.nn", "fourierswarm.meanfield")
RESULT_CLASSES = (
    "fourierswarm.twosample.result.Comparison",
    "fourierswarm.evaluation.tables.TableEvaluation",
    "fourierswarm.evaluation.tables.TableScores",
    "fourierswarm.evaluation.images.ImageEvaluation",
    "fourierswarm.evaluation.images.ImageScores",
    "fourierswarm.evaluation.predictions.Fit",
)


def surface():
    """One line for each promise, so that a later version's lines must include a release's."""
    lines = []
    for module in map(import_module, MODULES):
        for name in dir(module) if module.__name__ == "fourierswarm" else module.__all__:
            lines += _described(f"{module.__name__}.{name}", getattr(module, name))
    for path in RESULT_CLASSES:
        module, _, name = path.rpartition(".")
        lines += _described(path, getattr(import_module(module), name))
    for name, command in get_command(import_module("fourierswarm.cli").app).commands.items():
        for option in command.params:
            flags = [*option.opts, *option.secondary_opts]
            lines += [f"command {name} {flag} = {option.default!s}" for flag in flags]
    return sorted(set(lines))


def _described(path, value):
    if inspect.isfunction(value):
        return [path, *_arguments(path, value)]
    if not inspect.isclass(value):
        return [path]
    lines = [path]
    if dataclasses.is_dataclass(value):  # its fields are also the keys of --json
        lines += [f"{path}.{each.name}" for each in dataclasses.fields(value)]
    for name, member in inspect.getmembers(value):
        function = member.fget if isinstance(member, property) else member
        ours = (getattr(function, "__module__", None) or "").startswith("fourierswarm")
        if ours and name in ("__init__", "__call__") and not dataclasses.is_dataclass(value):
            lines += _arguments(f"{path}.{name}", member)
        elif ours and not name.startswith("_"):
            lines += _described(f"{path}.{name}", member)
    return [line for line in lines if "._" not in line.replace(".__", "")]


def _arguments(path, function):
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind is argument.POSITIONAL_OR_KEYWORD:
            yield f"{path}({argument.name}) at {place}"
        default = "" if argument.default is argument.empty else f"={argument.default!r}"
        yield f"{path}({argument.name}{default})"
