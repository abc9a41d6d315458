"""The `kortspil` program. It names the commands, and reports their failures in one line."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Annotated, Any, NoReturn

import typer

from kortspil import __version__
from kortspil.cli.output import printable
from kortspil.errors import InputError, is_out_of_memory
from kortspil.stopping import exit_status, is_asked_to_stop, signals_interrupt

COMMANDS = {
    "train": "Train an agent from a config.",
    "evaluate": "Measure an agent's win rate.",
    "compare": "Set agents or sweeps side by side, on the same deals.",
    "sweep": "Train a config over seeds and settings.",
    "crossplay": "Measure how well Partners agents play with each other.",
    "adhoc": "Measure Partners agents beside partners that they have never met.",
    "tournament": "Rate Partners agents in a round robin.",
    "solve": "Decide Klondike deals with every card visible.",
    "play": "Play with the agents in a browser.",
    "replay": "Step through a recorded game.",
    "study": "Sum up the games that people played at the table.",
    "compile": "Fill the cache of compiled code.",
}
_FAILURE, _MISTAKE = 1, 2
_STOPPED = "Stopped."
_USE_LESS = "Fewer games at once (n_envs, --batch) or fewer --workers need less."


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")  # Windows redirects in a narrow encoding.
    with signals_interrupt(), _failures_in_one_line():
        _build_app(arguments[0] if arguments else None)(arguments, prog_name="kortspil")


@contextmanager
def _failures_in_one_line() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        _exit_with(str(stop) or _STOPPED, exit_status())
    except Exception as error:
        if is_asked_to_stop():  # Libraries turn a Ctrl-C into other errors while they load.
            _exit_with(_STOPPED, exit_status())
        if isinstance(error, InputError):
            _exit_with(f"Error: {error}", _MISTAKE)
        if is_out_of_memory(error):
            detail = str(error).partition("\n")[0].rstrip(".")
            _exit_with(f"Error: Out of memory{detail and f' ({detail})'}. {_USE_LESS}", _FAILURE)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            _exit_with(f"Error: {error}", _FAILURE)  # A full disk, say, or a lost worker.
        raise


def _build_app(called: str | None) -> typer.Typer:
    """Imports only the command that is called, so that none waits for another's libraries."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_program)
    for name, summary in COMMANDS.items():
        command = _command(name) if name == called else lambda: None
        # Inside Typer too, which would swallow a Ctrl-C.
        app.command(name, short_help=summary)(_failures_in_one_line()(command))
    return app


def _command(name: str) -> Any:
    """The function NAME in `kortspil.cli.NAME`, or else one made from the evaluation NAME."""
    if find_spec(f"kortspil.cli.{name}"):
        return resolve_name(f"kortspil.cli.{name}:{name}")
    return resolve_name("kortspil.cli.evaluations:command_for")(name)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kortspil {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Klondike and Partners as reinforcement-learning environments."""


def _exit_with(message: str, status: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(status)
