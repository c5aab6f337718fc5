"""The commands of classical control. Each imports what it needs only when it is called."""

from pathlib import Path
from typing import Any

import click

import trainer
from runtime.cli import common
from runtime.cli.common import PATH, at_terminal, finish, json_option, one_of
from trainer.cli.workflows import seed_option
from trainer.designing import CONTROLLER_NAMES


@click.command()
@click.argument("rig", metavar="RIG")
@click.option("--controller", type=one_of(*CONTROLLER_NAMES), default="lqg", help="Default lqg.")
@click.option("--out", metavar="RUN", type=PATH, required=True, help="The folder for the policy.")
@click.option("--task", metavar="NAME", help="Default: the rig's default_task.")
@click.option("--q", metavar="N,...", help="The weight of each state, in `poise model`'s order.")
@click.option("--r", metavar="N,...", help="The weight of each motor's duty; default 1.")
@click.option("--poles", metavar="N,...", help="For the closed loop, in 1/s: -4,-5,-3+2j,-3-2j.")
@click.option("--gains", metavar="N,...", help="K of u = -K x; for pid, kp,ki,kd of each joint.")
@seed_option
@json_option
def design(
    rig: str, controller: str, out: Path, task: str | None, seed: int, as_json: bool, **given: str
) -> int:
    """Design an LQR, LQG or PID controller on a rig's linearised model.

    It adds a swing-up if the task needs one. The result is an ordinary policy file.
    """
    from trainer.designing.wishes import parse_numbers

    numbers: dict[str, Any] = {
        k: parse_numbers(text, k) for k, text in given.items() if text is not None
    }
    result = trainer.design(rig, out, controller=controller, task=task, seed=seed, **numbers)
    return finish(as_json, result, result.passed)


@click.command()
@click.argument("policies", metavar="POLICY...", type=PATH, nargs=-1, required=True)
@click.option("--rig", metavar="RIG", required=True, help="The rig that they are all for.")
@click.option("--out", metavar="DIR", type=PATH, default="runs/compare", show_default=True)
@click.option(
    "--episodes", type=click.IntRange(1, 100), metavar="N",
    help="For each policy; default 5 in simulation, and 1 with --port.",
)  # fmt: skip
@seed_option
@click.option(
    "--port", metavar="PORT", help="A device, a pyserial URL or `virtual`. Default: none."
)
@common.uncalibrated_option
@click.option("--yes", is_flag=True, help="Move the motor without asking first.")
@json_option
def compare(yes: bool, as_json: bool, **options: Any) -> int:
    """Give policies the same starts, setpoint steps and shoves, and show how each did.

    It uses simulated rigs, unless you name a port.
    """
    with at_terminal(yes, as_json):
        result = trainer.compare(**options)
    return finish(as_json, result, not result.error)
