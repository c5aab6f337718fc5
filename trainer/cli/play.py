"""`poise play`. It imports what it needs only when it is called."""

from typing import Any

import click

from runtime.cli.common import finish, json_option, terminal
from trainer.cli.evaluate import EPISODES
from trainer.cli.workflows import seed_option


@click.command()
@click.argument("name", metavar="GYM_ID")
@click.option("--random", is_flag=True, help="Act at random, which needs no display.")
@click.option("--wrapper", "wrappers", metavar="NAME(ARGS)", multiple=True, help="Repeatable.")
@click.option("--episodes", type=EPISODES, metavar="N", default=5, help="At most; default 5.")
@seed_option
@json_option
def play(as_json: bool, **options: Any) -> int:
    """Play a Gymnasium environment from the keyboard, or at random."""
    from trainer.playing.play import play

    return finish(as_json, play(**options, sink=terminal()))
