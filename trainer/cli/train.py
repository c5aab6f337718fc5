"""The commands that make a policy file. Each imports what it needs only when it is called."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.cli.common import PATH, json_option, one_of, report
from trainer.algorithms import ALGORITHM_NAMES
from trainer.cli.evaluate import env_option, variant_option
from trainer.cli.workflows import SEED, STEPS

if TYPE_CHECKING:
    from trainer.training.runs.run import TrainingResult


@click.command()
@click.argument("sources", metavar="RIG|GYM_ID...", nargs=-1, required=True)
@click.option("--out", metavar="RUN", type=PATH, required=True, help="The run's folder.")
@click.option("--task", metavar="NAME", help="Default: the rig's default_task.")
@click.option("--algo", type=one_of(*ALGORITHM_NAMES), help="Default ppo.")
@click.option("--memory", type=one_of("gru", "lstm"), help="Make a PPO or A2C policy recurrent.")
@click.option("--seed", type=SEED, metavar="N", help="Default 0.")
@click.option("--steps", type=STEPS, metavar="N", help="At most; default 5,000,000 on a rig.")
@click.option(
    "--stop-at", "stop_at_return", type=float, metavar="RETURN", help="End once this mean holds."
)
@click.option("--adaptive", is_flag=True, help="Widen the random ranges while success holds.")
@click.option(
    "--wrapper", "wrappers", metavar="NAME(ARGS)", multiple=True, help="Wrap a GYM_ID; repeatable."
)
@variant_option
@click.option("--settings", metavar="FILE.toml", type=PATH, help="Flags win over its keys.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="One of those keys.")
@click.option("--device", metavar="DEVICE", default="cpu", show_default=True, help="For torch.")
@click.option("--resume", is_flag=True, help="Go on from the run's checkpoint.")
@json_option
def train(sources: tuple[str, ...], settings: Path | None, as_json: bool, **options: Any) -> int:
    """Train a policy in simulation, until its task is solved.

    A GYM_ID is a Gymnasium environment, such as CartPole-v1 or my_module:MyEnv-v0.
    """
    from runtime.rig.loader import load_layers, names_rig

    for source in filter(names_rig, sources):  # refused before the seconds that torch takes
        load_layers(source, calibration=False, identification=False)
    from trainer.cli.progress import TrainingBar
    from trainer.training.options import assigned, keys_of, merged
    from trainer.training.train import train

    keys = merged(keys_of(settings), assigned(options.pop("assignments")))
    options["wrappers"] = list(options["wrappers"]) or None
    result = train(sources, settings=keys, sink=TrainingBar(), **options)
    report(as_json, asdict(result), _summary(result))
    return 1 if result.missed else 0


def _summary(result: "TrainingResult") -> str:
    state = "Solved" if result.solved else "Not yet solved" if result.missed else "Done"
    scores = f"a mean return of {result.mean_return:.2f}"
    if result.success_rate is not None:
        scores = f"{result.success_rate:.1%} success, and {scores},"
    summary = (
        f"{state} after {result.steps:,} steps: {scores} on unseen simulated episodes. "
        f"Wrote {result.policy}."
    )
    if result.hands_over:
        summary += "\nOnce the pole is up it hands over to an LQG, which keeps the rig still."
    if result.ranges:
        summary += "\nThat is on the written ranges. Training widened them to:"
    for name, (low, high) in result.ranges.items():
        summary += f"\n  {name} = [{low:.3g}, {high:.3g}]"
    if result.last_test:
        summary += f"\nThe test that decides {result.last_test}."
    elif result.solved:
        summary += "\nThe test that decides, on other episodes, had passed before this call."
    elif result.goal:
        summary += "\nThe test that decides comes only now and then, and this call ran none."
    if result.missed:
        summary += f"\nSolving takes {result.goal}." if result.goal else ""
        summary += f"\nGo on with --resume{'' if result.interrupted else ' and more --steps'}."
    return summary


@click.command()
@click.argument("source", metavar="RUN|SB3.zip|MODEL.onnx", type=PATH)
@click.option("--out", metavar="POLICY", type=PATH, required=True, help="The .onnx file to write.")
@click.option("--rig", "rigs", metavar="RIG", multiple=True, help="The one that it was trained on.")
@click.option("--task", metavar="NAME", help="For a file; default: the rig's default_task.")
@click.option("--normaliser", metavar="FILE.json", type=PATH, help="VecNormalize's mean and var.")
@env_option
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write a policy file from a run, a Stable-Baselines3 zip or a plain ONNX file."""
    from trainer.training.export import export

    result = export(**options)
    rate, mean = result["success_rate"], result["mean_return"]
    score = f"a mean return of {mean:.2f}" if rate is None else f"{rate:.1%} success"
    summary = f"Wrote {result['policy']}: {score} on unseen simulated episodes."
    if not result.get("solved", True):
        summary += (
            "\nThat is too poor to run on a rig. If it did better in training, the file may lack "
            "the scaling of its observations; give that with --normaliser. Check --rig and --task."
        )
    report(as_json, result, summary)
