"""A swing-up as an optimised trajectory, by direct collocation (Kelly, 2017).

The unknowns are the rig's state and input at evenly spaced times. Between two times, the states
must agree with the equations of motion by the trapezoid rule. Among such paths it finds one that
takes little duty, and leaves room inside the rig's limits for feedback to work in.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from runtime.rig.board_setup import stop_time_s
from runtime.util.arrays import Floats
from sim.physics.dynamics import SmoothDynamics
from trainer.designing.plant import DesignPlant

LONGEST_STEP_S, STEPS_PER_RADIAN = 0.03, 5  # the radian is of the pole's swing
USED_REACH, USED_SPEED, USED_DUTY = 0.6, 0.7, 0.65
SLIDING_SHARE = 0.05  # of a joint's usual speed, over which its friction sets in
SWING_STRETCH, LAST_RADIANS = 1.25, 5.5  # a wide swing is slow, and the last one slower still
# Weights, beside 1 for the duty. That of the equations rises, which helps a poor guess along.
EQUATION_WEIGHTS, LIMIT_WEIGHT, CHANGE_WEIGHT, SIZE_WEIGHT = (3.0, 30.0, 300.0), 20.0, 0.7, 0.1
MOST_STEPS, ENOUGH_GAIN, MOST_DAMPING = 25, 0.003, 1e6


class Trajectory(NamedTuple):
    step_s: float
    points: Floats  # as `SmoothDynamics` has them, for each time
    cost: float
    excess: float  # the most by which it passes its share of a limit, as a part of that share

    @property
    def seconds(self) -> float:
        return self.step_s * (len(self.points) - 1)


class Collocation:
    """It works in units in which each entry of a point is about 1 at its largest."""

    def __init__(self, plant: DesignPlant, start: Floats, goal: Floats, rate_per_s: float) -> None:
        """`start` and `goal` are points, and the rate is that of the hanging pole's swing."""
        self.dynamics, settings = SmoothDynamics(plant.rig), plant.settings
        self._start, self._goal, self._rate_per_s = start, goal, rate_per_s
        size, entries = len(self.dynamics.joints), np.eye(len(start))
        limits, places, speeds = [], np.ones(size), np.full(size, rate_per_s)
        for j, (name, joint) in enumerate(settings.joints.items()):
            steppers = [motor for motor in settings.steppers.values() if motor.joint == name]
            fastest = min([joint.max_speed, *(motor.max_speed for motor in steppers)])
            limits.append(entries[size + j] / (USED_SPEED * fastest))
            if joint.travel:
                stops_at = entries[j] + stop_time_s(settings, name) * entries[size + j]
                limits.append(stops_at / (USED_REACH * joint.reach))
                places[j], speeds[j] = joint.reach, min(fastest, joint.reach * rate_per_s)
            elif not joint.hangs:
                places[j], speeds[j] = math.inf, fastest  # a wheel may end anywhere
        spans = np.array([m.max_duty - max(m.dead_bands) for m in settings.motors.values()])
        limits += list(entries[2 * size :] / (USED_DUTY * spans[:, None]))
        self._kept = np.isfinite(scales := np.array([*places, *speeds, *spans]))
        self._scales, self._states = scales[self._kept], int(self._kept[: 2 * size].sum())
        self._limits = np.array(limits)[:, self._kept] * self._scales
        self._swinging = np.abs(goal - start)[:size] > math.pi / 2
        self.sliding = SLIDING_SHARE * speeds

    def seconds_for(self, swings: int) -> float:
        return (SWING_STRETCH * math.pi * (swings - 0.5) + LAST_RADIANS) / self._rate_per_s

    def solve(self, swings: int) -> Trajectory:
        """The pole changes its direction one time fewer than `swings`."""
        seconds = self.seconds_for(swings)
        steps = math.ceil(seconds / min(LONGEST_STEP_S, 1 / STEPS_PER_RADIAN / self._rate_per_s))
        path = self._guess(swings, steps, step_s := seconds / steps)
        for weight in EQUATION_WEIGHTS:
            path, cost = self._improved(path, step_s, weight)
        excess = float(np.abs(path @ self._limits.T).max()) - 1
        return Trajectory(step_s, self._points(path), cost, excess)

    def _points(self, path: Floats) -> Floats:
        points = np.zeros((len(path), len(self._kept)))
        points[:, self._kept] = path * self._scales
        return points

    def _guess(self, swings: int, steps: int, step_s: float) -> Floats:
        """A pole whose swings grow evenly, with all else at rest."""
        ends = np.arange(swings + 1)
        turns = ends / swings * (-1.0) ** (swings - ends)
        knots = np.append(np.maximum(ends[:-1] - 0.5, 0) * SWING_STRETCH * math.pi, 0)
        knots[-1] = steps * step_s * self._rate_per_s
        phase = np.interp(np.linspace(0, knots[-1], steps + 1), knots, ends)
        share = np.interp(phase - np.sin(math.tau * phase) / math.tau, ends, turns)
        points, size = np.tile(self._start, (steps + 1, 1)), len(self._swinging)
        points[:, :size] += share[:, None] * (self._goal - self._start)[:size] * self._swinging
        points[:, size : 2 * size] = np.gradient(points[:, :size], step_s, axis=0)
        return points[:, self._kept] / self._scales

    def _improved(self, path: Floats, step_s: float, weight: float) -> tuple[Floats, float]:
        """By the Levenberg-Marquardt method, which is quick here as every matrix is banded."""
        plain, aims = self._plain_terms(len(path), step_s, weight)
        bounds = sparse.kron(sparse.eye(len(path)), self._limits, "csr")
        limit_weight = LIMIT_WEIGHT * math.sqrt(step_s * self._rate_per_s)
        equation_weight = weight / math.sqrt(step_s * self._rate_per_s)

        def residuals(path: Floats) -> list[Floats]:
            used = bounds @ path.ravel()
            beyond, defects = used - used.clip(-1, 1), self._defects(path, step_s)
            return [limit_weight * beyond, equation_weight * defects, plain @ path.ravel() - aims]

        def cost_of(parts: list[Floats]) -> float:
            return float(sum(part @ part for part in parts))

        left, damping = residuals(path), 1e-2
        for _ in range(MOST_STEPS):
            active = sparse.diags(limit_weight * (left[0] != 0)) @ bounds
            slopes = [active, equation_weight * self._defect_slopes(path, step_s), plain]
            jacobian, before = sparse.vstack(slopes, "csr"), cost_of(left)
            normal, downhill = jacobian.T @ jacobian, -jacobian.T @ np.concatenate(left)
            while damping < MOST_DAMPING:
                step = spsolve(
                    (normal + damping * sparse.eye(path.size)).tocsc(), downhill, "NATURAL"
                )
                if cost_of(after := residuals(tried := path + step.reshape(path.shape))) < before:
                    path, left, damping = tried, after, damping / 5
                    break
                damping *= 8
            if before - cost_of(left) < ENOUGH_GAIN * before:
                break
        return path, cost_of(left)

    def _plain_terms(
        self, count: int, step_s: float, weight: float
    ) -> tuple[sparse.spmatrix, Floats]:
        """Those that are linear: the two ends, the size of the motion, the duty and its change."""
        width, radians = len(self._scales), step_s * self._rate_per_s
        entries, times = np.eye(width), sparse.eye(count, format="csr")
        inputs, moves = entries[self._states :], (self._goal == self._start)[self._kept]
        terms = [
            sparse.kron(times[[0, -1]], weight * entries),
            sparse.kron(times, math.sqrt(radians) * inputs),
            sparse.kron(times[1:] - times[:-1], CHANGE_WEIGHT / math.sqrt(radians) * inputs),
            sparse.kron(times, SIZE_WEIGHT * math.sqrt(radians) * entries[moves]),
        ]
        plain = sparse.vstack(terms, "csr")
        ends = weight * np.array([self._start, self._goal])[:, self._kept] / self._scales
        return plain, np.pad(ends.ravel(), (0, plain.shape[0] - ends.size))

    def _defects(self, path: Floats, step_s: float) -> Floats:
        points, size = self._points(path), len(self._swinging)
        accelerations = self.dynamics.accelerations(points, self.sliding)
        rates = np.hstack([points[:, size : 2 * size], accelerations])[:, self._kept[: 2 * size]]
        rates /= self._scales[: self._states]
        moved = np.diff(path[:, : self._states], axis=0)
        return np.ravel(moved - step_s * (rates[1:] + rates[:-1]) / 2)

    def state_slopes(self, points: Floats) -> Floats:
        """A and B side by side at each point, for the states of the rig's linearisation."""
        slopes = self.dynamics.slopes(points, self.sliding)
        return slopes[:, self._kept[: slopes.shape[1]]][:, :, self._kept]

    def _defect_slopes(self, path: Floats, step_s: float) -> sparse.spmatrix:
        (count, width), states = path.shape, self._states
        half = self.state_slopes(self._points(path)) * self._scales / self._scales[:states, None]
        half, same = step_s / 2 * half, np.eye(states, width)
        blocks = np.stack([-same - half[:-1], same - half[1:]], axis=1).reshape(-1, states, width)
        columns = (np.arange(count - 1)[:, None] + [0, 1]).ravel()
        return sparse.bsr_matrix((blocks, columns, 2 * np.arange(count))).tocsr()
