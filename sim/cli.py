"""The commands of the simulator."""

import contextlib
import sys
import threading
from pathlib import Path

import click

from runtime.cli.common import PATH, finish, json_option, report
from runtime.util import BadInput
from runtime.util.stopping import on_stop_signal


@click.command()
@click.argument("rig_name", metavar="RIG")
@click.argument("options", default="")
@click.option("--socket", "on_socket", is_flag=True, help="Use a loopback socket, not a pty.")
@json_option
def virtual(rig_name: str, options: str, on_socket: bool, as_json: bool) -> None:
    """Serve a virtual board to another process, until Ctrl-C.

    It prints the port to give to `poise run`. OPTIONS are those of `--port virtual:OPTIONS`,
    such as seed=3,shove@6.
    """
    from runtime.rig import load_rig
    from sim.virtual.options import parse_options
    from sim.virtual.port import open_virtual
    from sim.virtual.server import NamedPtyEnd, SocketEnd, serve

    rig = load_rig(rig_name)
    if parse_options(options, rig.settings).view:
        raise BadInput("A served rig has no window; use `poise run --port virtual:view`.")
    virtual_rig, stop = open_virtual(rig, options).rig, threading.Event()
    end = SocketEnd() if on_socket or sys.platform == "win32" else NamedPtyEnd()
    with contextlib.closing(end), on_stop_signal(stop.set):
        report(as_json, {"port": end.port}, end.port)
        serve(virtual_rig, end, lambda: not stop.is_set())


@click.command()
@click.argument("rig_name", metavar="RIG")
@click.option("--out", metavar="DIR", type=PATH, required=True, help="The folder for the files.")
@click.option("--task", metavar="NAME", help="Whose goal it is; default: the rig's default_task.")
@click.option(
    "--at", "places", metavar="JOINT=POSITION", multiple=True,
    help="Linearise near this position, in m or rad, and not at the goal; repeatable.",
)  # fmt: skip
@json_option
def model(rig_name: str, out: Path, task: str | None, places: list[str], as_json: bool) -> int:
    """Write a rig's fitted model and its A, B, C and D matrices, and print its poles."""
    from sim.physics.model_files import write_model

    at = {}
    for place in places:
        name, _, number = place.partition("=")
        try:
            at[name.strip()] = float(number)
        except ValueError as error:
            raise BadInput(f"Cannot read --at {place[:40]!r}; write it like pole=3.14.") from error
    return finish(as_json, write_model(rig_name, out, task, at))
