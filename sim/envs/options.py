"""The `options` of an environment's `reset`."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from runtime.control.starts import start_of
from runtime.rig import Settings, Task
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput, suggestion
from runtime.util.arrays import Floats
from sim.physics.linearisation import speed_name


def checked_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> Mapping[str, Any]:
    if not isinstance(options := options or {}, Mapping):
        raise BadInput(f'Give the options by name, as in {{"{known[0]}": {{...}}}}.')
    for name in (name for name in options if name not in known):
        raise BadInput(f"This rig's reset has no option {name!r}; {suggestion(str(name), known)}")
    return options


def fixed_goals(task: Task, options: Mapping[str, Any]) -> list[float]:
    """NaN for each that is to move at random."""
    checked = Setpoints(task, task).checked(options.get("goals", {}))
    return [checked.get(name, np.nan) for name in task.goals]


def chosen_start(settings: Settings, task: Task, state: object) -> tuple[Floats, Floats]:
    """Positions and speeds. What is left out is at rest, where the task starts."""
    if not isinstance(state, Mapping):
        raise BadInput(f'Give the state by name, as in {{"{next(iter(settings.joints))}": 0.1}}.')
    joints = settings.joints.items()
    limits = {name: joint.reach if joint.travel else 1e6 for name, joint in joints}
    limits |= {speed_name(name): joint.max_speed for name, joint in joints}
    values = np.append(start_of(task).ranges(settings).rest, np.zeros(len(joints)))
    for name, value in state.items():
        if name not in limits:
            raise BadInput(f"The state has no {name!r}; {suggestion(str(name), limits)}")
        if not isinstance(value, Real) or not abs(float(value)) <= limits[name]:
            most = limits[name]
            raise BadInput(f"{name} cannot start at {str(value)[:20]}; give {-most:g} to {most:g}.")
        values[list(limits).index(name)] = value
    return values[: len(joints)], values[len(joints) :]
