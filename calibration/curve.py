"""A motor's speed at each duty, and how soon it stops. The rig must be homed."""

import math
from collections.abc import Iterable

import numpy as np

from calibration import estimates, stopping
from calibration.bench import Bench
from calibration.room import Room
from firmware_protocol.board import RECOVERABLE
from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Mode
from runtime.control.creep import go_to
from runtime.rig.board_setup import creep_speed, stop_time_s
from runtime.rig.values import MAX_DEAD_BAND

STAIR_DUTY, STAIR_S = 0.015, 0.16
STAIRS_FROM = 0.03  # above the duty that starts it
LEVELS = (0.2, 0.4, 0.6, 0.8, 1.0)  # of the way from there to max_duty
LEG_S, LEAST_TICKS = 0.4, 4
RUN_UP = 0.75  # of the reach
STOP_MARGIN, MAX_STOP_S = 1.2, 1.0
STOPPED, BRISK = 0.01, 2.0  # times the creep speed

Points = list[tuple[float, float]]  # duty, and speed


def measure_curve(bench: Bench, m: int, starts: tuple[float, float], delay_s: float) -> Points:
    """`starts` are duties that set the joint moving, backwards and forwards.

    The runs get faster by degrees, and each tells the travel guard how long the joint takes to
    stop. So one that is heavier than was thought is never sent at its ends.
    """
    legs, most = _Legs(bench, m, delay_s), list(bench.rig.settings.motors.values())[m].max_duty
    sides = ((1, starts[1]), (-1, starts[0]))
    if legs.joint.reverse_brake:
        bench.learn_motor(m, dead_band_duty=[min(start, MAX_DEAD_BAND) for start in starts])
        speed = stopping.reverse_brake(bench.machine, m, dict(sides), delay_s)
        bench.learn_joint(legs.j, **{f"reverse_brake_{legs.joint.unit}_s": round(speed, 2)})
    # Downwards, as the duty at which it stops is the one to compensate: more would make it chatter.
    # These come first, while a pole still hangs too quietly to disturb them.
    for direction, start in sides:
        stairs = np.arange(min(start + STAIRS_FROM, most), 0, -STAIR_DUTY)
        legs.run(direction, stairs, STAIR_S, BRISK * creep_speed(legs.joint))
    if legs.joint.travel:
        go_to(bench.machine, legs.j, -RUN_UP * legs.joint.reach)
        legs.may_fall = stopping.falls_back(bench.machine, legs.j)
    for level in LEVELS:
        for direction, start in sides:
            fastest = BRISK * max(legs.braked_from, creep_speed(legs.joint))
            legs.run(direction, [start + level * (most - start)], LEG_S, fastest)
    return sorted(legs.points)


class _Legs:
    def __init__(self, bench: Bench, m: int, delay_s: float) -> None:
        self._bench, self._machine, self._m, self._delay_s = bench, bench.machine, m, delay_s
        self.j = bench.joint_of(m)
        self.joint, self._room = bench.machine.joints[self.j], Room(bench.machine)
        self.points: Points = []
        self.braked_from = 0.0  # the highest speed so far
        self.may_fall = bool(self.joint.travel)  # towards its middle, by its weight or a spring

    def run(self, direction: int, efforts: Iterable[float], each_s: float, fastest: float) -> None:
        """Holds each duty in turn, until the joint stops, or must be braked."""
        self._machine.arm(Mode.RUN, RECOVERABLE)
        self._room.update()
        for effort in efforts:
            times_s, positions = self._hold(direction, effort, each_s, fastest)
            if len(times_s) < LEAST_TICKS:
                break
            speed = estimates.final_speed(times_s, positions)
            if abs(self._room.speeds[self.j]) < fastest:  # else it was far from settled
                self.points.append((round(float(direction * effort), 3), round(speed, 4)))
            if direction * speed < STOPPED * creep_speed(self.joint):
                break
        self._brake()

    def _hold(
        self, direction: int, effort: float, seconds: float, fastest: float
    ) -> tuple[list[float], list[float]]:
        machine, duties = self._machine, [0] * len(self._machine.settings.motors)
        duties[self._m] = round(direction * effort * FULL_DUTY)
        times_s, positions = [machine.tick.time_s], [machine.position(self.j)]
        while times_s[-1] < times_s[0] + seconds - 1e-6 or len(times_s) < LEAST_TICKS:
            # Once it has its speed, the speed itself says when the room is used up.
            needed = effort if len(times_s) < LEAST_TICKS else math.ulp(0)
            cramped = self._room.most_duty(self.j, direction) < needed
            if machine.tick.state.fault or cramped or abs(self._room.speeds[self.j]) >= fastest:
                break
            machine.drive(tuple(duties))
            times_s.append(machine.read(tolerate=RECOVERABLE).time_s)
            positions.append(machine.position(self.j))
            self._room.update()
        return times_s, positions

    def _brake(self) -> None:
        machine, j, joint = self._machine, self.j, self.joint
        speed, tripped = self._room.speeds[j], machine.tick.state.fault
        # A fall towards the middle says nothing of a stop at an end.
        telling = not self.may_fall or machine.position(j) * speed > 0
        # The board's own brake acts sooner than the host's, but reverse braking must arm again.
        late_s = -1 / machine.settings.board.rate_hz if joint.reverse_brake else self._delay_s
        distance = stopping.stopping_distance(machine, self._room, j)
        cramped = tripped or machine.tick.state.fault
        machine.clear()
        self.braked_from = max(self.braked_from, abs(speed) * telling)
        if joint.travel and telling and abs(speed) > creep_speed(joint):
            self._learn(estimates.stop_time_s(speed, distance, 0.0 if tripped else late_s))
        if joint.travel and (cramped or abs(machine.position(j)) > 0.9 * joint.reach):
            go_to(machine, j, math.copysign(RUN_UP * joint.reach, machine.position(j)))

    def _learn(self, stop_s: float) -> None:
        stop_s = min(STOP_MARGIN * stop_s, MAX_STOP_S)
        if stop_s > stop_time_s(self._machine.settings, self._machine.names[self.j]):
            self._bench.learn_joint(self.j, stop_time_s=round(stop_s, 3))
