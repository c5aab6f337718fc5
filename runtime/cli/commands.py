"""The commands of the base install. Each imports what it needs only when it is called."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from runtime.cli import common
from runtime.cli.common import PATH, at_terminal, finish, json_option, report, terminal

NONE_FOUND = (
    "No likely board is attached. Plug one in, with a cable that carries data and not only power.\n"
    "A board behind an unusual USB adapter is not listed, but works if you name it with --port."
)

upload_option = click.option(
    "--port", metavar="PORT", help="The board's device. [default: the only one attached]"
)
hex_option = click.option(
    "--hex", "hex_path", metavar="FILE", type=PATH, help="Only build, into this file."
)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--template", metavar="NAME", default="cartpole", show_default=True)
@click.option("--model", metavar="FILE", type=PATH, help="Draft the rig from this MJCF or URDF.")
@json_option
def init(folder: Path, template: str, model: Path | None, as_json: bool) -> None:
    """Make a rig folder from a template, or from a model of your own."""
    from importlib.metadata import entry_points

    from runtime.rig.templates import copy_template

    if model is None:
        files, notes = copy_template(template, folder), []
        advice = "Put your pins, parts and sizes in rig.toml. Then run `poise flash` and"
    elif click.get_current_context().get_parameter_source("template") != ParameterSource.DEFAULT:
        raise click.UsageError("Give --template or --model, and not both.")
    else:
        files, notes = entry_points(group="poise.tools")["draft"].load()(model, folder)
        advice = "Replace the guesses in rig.toml. Then run `poise check`, `poise flash` and"
    more = f", with {len(files) - 2} more in {files[-1].parent}" * (len(files) > 2)
    lines = [*notes, f"Wrote {files[0]} and {files[1]}{more}.", f"{advice} `poise bringup`."]
    report(as_json, {"rig": folder, "files": files, "notes": notes}, "\n".join(lines))


@click.command()
@json_option
def ports(as_json: bool) -> None:
    """List the serial ports that are likely to be boards, without opening any."""
    from runtime.link.ports import likely_boards, unsupported_model

    found = likely_boards()
    boards = [
        {
            "port": board.device,
            "usb_id": f"{board.vid or 0:04x}:{board.pid or 0:04x}",
            "description": board.description,
            "serial_number": board.serial_number,
        }
        for board in found
    ]
    lines = ["{port:16} {usb_id}  {description}".format_map(board) for board in boards]
    lines += [
        f'The {model} on {board.device} needs board.type = "arduino", and its board.fqbn.'
        for board in found
        if (model := unsupported_model(board))
    ]
    report(as_json, {"ports": boards}, "\n".join(lines) or NONE_FOUND)


@click.command()
@click.argument("rig_name", metavar="RIG")
@upload_option
@hex_option
@click.option("--sketch", metavar="DIR", type=PATH, help="Only write an Arduino IDE sketch.")
@json_option
def flash(as_json: bool, **options: Any) -> None:
    """Build the firmware for a rig's wiring, and upload it to the board."""
    from runtime.api.flash import flash

    result = flash(**options, sink=terminal())
    report(as_json, result.facts, result.summary())


@click.command()
@click.argument("policy_path", metavar="POLICY", type=PATH)
@click.option("--rig", "rig_name", metavar="RIG", required=True, help="The rig that it is for.")
@upload_option
@hex_option
@click.option("--c", "c_path", metavar="FILE", type=PATH, help="Only write the policy as C99.")
@click.option("--autostart", is_flag=True, help="Start after power-up, once the rig is still.")
@common.uncalibrated_option
@json_option
def embed(as_json: bool, **options: Any) -> None:
    """Build firmware that runs a policy on the board itself, and upload it."""
    from runtime.api.embed import embed

    result = embed(**options, sink=terminal())
    report(as_json, result.facts, result.summary())


@click.command()
@click.argument("policy_path", metavar="POLICY", type=PATH)
@click.option("--rig", "rig_name", metavar="RIG", required=True, help="The rig on that port.")
@click.option("--seconds", type=float, help="Stop this long after the policy's first tick.")
@click.option("--log", metavar="LOG.csv", type=PATH, help="Record every tick.")
@click.option(
    "--goal", "goals", metavar="NAME=VALUE[@SECONDS]", multiple=True,
    help="Set a goal, at the start or later. You can also type NAME=VALUE while it runs.",
)  # fmt: skip
@common.function_task_option
@click.option(
    "--also", metavar="POLICY", type=PATH, multiple=True,
    help="Another controller, to which the page of --live can switch; repeatable.",
)  # fmt: skip
@click.option("--dry-run", is_flag=True, help="Run the policy with the motor off; home by hand.")
@click.option("--on-board", is_flag=True, help="Let the board run it, after `poise embed`.")
@common.uncalibrated_option
@common.live_option
@common.motor_options
def run(live: bool, yes: bool, as_json: bool, **options: Any) -> int:
    """Home a rig and run a policy on it, until Ctrl-C or a fault.

    POLICY may also be a control function of yours, as FILE.py:NAME.
    """
    from runtime.api.run import run
    from runtime.control.episode import RunResult

    if options["also"] and not live:
        raise click.UsageError("Only the page can switch to the controllers of --also; add --live.")
    with at_terminal(yes, as_json, live=live, rig=options["rig_name"]) as user:
        try:
            result = run(**common.paced_if(live, options), **user)
        except KeyboardInterrupt:
            result = RunResult(interrupted=True)
        return finish(as_json, result, not result.fault, log=options["log"])
