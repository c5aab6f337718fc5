"""`poise run`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from runtime.control.agents import DryRunAgent, OnboardAgent, PolicyAgent
from runtime.control.episode import RunResult
from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.embedding.checks import program_for
from runtime.link.ports import Flashable, is_real, open_to_run, rig_on
from runtime.policy.compatibility import refuse_virtual_policy
from runtime.policy.file import Policy
from runtime.policy.function import names_function
from runtime.policy.opening import open_controller
from runtime.rig import load_rig
from runtime.sinks import Sink
from runtime.ui.console import ConsoleOperator
from runtime.util import BadInput

MOST_CONTROLLERS = 8


def run(
    policy_path: Path,
    rig_name: str,
    *,
    port: str | None,
    seconds: float | None,
    log: Path | None,
    goals: Iterable[str],
    task: str | None,
    also: Sequence[Path],
    dry_run: bool,
    on_board: bool,
    uncalibrated: bool,
    sink: Sink,
    operator: ConsoleOperator,
    confirm: bool,
) -> RunResult:
    if seconds is not None and not seconds > 0:
        raise BadInput("--seconds must be more than 0; leave it out to run until Ctrl-C.")
    if dry_run and on_board:
        raise BadInput("A board runs its policy only if armed; leave out --dry-run or --on-board.")
    if len(also) >= MOST_CONTROLLERS:
        raise BadInput(
            f"A run takes at most {MOST_CONTROLLERS} controllers; give --also less often."
        )
    rig = rig_on(port, load_rig(rig_name))
    policy = open_controller(policy_path, rig, task)
    if on_board and (also or not isinstance(policy, Policy)):
        raise BadInput("A board runs one policy file, and no function; leave out --on-board.")
    choices = {_label(policy_path): policy}
    for path in also:
        choices[_label(path)] = open_controller(
            path, rig, policy.task if names_function(path) else None
        )
    for each in choices.values():
        if isinstance(each, Policy) and is_real(port) and not uncalibrated:
            refuse_virtual_policy(each)
    policy = choices[_label(policy_path)]
    agent = DryRunAgent if dry_run else OnboardAgent if on_board else PolicyAgent
    policy_run = PolicyRun(
        policy, rig, sink, seconds=seconds, log=log, agent=agent, choices=choices
    )
    setpoints = policy_run.setpoints
    setpoints.schedule(goals)
    opened = open_to_run(port, rig, uncalibrated)
    if on_board and isinstance(opened, Flashable) and isinstance(policy, Policy):
        opened.embed(program_for(policy, rig))

    def take_typed_setpoints() -> None:
        if setpoints.units:
            hint = f"To set a goal, type NAME=VALUE and press Enter: {setpoints.describe()}."
            sink.on_message(hint)
            operator.listen(setpoints.set_from_line)

    try:
        session = Session(rig, opened, sink, operator, confirm)
        return policy_run.complete(session, take_typed_setpoints)
    finally:
        operator.listen(None)


def _label(path: Path) -> str:
    """A file's name need not be valid Unicode."""
    return str(path).encode(errors="replace").decode()
