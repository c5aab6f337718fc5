"""The commands of the desktop. Each imports what it needs only when it is called."""

from dataclasses import asdict
from pathlib import Path

import click

from runtime.commands.common import PATH, json_option, port_option, report, yes_option
from runtime.stopping import interrupt, on_stop_signal

SEED = click.IntRange(0, 2**32 - 1)

seed_option = click.option("--seed", type=SEED, metavar="N", default=0, help="Default 0.")


@click.command()
@click.argument("rig", metavar="RIG")
@click.option("--out", metavar="RUN", type=PATH, required=True, help="The run's folder.")
@click.option("--task", metavar="NAME", help="Default: the rig's default_task.")
@click.option("--algo", type=click.Choice(["ppo"], case_sensitive=False), expose_value=False)
@click.option("--seed", type=SEED, metavar="N", help="Default 0.")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="At most; default 5,000,000.")
@click.option("--resume", is_flag=True, help="Go on from the run's checkpoint.")
@json_option
def train(
    rig: str,
    out: Path,
    task: str | None,
    seed: int | None,
    steps: int | None,
    resume: bool,
    as_json: bool,
) -> int:
    """Train a policy in simulation, until its task is solved."""
    from trainer import training

    result = training.train(rig, out, task=task, seed=seed, steps=steps, resume=resume)
    summary = (
        f"{'Solved' if result.solved else 'Not yet solved'} after {result.steps:,} steps: "
        f"{result.success_rate:.1%} success on unseen simulated rigs. Wrote {result.policy}."
    )
    if not result.solved:
        summary += f"\nGo on with --resume{'' if result.interrupted else ' and more --steps'}."
    report(as_json, asdict(result), summary)
    return 0 if result.solved else 1


@click.command()
@click.option("--rig", metavar="TEMPLATE", default="cartpole", show_default=True)
@click.option("--out", metavar="DIR", type=PATH, default="runs/demo", show_default=True)
@seed_option
@json_option
def demo(rig: str, out: Path, seed: int, as_json: bool) -> int:
    """Train from nothing, then run on a virtual rig and recover from a shove."""
    from trainer.demo import run_demo

    result = run_demo(rig, out, seed)
    report(as_json, asdict(result), result.summary())
    return 0 if result.passed else 1


@click.command()
@click.argument("rig", metavar="RIG")
@port_option
@click.option("--out", metavar="RUN", type=PATH, required=True, help="The run's folder.")
@yes_option
@json_option
def bringup(rig: str, port: str | None, out: Path, yes: bool, as_json: bool) -> int:
    """Calibrate, record, identify, train and try a new rig.

    With the same --out, it goes on from where it stopped.
    """
    from trainer.bringup import Bringup

    with on_stop_signal(interrupt):
        result = Bringup(rig, port, out, not yes, as_json).run()
    if result.error:
        click.echo(f"Error: {result.error}", err=True)
    report(as_json, asdict(result), result.summary())
    return 0 if result.passed else 1
