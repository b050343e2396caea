"""The command line. Each command imports its work when it runs, so that ``--help`` is instant."""

import os
import sys
from pathlib import Path

import typer

from fourierswarm.cli import (
    balance,
    changes,
    compare,
    demo,
    evaluate,
    fit,
    monitor,
    predict,
    sample,
    train,
)
from fourierswarm.cli.console import guarded

app = typer.Typer(
    help="Learn kernels: compare, weight and monitor data, predict a column, and generate more.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    compare.compare,
    balance.balance,
    changes.changes,
    fit.fit,
    predict.predict,
    train.train,
    sample.sample,
    evaluate.evaluate,
    demo.demo,
):
    app.command()(guarded(command))
app.add_typer(monitor.app, name="monitor")


def _show_version(asked: bool) -> None:
    if asked:
        from fourierswarm import __version__

        typer.echo(f"fourierswarm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    pass


def main() -> None:
    """Run the command line."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, as by >&-
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    app(prog_name="fourierswarm")
