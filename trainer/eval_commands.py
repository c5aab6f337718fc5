"""The commands that judge and show. Each imports what it needs only when it is called."""

from dataclasses import asdict
from pathlib import Path

import click

from runtime.commands.common import PATH, json_option, report
from trainer.commands import seed_option

MAX_EPISODES = 1_000_000


@click.command("eval")
@click.argument("policy", metavar="POLICY", type=PATH)
@click.option("--rig", metavar="RIG", help="Default: the rig that it was trained for.")
@click.option(
    "--episodes", type=click.IntRange(1, MAX_EPISODES), metavar="N", default=256, show_default=True
)
@seed_option
@json_option
def evaluate(policy: Path, rig: str | None, episodes: int, seed: int, as_json: bool) -> None:
    """Judge a policy on randomised rigs that it never trained on."""
    from runtime.policy.file import Policy
    from runtime.rig import load_rig
    from trainer.evaluation import evaluate_policy

    result = evaluate_policy(Policy(policy), load_rig(rig) if rig else None, episodes, seed)
    report(as_json, asdict(result), result.summary() + ".")
