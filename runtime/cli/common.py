"""Options and output that every command shares."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.util import PoiseError
from runtime.util.stopping import interrupt, on_stop_signal

if TYPE_CHECKING:
    from runtime.live.page import LivePage
    from runtime.sinks import Sink

PATH = click.Path(path_type=Path, readable=False)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON Lines; the last is the result."
)
uncalibrated_option = click.option(
    "--uncalibrated", is_flag=True, help="Trust the directions and scales of rig.toml."
)
live_option = click.option(
    "--live", is_flag=True, help="Serve a page with plots, controls and a Stop, on this computer."
)
function_task_option = click.option(
    "--task", metavar="NAME", help="That a function plays; default: the rig's default_task."
)
_PAGE = ContextVar["LivePage | None"]("page", default=None)


def one_of(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def motor_options(command: Callable[..., int]) -> Callable[..., int]:
    """Those of every command that may move a motor."""
    ports = "A device, a pyserial URL or `virtual`. [default: the only board attached]"
    port = click.option("--port", metavar="PORT", help=ports)
    yes = click.option("--yes", is_flag=True, help="Move the motor without asking first.")
    return port(yes(json_option(command)))


def report(as_json: bool, result: Mapping[str, object], summary: str) -> None:
    click.echo(json.dumps(result, default=str) if as_json else summary)


def finish(as_json: bool, result: Any, passed: bool = True, **more: object) -> int:
    """Reports a dataclass that has a `summary`, and gives the exit status."""
    if error := getattr(result, "error", None):
        click.echo(f"Error: {error}", err=True)
    if page := _PAGE.get():
        page.end("\n".join(filter(None, [error, result.summary()])), passed)
    report(as_json, asdict(result) | more, result.summary())
    return 0 if passed else 1


def terminal() -> "Sink":
    from runtime.ui.terminal import Terminal

    return Terminal()


def paced_if(live: bool, options: dict[str, Any]) -> dict[str, Any]:
    """A virtual rig that somebody watches keeps to the clock."""
    from runtime.link.ports import paced

    return options | {"port": paced(options["port"])} if live else options


@contextmanager
def at_terminal(
    yes: bool, as_json: bool, sink: "Sink | None" = None, live: bool = False, rig: str | None = None
) -> Iterator[dict[str, Any]]:
    """Whom the functions within it report to and ask. Any stop signal acts as Ctrl-C."""
    from runtime.ui.console import ConsoleOperator
    from runtime.ui.user import User, serving

    sink = sink or terminal()
    with on_stop_signal(interrupt), ExitStack() as stack:
        operator = ConsoleOperator(as_json, sink)
        if live:
            sink = page = stack.enter_context(_live_page(sink, rig, as_json, rehearses=not yes))
            operator = page.operator
        stack.enter_context(serving(user := User(sink=sink, operator=operator, confirm=not yes)))
        yield dict(user)


@contextmanager
def _live_page(
    sink: "Sink", rig: str | None, as_json: bool, rehearses: bool
) -> Iterator["LivePage"]:
    from runtime.live.page import LivePage
    from runtime.rig.loader import load_layers

    loaded = load_layers(rig, calibration=False, identification=False) if rig else None
    page = LivePage(sink, str(click.get_current_context().info_name), loaded, as_json, rehearses)
    before = _PAGE.set(page)
    try:
        address = page.open()
        click.echo(f"Live page: {address}", err=True)
        if as_json:
            click.echo(json.dumps({"live": address}))
        yield page
    except (PoiseError, KeyboardInterrupt) as error:
        page.end(str(error) or "Interrupted.", passed=False)
        raise
    finally:
        _PAGE.reset(before)
        page.close()
