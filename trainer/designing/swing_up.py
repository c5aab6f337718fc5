"""A swing-up that follows a trajectory, until the compensator catches the pole.

It waits for the rig to hang calmly, and calms it, before the first try and after any that fails.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from runtime.util.arrays import Floats
from sim.physics.linearisation import linearise, speed_name
from trainer.designing.expression import Expression, times
from trainer.designing.law import Catch, Region, Signals
from trainer.designing.plant import DesignPlant
from trainer.designing.tracking import Table, tracking_table
from trainer.designing.trajectory import Collocation, Trajectory

USUAL_SWINGS, MOST_SWINGS, TRIES = 6, 12, 3
SPARE_S, MOST_EXCESS = 0.5, 0.2
PACES = (0.3, 2.0)  # in rows of the table for each tick
MOST_ESTIMATE = 0.3  # of briskness, and of duty
CALM_RAD, CALM_SHARE, ASTRAY_RAD = 0.25, 0.25, 1.5  # the share is of a joint's reach
CALMING_RAD = 0.35  # it calms a wider swing as it would one of this size
CAUGHT_RAD, CAUGHT_DUTIES, FALLEN = 0.1, 1.5, Region(0.9, math.inf)
ONSET = 0.1  # the input at which the whole dead band is added, as a share of that


def needs_swing_up(plant: DesignPlant) -> bool:
    goals = dict(zip(plant.states, plant.linear.equilibrium_state, strict=True))
    falls = [math.cos(plant.settings.joints[name].rest - goals[name]) < 0 for name in plant.poles]
    return any(falls) and not plant.task.start_upright


class SwingUp:
    def __init__(self, plant: DesignPlant, task: str) -> None:
        self._plant, joints = plant, plant.settings.joints
        self._hanging = linearise(
            plant.rig, task, at={name: joints[name].rest for name in plant.poles}
        )
        self._rate_per_s = float(np.abs(self._hanging.poles.imag).max()) or plant.rate_per_s
        ends = self._hanging.point, plant.linear.point
        self._collocation = Collocation(plant, *ends, self._rate_per_s)
        self._width = len(plant.discrete.a) + 2 * plant.motors + 1  # of the table's states
        # For each state: the most error at which a swing-up begins, and that calming answers to.
        self.calm = self._calm_bounds()
        self.calming = self._by_state(self._swing(CALMING_RAD), math.inf)
        # On a cart or an arm, a push has the other effect above the horizontal than below it.
        spins = {name: plant.states.index(speed_name(name)) for name in plant.poles}
        self.turning = [n for n, s in spins.items() if plant.linear.b[s] @ self._hanging.b[s] < 0]

    def trajectories(self) -> Iterator[Trajectory]:
        """The few with the most swings that are in time, and keep within the rig's limits.

        More swings leave more room for feedback. A rig that needs longer gets its quickest.
        """
        due_s = max(term.from_s for term in self._plant.task.successes) - SPARE_S
        every = range(2, MOST_SWINGS + 1)
        in_time = [n for n in every if self._collocation.seconds_for(n) <= due_s][:USUAL_SWINGS]
        tried, found = [], 0
        for swings in (*in_time[::-1][:TRIES], *every[len(in_time) :]):
            if found and swings not in in_time:
                return
            tried.append(trajectory := self._collocation.solve(swings))
            if trajectory.excess <= MOST_EXCESS:
                found += 1
                yield trajectory
        if not found:
            yield min(tried, key=lambda trajectory: trajectory.cost)

    def table(self, trajectory: Trajectory) -> Table:
        return tracking_table(self._plant, self._hanging, self._collocation, trajectory)

    def catch(self, table: Table) -> Catch:
        near = Region(CAUGHT_RAD, CAUGHT_DUTIES * self._plant.usual_duty)
        return Catch(partial(self._follow, table), 1 + self._width, near, FALLEN)

    def _follow(
        self, table: Table, signals: Signals, memory: Expression
    ) -> tuple[Expression, Expression]:
        """It remembers its place in the table, and the state as the table has it."""
        plant, tape, motors = self._plant, signals.tape, self._plant.motors
        inputs = self._width - plant.size - 1 - motors
        place, last, past, estimates = memory.split(1, plant.size, inputs, 1 + motors)
        columns = tape.interpolate(np.hstack(table), place).split(*(c.shape[1] for c in table))
        row = cast(Any, Table)(*columns)
        readings, is_swinging = signals.readings @ plant.rows(plant.readings), place > 0.0
        is_angle = self._by_state(dict.fromkeys(plant.poles, 1.0), 0.0)
        error = tape.join(readings, past, estimates) - row.state
        error -= tape.apply("Round", error * (is_angle / math.tau)) * math.tau

        surprise = times(row.measure, readings - last) - row.expected - times(row.per_error, error)
        estimates = tape.clip(estimates + surprise, -MOST_ESTIMATE, MOST_ESTIMATE)
        estimates *= tape.where(is_swinging, 1.0, 0.0)

        fed_back = tape.where(is_swinging, error, self._for_calming(error, is_angle))
        of_duty, of_pace = times(row.gain, fed_back).split(motors, 1)
        wanted = tape.clip(row.duty - of_duty, -signals.spans, signals.spans)
        band = signals.band(wanted)
        action = signals.action(wanted + tape.clip(wanted / ONSET, 0.0 - band, band))

        on_course = (abs(error * is_angle).greatest() < ASTRAY_RAD) & (
            place < len(table.state) - 1.0
        )
        onwards = tape.where(on_course, place + tape.clip(1.0 - of_pace, *PACES), 0.0)
        is_calm = abs(error / self.calm).greatest() < 1.0
        place = tape.where(is_swinging, onwards, tape.where(is_calm, 1.0, 0.0))
        past = tape.join(wanted, past)[[*range(inputs)]]
        return action, tape.join(place, readings, past, estimates)

    def _by_state(self, values: dict[str, float], others: float) -> Floats:
        found = [values.get(name, others) for name in self._plant.states]
        return np.pad(found, (0, self._width - len(found)), constant_values=others)

    def _swing(self, size_rad: float) -> dict[str, float]:
        """Each pole's greatest angle and speed."""
        angles = dict.fromkeys(self._plant.poles, size_rad)
        return angles | {speed_name(name): size_rad * self._rate_per_s for name in angles}

    def _calm_bounds(self) -> Floats:
        bounds = self._swing(CALM_RAD)
        for name, joint in self._plant.settings.joints.items():
            if joint.travel:
                bounds[name] = CALM_SHARE * joint.reach
                bounds[speed_name(name)] = bounds[name] * self._rate_per_s / 2
        return self._by_state(bounds, math.inf)

    def _for_calming(self, error: Expression, is_angle: Floats) -> Expression:
        tape, angles_by_speed = error.tape, np.zeros((self._width, self._width))
        for name in self.turning:
            angles_by_speed[*map(self._plant.states.index, (name, speed_name(name)))] = 1.0
        turned = error * tape.apply("Cos", error @ angles_by_speed)
        turned = tape.where(is_angle > 0, tape.apply("Sin", error), turned)
        return tape.clip(turned, -self.calming, self.calming)
