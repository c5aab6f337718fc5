"""The commands that judge and show. Each imports what it needs only when it is called."""

from pathlib import Path
from typing import Any

import click

import trainer
from runtime.cli.common import (
    PATH,
    finish,
    function_task_option,
    json_option,
    one_of,
    report,
    terminal,
)
from trainer.cli.workflows import seed_option

EPISODES = click.IntRange(1, 1_000_000)
VARIANTS = one_of("source", "target")

no_margins_option = click.option(
    "--no-margins", is_flag=True, help="Skip the search for margins, which takes most of the time."
)
env_option = click.option(
    "--env", "ids", metavar="GYM_ID", multiple=True, help="Default: the one that it was trained on."
)
variant_option = click.option(
    "--variant", type=VARIANTS, help="Of a Gymnasium MuJoCo environment, as the settings give them."
)


@click.command("eval")
@click.argument("policy", metavar="POLICY", type=PATH)
@click.option("--rig", metavar="RIG", help="Default: the rig that it was trained for.")
@function_task_option
@env_option
@variant_option
@click.option(
    "--episodes",
    type=EPISODES,
    metavar="N",
    help="Default 256; 100 on Gymnasium; 50 for a function.",
)
@seed_option
@no_margins_option
@click.option("--gif", metavar="FILE.gif", type=PATH, help="Also write a GIF of one episode.")
@click.option("--view", is_flag=True, help="Then play episodes in a window, until it is closed.")
@json_option
def evaluate(
    policy: Path, ids: tuple[str, ...], no_margins: bool, view: bool, as_json: bool, **options: Any
) -> None:
    """Judge a policy on randomised rigs, or episodes, that it never trained on.

    Its margins say how far each parameter can move before success falls below 90%.
    POLICY may also be a control function of yours, as FILE.py:NAME, with --rig.
    """
    from runtime.policy.file import Policy, gym_metadata_of
    from runtime.policy.function import names_function
    from runtime.util import BadInput
    from trainer.evaluation.evaluate import ONLY_RIGS
    from trainer.evaluation.result import show_episodes

    if (
        view
        and not options["rig"]
        and not names_function(policy)
        and gym_metadata_of(Policy(policy))
    ):
        raise BadInput(ONLY_RIGS)
    result = trainer.evaluate(policy, env=ids, margins=not no_margins, **options)
    report(as_json, result.figures, result.summary())
    if view:
        show_episodes(result, terminal())


@click.command("report")
@click.argument("paths", metavar="RUN|LOG...", type=PATH, nargs=-1, required=True)
@click.option(
    "--out", metavar="FILE.html", type=PATH, help="Default: beside a lone input, else report.html."
)
@click.option("--rig", metavar="RIG", help="Default: a run's own, and the one beside a recording.")
@no_margins_option
@json_option
def report_command(no_margins: bool, as_json: bool, **options: Any) -> None:
    """Show training runs and recordings on one HTML page."""
    finish(as_json, trainer.report(margins=not no_margins, **options))
