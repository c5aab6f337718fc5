"""The commands that measure a rig. Each imports what it needs only when it is called."""

import json
import sys
from collections import deque
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import calibration
from runtime.cli import common
from runtime.cli.common import PATH, at_terminal, finish, json_option, report

if TYPE_CHECKING:
    from runtime.live.page import LivePage

STEP_NAMES = (
    "link",
    "scale",
    "direction",
    "ends",
    "zero",
    "motor",
    "lost_counts",
    "board",
    "imu",
    "balance",
    "curve",
    "servo",
)
MONITOR_LOG_EVERY_S = 1.0  # when stdout is no terminal

rig_argument = click.argument("rig", metavar="RIG")


@click.command()
@rig_argument
@click.option("--only", type=common.one_of(*STEP_NAMES), help="Repeat a step.")
@common.motor_options
def calibrate(yes: bool, as_json: bool, **options: Any) -> int:
    """Measure a rig's scales, directions, dead bands and link."""
    with at_terminal(yes, as_json):
        return finish(as_json, calibration.calibrate(**options), fault=None)


@click.command()
@rig_argument
@click.option("--out", metavar="LOG.csv", type=PATH, required=True, help="The recording.")
@click.option("--seconds", type=float, help="Of excitation; default 20.")
@common.uncalibrated_option
@common.motor_options
def record(yes: bool, as_json: bool, **options: Any) -> int:
    """Drive a rig at random inside its limits, for `poise identify`."""
    with at_terminal(yes, as_json):
        return finish(as_json, calibration.record(**options), fault=None)


@click.command()
@rig_argument
@click.option("--seconds", type=float, help="Stop after this long.")
@common.live_option
@common.motor_options
def monitor(rig: str, live: bool, yes: bool, as_json: bool, **options: Any) -> int:
    """Show a rig's live readings, and jog its motors with the arrow keys."""
    from calibration.monitor import Snapshot, describe, monitor
    from runtime.sinks import LOG
    from runtime.ui.keyboard import keyboard
    from runtime.ui.terminal import REDRAW_S, Display

    newest, in_place = deque[Snapshot](maxlen=1), sys.stdout.isatty() and not as_json

    def status() -> str:
        return "".join(json.dumps(s) if as_json else "\n".join(describe(s)) for s in newest.copy())

    every_s = REDRAW_S if in_place or as_json else MONITOR_LOG_EVERY_S
    with at_terminal(yes, as_json, LOG, live, rig) as user, keyboard() as typed:
        page: LivePage | None = user["sink"] if live else None

        def keys() -> str:
            return typed() + (page.keys() if page else "")

        def show(snapshot: Snapshot) -> None:
            newest.append(snapshot)
            if page:
                page.show("jog", snapshot["jog"] | {"asking": snapshot["asking"]})

        with closing(Display(status, partial(click.echo, nl=False), in_place, every_s)):
            last = monitor(rig, **options, confirm=not yes, keys=keys, show=show, sink=user["sink"])
        if page:
            page.end(last["advice"] or "The monitor has ended.", passed=not last["fault"])
    report(as_json, last, "" if in_place else "\n".join(describe(last)[:-1]))
    return 1 if last["fault"] else 0


@click.command()
@click.argument("rig", metavar="RIG")
@click.argument("logs", metavar="LOG...", type=PATH, nargs=-1, required=True)
@click.option("--test", metavar="LOG", type=PATH, help="Default: a quarter of the logs, held out.")
@click.option(
    "--horizon", "horizon_s", metavar="SECONDS", type=float, help="How far ahead the test predicts."
)
@click.option(
    "--columns",
    metavar="NAME=HEADING,...",
    help="For another program's log, as in time=t,cart=x,pole=a,drive=u.",
)
@click.option(
    "--units", metavar="NAME=UNIT,...", help="Of those columns, as in time=ms,pole=deg,drive=255."
)
@click.option("--rate", "rate_hz", metavar="HZ", type=float, help="For a log with no time column.")
@click.option("--from", "from_s", metavar="SECONDS", type=float, help="Skip the start of each log.")
@click.option("--to", "to_s", metavar="SECONDS", type=float, help="Read each log only this far.")
@json_option
def identify(columns: str | None, units: str | None, as_json: bool, **options: Any) -> int:
    """Fit a rig's model to recordings of it, for training to use."""
    from calibration.identification.logs.columns import parse_pairs

    options["columns"] = parse_pairs(columns or "", "--columns")
    result = calibration.identify(**options, units=parse_pairs(units or "", "--units"))
    return finish(as_json, result, result.good)
