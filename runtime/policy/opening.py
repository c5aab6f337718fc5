"""Whatever a user may name as a controller: a policy, a function, or the file of either."""

import os
from typing import cast

from runtime.policy.file import Policy
from runtime.policy.function import ControlFunction, Function, load_function, names_function
from runtime.rig import Rig
from runtime.util import BadInput, spelled

Source = str | os.PathLike[str] | Policy | Function
AnyController = Policy | ControlFunction


def open_controller(source: Source, rig: Rig | None, task: str | None = None) -> AnyController:
    if names_function(source) or callable(source):
        if rig is None:
            raise BadInput(f"A function knows no rig; name one with {spelled('--rig', '`rig`')}.")
        rig.task_name(task)  # before the user's file is run
        function = source if callable(source) else load_function(cast(str, source))
        return ControlFunction(function, rig, task)
    if not isinstance(source, str | os.PathLike | Policy):
        raise BadInput("That is no controller; give a policy, or a function of a reading.")
    policy = source if isinstance(source, Policy) else Policy(source)
    if task and task != policy.task:
        how = spelled("--task", "`task`")
        raise BadInput(
            f"The policy is for the task {policy.task}, and not {task}; leave out {how}."
        )
    return policy
