"""Someone who handles a balancer: in human time, imprecisely, and with a tremor.

A request is a generator that yields once a millisecond. A firm grasp places the body; fingers on
its top only steady it.
"""

import math
import random

from benchmarks.harness.plants.balancer_drives import DT
from benchmarks.harness.plants.motor import GRAVITY

HUNT_RAD = math.radians(3)


class BalancerPerson:
    def __init__(self, plant, seed):
        self._plant, self._rng = plant, random.Random(f"balancer's person {seed}")
        rng, toppling_n_m = self._rng, plant.lever_kg_m * GRAVITY
        self._top_n_m = toppling_n_m * rng.uniform(7, 12) / plant.truth.top_m**2
        self._pinch_n_m = toppling_n_m * rng.uniform(1.8, 2.6)
        self._twist_n_m = plant.yaw_kg_m2 * rng.uniform(60, 120)
        self._follow_s = rng.uniform(3, 6)  # in which the hand goes along with a steady pull
        self._sways = [
            (math.radians(deg * rng.uniform(0.6, 1.4)), math.tau * rng.uniform(*hz))
            for deg, hz in ((0.2, (0.2, 0.5)), (0.08, (1, 2)), (0.03, (8, 11)))
        ]
        self._script, self._done, self._s = None, True, rng.uniform(0, 100)
        self._pitch_rad = self._sway_rad = self._anchor_m = self._heading_rad = 0.0
        self._height_m = self._roll_rad = self._rise_m_s = 0.0

    def ask(self, request, **details):
        scripts = {
            "lay_down": self._lay_down,
            "turn": self._turn,
            "lift": self._lift,
            "stand": self._stand,
            "hold_upright": self._hold_upright,
            "release": self._release,
        }
        self._begin(scripts[request](**details))

    def pick_up(self):
        self._begin(self._raise())

    def done(self):
        return self._done

    def act(self, elapsed_ms):
        for _ in range(round(elapsed_ms)):
            self._s += DT
            if self._script and next(self._script, True):
                self._script, self._done = None, True
            if self._plant.hand:
                self._sway_rad = sum(size * math.sin(w * self._s) for size, w in self._sways)
                self._carry()

    def _begin(self, script):
        self._script, self._done, self._plant.turned = script, False, None

    def _lay_down(self, side="either", **_):
        plant = self._plant
        yield from self._wait(0.5, 1.5)
        forward = plant.pitch_rad > 0 if abs(plant.pitch_rad) > 0.5 else self._rng.random() < 0.5
        lying_rad = plant.truth.lying_rad[forward != (side == "other")]
        if plant.hand or abs(plant.pitch_rad - lying_rad) > 0.05:
            yield from self._move(0.98 * lying_rad, 0.0, self._rng.uniform(1.2, 2.2))
            yield from self._wait(0.2, 0.4)
        self._let_go()
        still_ms = 0
        while still_ms < 300:
            still = abs(plant.pitch_rad_s) < 0.02 and abs(plant.speed_m_s) < 0.005
            still_ms = still_ms + 1 if still else 0
            yield

    def _lift(self, **_):
        yield from self._wait(0.5, 1.5)
        if not self._height_m or abs(self._pitch_rad) > 0.2:
            yield from self._raise()

    def _raise(self):
        rng = self._rng
        seconds = rng.uniform(0.6, 1.0) + 0.6 * abs(self._plant.pitch_rad)
        yield from self._move(rng.uniform(-0.15, 0.15), rng.uniform(0.08, 0.2), seconds)
        yield from self._wait(0.2, 0.4)

    def _turn(self, joint, degrees=360, **_):
        plant, rng = self._plant, self._rng
        side = ("left", "right").index(joint) ^ plant.truth.swapped
        yield from self._lift()
        start_rad, strokes = plant.wheel_angles_rad[side], rng.randint(2, 4)
        whole_rad = rng.choice([-1, 1]) * math.radians(degrees) * rng.uniform(0.96, 1.04)
        for stroke in range(1, strokes + 1):
            goal_rad, most_rad_s = start_rad + whole_rad * stroke / strokes, rng.uniform(2.5, 5)
            speed = 0.0
            while abs(left_rad := goal_rad - plant.wheel_angles_rad[side]) > 0.01:
                wanted = math.copysign(min(0.8 + 8 * abs(left_rad), most_rad_s), left_rad)
                speed += 0.02 * (wanted - speed)
                plant.turned = side, speed
                yield
            plant.turned = side, 0.0
            yield from self._wait(0.2, 0.5)
        plant.turned = None

    def _stand(self, **_):
        plant, rng = self._plant, self._rng
        yield from self._wait(0.5, 1.5)
        yield from self._move(math.radians(rng.uniform(-2, 2)), 0.0, rng.uniform(1.2, 2.2))
        yield from self._wait(0.3, 0.6)
        self._anchor_m = plant.travelled_m + plant.truth.top_m * math.sin(plant.pitch_rad)
        self._heading_rad, plant.hand = plant.heading_rad, self._fingers
        yield from self._wait(0.3, 0.6)

    def _hold_upright(self, **_):
        yield from self._stand()
        self._done, side = True, self._rng.choice([-1, 1])
        while True:
            goal_rad = side * HUNT_RAD * self._rng.uniform(0.6, 1)
            yield from self._lean(goal_rad, self._rng.uniform(1.5, 3))
            side = -side

    def _release(self, **_):
        """What is held in the air is first put down."""
        plant = self._plant
        if plant.height_m:
            yield from self._stand()
        yield from self._wait(0.08, 0.3)
        if plant.hand:
            plant.shove(plant.truth.mass_kg * self._rng.uniform(-0.015, 0.015))
        self._let_go()

    def _let_go(self):
        plant = self._plant
        plant.hand = None
        plant.height_m = plant.rise_m_s2 = plant.roll_rad = plant.roll_rad_s = self._rise_m_s = 0.0

    def _wait(self, least_s, most_s):
        for _ in range(round(self._rng.uniform(least_s, most_s) / DT)):
            yield

    def _move(self, pitch_rad, height_m, seconds):
        plant = self._plant
        roll_rad = self._rng.uniform(-0.08, 0.08) if height_m else 0.0
        pitch_from, height_from, roll_from = plant.pitch_rad, self._height_m, self._roll_rad
        self._pitch_rad, plant.hand = pitch_from, self._grasp
        for share in _smoothly(seconds):
            self._pitch_rad = pitch_from + (pitch_rad - pitch_from) * share
            self._height_m = height_from + (height_m - height_from) * share
            self._roll_rad = roll_from + (roll_rad - roll_from) * share
            yield

    def _lean(self, pitch_rad, seconds):
        t, start_rad = self._plant.truth, self._pitch_rad
        for share in _smoothly(seconds):
            before, self._pitch_rad = self._pitch_rad, start_rad + (pitch_rad - start_rad) * share
            self._anchor_m += (t.top_m + t.wheel_diameter_m / 2) * (self._pitch_rad - before)
            yield

    def _carry(self):
        """An arm follows the height and the roll that are meant. The desk stops both."""
        plant = self._plant
        aloft = min(self._height_m / 0.05, 1.0)
        goal_m = self._height_m + 0.3 * aloft * self._sway_rad
        plant.rise_m_s2 = 400 * (goal_m - plant.height_m) - 40 * self._rise_m_s
        self._rise_m_s += plant.rise_m_s2 * DT
        plant.height_m += self._rise_m_s * DT
        if not self._height_m and plant.height_m < 1e-5:
            plant.height_m = plant.rise_m_s2 = self._rise_m_s = 0.0
        wobble_rad = 0.01 * aloft * math.sin(1.9 * self._s)
        plant.roll_rad_s = 20 * (self._roll_rad + wobble_rad - plant.roll_rad)
        plant.roll_rad += plant.roll_rad_s * DT

    def _grasp(self):
        plant = self._plant
        error_rad = self._pitch_rad + 2 * self._sway_rad - plant.pitch_rad
        pitch_rad_s2, forward_m_s2 = 900 * error_rad - 60 * plant.pitch_rad_s, -15 * plant.speed_m_s
        coupling = plant.lever_kg_m * math.cos(plant.pitch_rad)
        weight_n_m = plant.lever_kg_m * GRAVITY * math.sin(plant.pitch_rad)
        wander_rad_s = 6 * self._sway_rad
        return (
            plant.truth.mass_kg * forward_m_s2 + coupling * pitch_rad_s2,
            plant.pitch_kg_m2 * pitch_rad_s2 + coupling * forward_m_s2 - weight_n_m,
            plant.yaw_kg_m2 * 40 * (wander_rad_s - plant.turn_rad_s),
        )

    def _fingers(self):
        plant, top_m = self._plant, self._plant.truth.top_m
        arm_m = top_m * math.cos(plant.pitch_rad)
        stretch_m = self._anchor_m - plant.travelled_m - top_m * math.sin(plant.pitch_rad)
        twist_rad = self._heading_rad - plant.heading_rad
        self._anchor_m -= stretch_m * DT / self._follow_s
        self._heading_rad -= twist_rad * DT / self._follow_s
        top_m_s = plant.speed_m_s + arm_m * plant.pitch_rad_s
        force = self._top_n_m * (stretch_m + top_m * self._sway_rad - 0.06 * top_m_s)
        pinch = self._pinch_n_m * (self._pitch_rad - plant.pitch_rad - 0.1 * plant.pitch_rad_s)
        pinch -= plant.lever_kg_m * GRAVITY * math.sin(self._pitch_rad)
        yaw = self._twist_n_m * (twist_rad + self._sway_rad - 0.12 * plant.turn_rad_s)
        return force, force * arm_m + pinch, yaw


def _smoothly(seconds):
    """The share of a reach that is made after each millisecond, with the least jerk."""
    steps = round(seconds / DT)
    for step in range(1, steps + 1):
        x = step / steps
        yield x**3 * (10 - 15 * x + 6 * x * x)
