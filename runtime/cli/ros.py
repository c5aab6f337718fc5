"""`poise ros`. It imports what it needs only when it is called."""

from typing import Any

import click

from runtime.cli import common
from runtime.cli.common import PATH, at_terminal, finish


@click.command()
@click.argument("rig_name", metavar="RIG")
@click.option("--policy", "policy_path", metavar="FILE", type=PATH, help="Drives, in place of ROS.")
@click.option("--task", metavar="NAME", help="Default: the policy's, or the rig's default_task.")
@click.option("--name", metavar="NAME", default="poise", help="The node's; default poise.")
@click.option("--network", is_flag=True, help="Let other computers reach it, and drive the rig.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="For which a command stands; default 0.1."
)
@click.option("--out", metavar="RUN", type=PATH, help="The folder for the service `learn`.")
@click.option(
    "--minutes", type=click.FloatRange(1, 600), metavar="N", help="Of motion, at most, to learn in."
)
@common.uncalibrated_option
@common.motor_options
def ros(yes: bool, as_json: bool, **options: Any) -> int:
    """Serve a rig as a ROS node, until Ctrl-C or a fault."""
    from runtime.control.episode import RunResult
    from runtime.ros.main import serve_rig

    with at_terminal(yes, as_json) as user:
        try:
            result = serve_rig(**options, **user)
        except KeyboardInterrupt:
            result = RunResult(interrupted=True)
        return finish(as_json, result, not result.fault)
