"""The linearised rig as a design sees it: with its sensors, and with scales for its weights."""

import math
from functools import cached_property

import numpy as np

from runtime.rig import Rig
from runtime.util import BadInput
from runtime.util.arrays import Floats
from sim.physics.linearisation import linearise, speed_name

UNSTABLE_PER_S = 0.01  # a slower pole is taken to be at rest
LAGS_PER_RADIAN = 4.0  # sets the bandwidth of a rig that cannot fall, by its lag
USUAL_LEAN_RAD = 0.1
CATCHING_UP_PER_S, BLINDLY_PER_S = 0.35, 0.12  # the second is for wheels with no encoders
LEAST_REACH = 1e-7  # a singular value, relative to the largest, that counts as zero


class DesignPlant:
    def __init__(self, rig: Rig, task: str) -> None:
        self.rig, self.task, self.settings = rig, rig.task(task), rig.settings
        if self.task.grasp:
            raise BadInput(
                f"The task {task} holds an object by friction, which no linear model describes; "
                "use `poise train`."
            )
        self.linear = linear = linearise(rig, task)
        self.states = list(linear.states)
        self.size, self.motors = linear.b.shape
        self.discrete = linear.discrete()
        joints = self.settings.joints
        self.poles = [n for n, joint in joints.items() if joint.is_pole]  # as in cart-pole
        self.passive = [name for name in self.poles if name not in self.settings.driven_joints]
        self.balls = [name for name, joint in joints.items() if joint.distance_sensor]
        # Those whose zero may be out, which for a servo's joint is its level.
        self.offset = self.passive + [motor.joint for motor in self.settings.servos.values()]
        self.sensed = [n for n in joints if {n, speed_name(n)} & linear.outputs.keys()]
        # A reading is what one tick's features give: positions, and their change over the tick.
        readable = {*joints, *map(speed_name, joints)}
        self.readings = [name for name in self.states if name in readable]
        self.falls = linear.poles[0].real > UNSTABLE_PER_S
        self._check_stabilisable()

    def rows(self, names: list[str], among: list[str] | None = None) -> Floats:
        """A matrix that picks these out of the states, or out of `among`."""
        among = among or self.states
        return np.eye(len(among))[[among.index(name) for name in names]]

    @cached_property
    def rate_per_s(self) -> float:
        """How fast it falls. If it cannot, how fast its loop can be."""
        linear = self.linear
        if self.falls:
            return float(linear.poles[0].real)
        sensors = [joint.distance_sensor for joint in self.settings.joints.values()]
        lag_s = linear.period_s / 2 + linear.delay_s + sum(s.lag_s for s in sensors if s)
        return 1 / (LAGS_PER_RADIAN * lag_s)

    @cached_property
    def sizes(self) -> Floats:
        """How far each state swings for a unit of duty at that rate. Weights are relative to it."""
        swung = np.linalg.solve(
            1j * self.rate_per_s * np.eye(self.size) - self.linear.a, self.linear.b
        )
        sizes = np.linalg.norm(swung, axis=1)
        return np.where(sizes > LEAST_REACH * sizes.max(), sizes, np.inf)

    @cached_property
    def usual_duty(self) -> float:
        """That which swings the first pole, or else the first joint, by a usual lean."""
        name = next(iter(self.poles), self.states[0])
        return USUAL_LEAN_RAD / float(self.sizes[self.states.index(name)]) or 1.0

    @cached_property
    def sticking_rad(self) -> float:
        """The lean at which a free pole's bearing can hold it."""
        slowing = [self.linear.friction[name] for name in self.passive]
        return max(slowing, default=0.0) / self.rate_per_s**2

    @cached_property
    def reading_noise(self) -> Floats:
        """The standard deviation of each output, with its rounding to whole counts."""
        noise = []
        for name in self.sensed:
            joint = self.settings.joints[name]
            counts = math.hypot(joint.sensor.NOISE_COUNTS, 12**-0.5)
            per_tick = 1 if name in self.states else math.sqrt(2) / self.linear.period_s
            noise.append(counts / joint.counts_per_unit * per_tick)
        return np.array(noise)

    def steady_states(self) -> tuple[Floats, Floats]:
        """The states over the inputs that follow each goal: for its place, and for its speed."""
        goals, linear = self.task.goals.values(), self.linear
        means = np.zeros((len(goals), self.size))
        for row, goal in zip(means, goals, strict=True):
            for name, weight in goal.weights(self.settings.joints).items():
                row[self.states.index(speed_name(name) if goal.of_speed else name)] = weight
        both = np.block([[linear.a, linear.b], [means, np.zeros((len(goals), self.motors))]])
        inverse = np.linalg.pinv(both)
        for_place = inverse[:, self.size :]
        return for_place, inverse[:, : self.size] @ for_place[: self.size]

    @cached_property
    def catching_up(self) -> Floats:
        """What is added to each goal for a unit of its error. A goal of speed makes up its lag."""
        goals, sensed = self.task.goals.values(), set(self.sensed)
        rates = [
            CATCHING_UP_PER_S if sensed >= set(goal.joints) else BLINDLY_PER_S for goal in goals
        ]
        return np.multiply(rates, [goal.of_speed for goal in goals])

    def _check_stabilisable(self) -> None:
        """By the Popov-Belevitch-Hautus test, for each mode that does not die away by itself."""
        a, b, c = self.linear.a, self.linear.b, self.linear.c
        for pole in (p for p in self.linear.poles if p.real > -1e-6):
            shifted = pole * np.eye(self.size) - a
            for matrix, lack in (
                (np.hstack([shifted, b]).T, "no motor acts on"),
                (np.vstack([shifted, c]), "no sensor shows"),
            ):
                _, values, directions = np.linalg.svd(matrix)
                if values[-1] < LEAST_REACH * values[0]:
                    joint = self.states[np.abs(directions[-1]).argmax()].removesuffix(
                        speed_name("")
                    )
                    raise BadInput(
                        f"The rig {self.rig.name} cannot be stabilised: {lack} the way in which "
                        f"{joint} {'falls' if pole.real > UNSTABLE_PER_S else 'drifts'} (the pole "
                        f"at {pole.real:.3g} 1/s).\nCheck the joints' axes in its model, and which "
                        "joints its motors drive."
                    )
