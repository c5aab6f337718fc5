"""The commands that take a rig through several stages. Each imports only when it is called."""

from pathlib import Path
from typing import Any

import click

import trainer
from runtime.cli import common
from runtime.cli.common import PATH, at_terminal, finish, json_option, terminal
from trainer.designing import CONTROLLER_NAMES

SEED, STEPS = click.IntRange(0, 2**32 - 1), click.IntRange(1)

seed_option = click.option("--seed", type=SEED, metavar="N", default=0, help="Default 0.")


@click.command()
@click.argument("rig", metavar="RIG")
@click.option("--task", metavar="NAME", help="Default: every task.")
@json_option
def check(rig: str, task: str | None, as_json: bool) -> int:
    """Check in simulation that a rig and its tasks are fit to train on."""
    from runtime.rig import load_rig

    loaded = load_rig(rig)  # before the seconds that the imports take
    from trainer.checks.conformance import check_rig

    result = check_rig(loaded, task, terminal())
    return finish(as_json, result, result.passed)


@click.command()
@click.argument("policy_path", metavar="POLICY", type=PATH)
@click.option("--rig", metavar="RIG", required=True, help="The rig whose board it must fit.")
@click.option("--out", metavar="POLICY2", type=PATH, required=True, help="The file to write.")
@seed_option
@json_option
def quantise(policy_path: Path, rig: str, out: Path, seed: int, as_json: bool) -> int:
    """Put a policy into integers that fit a rig's board, and judge them."""
    result = trainer.quantise(policy_path, rig, out, seed=seed)
    return finish(as_json, result, result.passed)


@click.command()
@click.option("--rig", metavar="TEMPLATE", default="cartpole", show_default=True)
@click.option("--out", metavar="DIR", type=PATH, default="runs/demo", show_default=True)
@seed_option
@json_option
def demo(rig: str, out: Path, seed: int, as_json: bool) -> int:
    """Train from nothing, then run on a virtual rig and recover from a shove."""
    from trainer.progress import TrainingBar
    from trainer.workflows.demo import run_demo

    result = run_demo(rig, out, seed, TrainingBar())
    return finish(as_json, result, result.passed)


@click.command()
@click.argument("rig", metavar="RIG")
@click.option("--out", metavar="RUN", type=PATH, required=True, help="The run's folder.")
@click.option(
    "--controller", type=common.one_of(*CONTROLLER_NAMES), help="Design this, in place of training."
)
@common.live_option
@common.motor_options
def bringup(live: bool, yes: bool, as_json: bool, **options: Any) -> int:
    """Calibrate, record, identify, train and try a new rig.

    With the same --out, it goes on from where it stopped.
    """
    from trainer.progress import TrainingBar

    with at_terminal(yes, as_json, TrainingBar(), live, options["rig"]):
        result = trainer.bringup(**common.paced_if(live, options))
        return finish(as_json, result, result.passed)


@click.command()
@click.argument("run", metavar="[RUN]", type=PATH, required=False)
@click.option("--rig", metavar="RIG", required=True, help="The rig on that port.")
@click.option("--out", metavar="RUN2", type=PATH, required=True, help="The new run's folder.")
@click.option(
    "--recording", "recordings", metavar="LOG.csv", type=PATH, multiple=True,
    help="One from `poise run --log`; repeatable. Without --port, no rig is used.",
)  # fmt: skip
@click.option(
    "--algo", type=common.one_of("sac", "ppo"),
    help="Learn directly from the rig's transitions, and not in a refitted simulator.",
)  # fmt: skip
@click.option("--task", metavar="NAME", help="Without RUN; default: the rig's default_task.")
@click.option("--minutes", type=float, metavar="N", help="Of motion; default 5, or 10 with --algo.")
@seed_option
@common.uncalibrated_option
@common.live_option
@common.motor_options
def finetune(run: Path | None, live: bool, yes: bool, as_json: bool, **options: Any) -> int:
    """Improve a policy from the rig's own episodes.

    RUN is never changed. With the same --out, it goes on from where it stopped.
    """
    from trainer.progress import TrainingBar

    with at_terminal(yes, as_json, TrainingBar(), live, options["rig"]):
        result = trainer.finetune(run, **common.paced_if(live, options))
        return finish(as_json, result, result.passed)
