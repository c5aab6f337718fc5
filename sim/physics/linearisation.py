"""A rig's motion near an equilibrium, as the matrices of x' = A x + B u and y = C x + D u.

They are found by differencing MuJoCo's accelerations, so no rig needs equations of its own.
Dry friction and the dead band have no slope to take. They are left out, and given beside.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from runtime.rig import Rig, load_rig
from runtime.util import BadInput, suggestion
from runtime.util.arrays import Floats
from sim.physics.dynamics import SmoothDynamics

NEWTON_STEPS, MOST_STEP, AT_REST = 30, 0.5, 1e-6
DIGITS = 6  # below which an entry is the noise of differencing


class StateSpace(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    d: Floats


@dataclass(frozen=True)
class Linearisation:
    """States, inputs and outputs are differences from the equilibrium, and map to their units.

    An input is a motor's duty beyond its dead band. The outputs are what the sensors measure.
    """

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    states: dict[str, str]
    inputs: dict[str, str]
    outputs: dict[str, str]
    point: Floats  # the equilibrium, as `SmoothDynamics` has it
    columns: list[int]  # where the states are in that
    friction_duty: Floats  # for each motor: the input that overcomes its joint's dry friction
    friction: dict[str, float]  # for each joint: the acceleration that its dry friction gives it
    period_s: float
    delay_s: float  # from a sample until the motor acts on the answer

    @property
    def equilibrium_state(self) -> Floats:
        return self.point[self.columns]

    @property
    def equilibrium_input(self) -> Floats:
        return self.point[-len(self.inputs) :]

    @property
    def poles(self) -> np.ndarray:
        """In 1/s, the most unstable first."""
        return np.sort_complex(np.linalg.eigvals(self.a).round(DIGITS) + 0.0)[::-1]

    def discrete(self, delay_s: float | None = None) -> StateSpace:
        """From one tick to the next. The inputs on their way follow the states, newest first."""
        delay_s = self.delay_s if delay_s is None else delay_s
        a, b = discretise(self.a, self.b, self.period_s, delay_s)
        return StateSpace(a, b, np.pad(self.c, ((0, 0), (0, len(a) - len(self.a)))), self.d)

    def discrete_states(self) -> dict[str, str]:
        ages = range(1, ticks_late(self.period_s, self.delay_s) + 1)
        return self.states | {f"{name}[k-{age}]": "duty" for age in ages for name in self.inputs}


def held(a: Floats, b: Floats, seconds: float) -> tuple[Floats, Floats]:
    """Where a state goes in that time, and what an input adds if it is held meanwhile."""
    states, inputs = b.shape
    moved = expm(np.pad(np.hstack([a, b]), ((0, inputs), (0, 0))) * seconds)[:states]
    return moved[:, :states], moved[:, states:]


def ticks_late(period_s: float, delay_s: float) -> int:
    return max(1, math.ceil(round(delay_s / period_s, 9)))


def discretise(a: Floats, b: Floats, period_s: float, delay_s: float) -> tuple[Floats, Floats]:
    """One command arrives in each tick. The older acts until then, and the newer afterwards."""
    (states, inputs), past = b.shape, ticks_late(period_s, delay_s)
    (whole, both), newer = held(a, b, period_s), held(a, b, past * period_s - delay_s)[1]
    by_age = np.zeros((states, past + 1, inputs))  # in ticks, from this tick's own input
    by_age[:, -2], by_age[:, -1] = newer, both - newer
    by_age = np.vstack([by_age.reshape(states, -1), np.eye(past * inputs, (past + 1) * inputs)])
    whole = np.pad(whole, ((0, past * inputs), (0, 0)))
    return np.hstack([whole, by_age[:, inputs:]]), by_age[:, :inputs]


def speed_name(joint: str) -> str:
    return f"{joint}.speed"


def format_pole(pole: complex) -> str:
    """A complex one stands for its pair."""
    return f"{pole.real:.4g}" + (f" +/- {abs(pole.imag):.4g}j" if pole.imag else "")


def linearise(
    rig: str | os.PathLike[str] | Rig,
    task: str | None = None,
    *,
    at: Mapping[str, float] | None = None,
) -> Linearisation:
    """About the task's goal, or the equilibrium nearest to the joints' positions in `at`."""
    rig = load_rig(rig)
    settings, dynamics, places = rig.settings, SmoothDynamics(rig), _places(rig, task, at or {})
    names, motors = dynamics.joints, len(settings.motors)
    point = np.zeros(2 * (size := len(names)) + motors)
    point[:size] = list(map(places.get, names, dynamics.as_drawn))
    free = [j for j, name in enumerate(names) if name not in settings.driven_joints]
    if not _settle(dynamics, point, [*free, *range(2 * size, len(point))]):
        where = ", ".join(f"{name} = {place:.3g}" for name, place in places.items())
        raise BadInput(
            f"The rig {rig.name} has no equilibrium near {where}, so it cannot be held still "
            "there; check the axes and masses in its model."
        )

    rates = dynamics.slopes(point[None])[0].round(DIGITS) + 0.0
    every = [*zip(names, dynamics.units, strict=True)]
    every += [(speed_name(name), f"{unit}/s") for name, unit in every]
    wheels = [name for name, joint in settings.joints.items() if joint.home == "none"]
    kept = [i for i, (name, _) in enumerate(every) if name not in wheels]  # its angle means nothing
    states = dict(every[i] for i in kept)
    sensed = {n: joint for n, joint in settings.joints.items() if not (joint.duty and n in wheels)}
    outputs = [speed_name(name) if name in wheels else name for name in sensed]
    a, c = (
        rates[np.ix_(kept, kept)],
        np.array([[float(s == output) for s in states] for output in outputs]),
    )
    for row, joint in zip(c, sensed.values(), strict=True):
        if joint.distance_sensor:  # it reads where the ball was
            row -= joint.distance_sensor.lag_s * row @ (a - joint.distance_sensor.lag_s / 2 * a @ a)
    return Linearisation(
        a=a,
        b=rates[kept, 2 * size :],
        c=c,
        d=np.zeros((len(outputs), motors)),
        states=states,
        inputs=dict.fromkeys(settings.motors, "duty"),
        outputs={name: states[name] for name in outputs},
        point=point.round(DIGITS) + 0.0,
        columns=kept,
        friction_duty=dynamics.friction_duty.round(DIGITS),
        friction=dict(zip(names, dynamics.friction_slowing.tolist(), strict=True)),
        period_s=1 / settings.board.rate_hz,
        delay_s=sum(settings.randomise.delay_s) / 2,
    )


def _places(rig: Rig, task_name: str | None, at: Mapping[str, float]) -> dict[str, float]:
    """A joint that the task judges is at zero, or at its goal. Any other hangs, if it can."""
    joints = rig.settings.joints
    for name, place in at.items():
        if name not in joints:
            raise BadInput(f"The rig {rig.name} has no joint {name!r}; {suggestion(name, joints)}")
        if not math.isfinite(place):
            raise BadInput(f"The position of {name} must be a finite number.")
    if not rig.settings.tasks and not task_name:
        return dict.fromkeys(joints, 0.0) | dict(at)
    task, places = rig.task(task_name), {name: joint.rest for name, joint in joints.items()}
    judged = [term.joint for term in task.successes if term.joint and not term.limit.of_speed]
    judged += [r.joint for r in task.rewards if r.joint and r.term in ("upright", "balanced")]
    places |= dict.fromkeys(judged, 0.0)
    of_places = [goal for goal in task.goals.values() if not goal.of_speed]
    places |= {name: goal.default for goal in of_places for name in goal.joints}
    return places | dict(at)


def _settle(dynamics: SmoothDynamics, point: Floats, free: list[int]) -> bool:
    """Newton's method, on those entries of the point. Gives whether it came to rest."""
    for _ in range(NEWTON_STEPS):
        if np.abs(left := dynamics.accelerations(point[None])[0]).max() < AT_REST:
            return True
        slopes = dynamics.slopes(point[None])[0, len(left) :]
        step = np.linalg.lstsq(slopes[:, free], left, rcond=1e-9)[0]
        point[free] -= step * MOST_STEP / max(np.abs(step).max(), MOST_STEP)
    return False
