"""The `roomprint` program: finds the commands and turns users' mistakes into one-line messages."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

from node.support.errors import RoomprintError
from node.support.names import printable
from node.support.process import ONE_BLAS_THREAD
from roomprint import __version__, commands


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Tell where a talker is in a reverberant room. Start with `roomprint demo`."""


def build_app(asked: str | None = None) -> typer.Typer:
    """The command line. Only the command `asked` for is loaded, if there is one of that name."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    app.callback()(_options)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [asked] if asked in names else names:
        app.command(name)(importlib.import_module(f"{commands.__name__}.{name}").command)
    return app


def main() -> None:
    for variable, value in ONE_BLAS_THREAD.items():  # before any command imports NumPy
        os.environ.setdefault(variable, value)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name need not fit the terminal's encoding
    atexit.register(gc.freeze)  # Python's last collections would take a third of a second
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="roomprint")
    except RoomprintError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            printable(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        )
