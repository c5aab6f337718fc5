"""The `poise` command. Packages add their subcommands through the `poise.commands` entry points."""

import atexit
import gc
import json
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoints, entry_points

import click

from runtime.util import PoiseError
from runtime.util.errors import AT_COMMAND_LINE
from runtime.util.extras import needing_extra


@cache
def _declared() -> EntryPoints:
    """Each search reads the metadata of every installed package."""
    return entry_points(group="poise.commands")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_declared().names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((entry.load() for entry in _declared().select(name=cmd_name)), None)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="poise", prog_name="poise")
def poise() -> None:
    """Train a controller in simulation, and run it on a rig of motors and encoders.

    RIG is a rig folder or a template's name. Start with `poise demo`.
    """


# Collecting all that numba and MuJoCo have loaded would add half a second to a command's exit.
atexit.register(gc.freeze)


def main(args: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 a fault or a goal missed, 2 bad input."""
    args, fault = sys.argv[1:] if args is None else args, {}
    before = AT_COMMAND_LINE.set(True)
    try:
        with needing_extra("This command"):
            return int(poise.main(args or ["--help"], "poise", standalone_mode=False) or 0)
    except PoiseError as error:
        message, status = str(error), error.exit_status
        fault = {"fault": error.name} if hasattr(error, "name") else {}
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "poise"
        message, status = f"{error.format_message()}\nSee `{command} --help`.", 2
    except click.Abort:
        message, status = "Interrupted.", 1
    except OSError as error:
        message, status = f"{error}; check the path and the free disk space.", 1
    finally:
        AT_COMMAND_LINE.reset(before)
    click.echo(f"Error: {message}", err=True)
    if "--json" in args:
        click.echo(json.dumps({"error": message} | fault))
    return status
