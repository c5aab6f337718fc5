"""The commands that make a policy file. Each imports what it needs only when it is called."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import trainer
from runtime.cli.common import PATH, at_terminal, finish, json_option, live_option, one_of, report
from trainer.algorithms import ALGORITHM_NAMES
from trainer.cli.evaluate import env_option, variant_option
from trainer.cli.workflows import SEED, STEPS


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
@click.option(
    "--device", metavar="DEVICE", default="cpu", show_default=True, help="For a CNN or an RNN."
)
@click.option("--resume", is_flag=True, help="Go on from the run's checkpoint.")
@click.option(
    "--from", "start_from", metavar="POLICY", type=PATH, help="Begin as this policy, not at random."
)
@live_option
@json_option
def train(
    sources: tuple[str, ...], settings: Path | None, live: bool, as_json: bool, **options: Any
) -> int:
    """Train a policy in simulation, until its task is solved.

    A GYM_ID is a Gymnasium environment, such as CartPole-v1 or my_module:MyEnv-v0.
    """
    from runtime.rig.loader import load_layers, names_rig

    rigs = list(filter(names_rig, sources))
    for rig in rigs:  # refused before the seconds that the imports take
        load_layers(rig, calibration=False, identification=False)
    from trainer.progress import TrainingBar
    from trainer.training.options import assigned, given_keys, keys_of, merged

    keys = merged(keys_of(settings), assigned(options.pop("assignments")))
    options["wrappers"] = list(options["wrappers"]) or None
    own = {name: options.pop(name) for name in ("out", "resume", "device", "start_from")}
    with at_terminal(True, as_json, TrainingBar(), live, next(iter(rigs), None)):
        result = trainer.train(sources, settings=merged(keys, given_keys(options)), **own)
        return finish(as_json, result, not result.missed)


@click.command()
@click.argument("source", metavar="RUN|SB3.zip|MODEL.onnx", type=PATH)
@click.option("--out", metavar="POLICY", type=PATH, required=True, help="The .onnx file to write.")
@click.option("--rig", "rigs", metavar="RIG", multiple=True, help="The one that it was trained on.")
@click.option("--task", metavar="NAME", help="For a file; default: the rig's default_task.")
@click.option("--normaliser", metavar="FILE.json", type=PATH, help="VecNormalize's mean and var.")
@env_option
@json_option
def export(rigs: tuple[str, ...], ids: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write a policy file from a run, a Stable-Baselines3 zip or a plain ONNX file."""
    result = trainer.export(rig=rigs, env=ids, **options)
    figures = {
        key: value for key, value in asdict(result).items() if (key, value) != ("solved", None)
    }
    report(as_json, figures, result.summary())
