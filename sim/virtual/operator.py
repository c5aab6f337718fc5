"""A simulated operator: carrying a joint somewhere, holding it, shoving it."""

import math
from dataclasses import dataclass

import numpy as np

from runtime.rig import Settings
from sim.physics.model import stop_position
from sim.physics.plant import Plant
from sim.virtual.carrying import Carrying

CARRY_SPEED = {"m": 0.3, "rad": 3.0}
SHOVE_SPEED = 0.4  # of the joint's speed limit
SHOVE_RESPONSE_S = 0.005  # stiff enough to overpower the motor
SHOVE_MS = 1500
KNOCK_RAD_S, KNOCK_MS = 4.0, 400
REACTION_MS = 150
PLACING_MS = 1000
HOLD_ERROR_RAD, LYING_RAD = 0.005, 1.45
SIDES = {"min": -1, "centre": 0, "max": 1}


@dataclass
class _Grip:
    position: float
    target: float
    stay_ms: float  # at the target, before letting go


class SimOperator:
    def __init__(self, settings: Settings, plant: Plant) -> None:
        self._names, self._joints = list(settings.joints), list(settings.joints.values())
        self._plant, self._links = plant, settings.links
        self._grips: dict[int, _Grip] = {}
        self._shoved, self._shove_speed, self._shove_ms = 0, 0.0, 0
        self._placing_ms = 0
        self._pitch, self._carrying = settings.pitch, Carrying(plant) if settings.imu else None

    def ask(self, request: str, **details: str | int) -> None:
        if request == "place_object":
            self._placing_ms = PLACING_MS
            return
        j = self._names.index(str(details["joint"]))
        position = float(self._plant.positions[0, j])

        def nearest(angle_rad: float) -> float:
            return position + math.remainder(angle_rad - position, math.tau)

        if self._carrying and self._pitch is not None and request != "release":
            self._carry(self._carrying, self._pitch, request, details.get("side") == "other")
        if request == "hold":
            self._grips[j] = _Grip(position, 0.0, math.inf)
        elif request == "slide":
            side = SIDES[str(details["to"])]
            self._grips[j] = _Grip(position, side * stop_position(self._joints[j]), 0)
        elif request == "turn":
            self._grips[j] = _Grip(position, position + math.radians(int(details["degrees"])), 0)
            # The other hand steadies the other links, which a grip so rigid would whip round.
            turn_ms = 1000 * math.radians(int(details["degrees"])) / CARRY_SPEED["rad"]
            for k in set(self._links) - {j} if j in self._links else ():
                place = float(self._plant.positions[0, k])
                self._grips[k] = _Grip(place, place, turn_ms)
        elif request == "let_hang":
            self._grips[j] = _Grip(position, nearest(self._joints[j].hangs_at_rad), 0)
        elif request == "hold_upright":
            self._grips[j] = _Grip(position, nearest(HOLD_ERROR_RAD), math.inf)
        elif request == "release":
            self._grips[j].stay_ms = REACTION_MS

    def _carry(self, carrying: Carrying, pitch: int, request: str, over: bool) -> None:
        """A wheel is turned in the air."""
        at_rad = float(self._plant.positions[0, pitch])
        carrying.hold({"lift": "lifted", "turn": "lifted", "stand": "stood"}.get(request))
        target_rad = (
            math.copysign(LYING_RAD, -at_rad if over else at_rad)
            if request == "lay_down"
            else HOLD_ERROR_RAD
        )
        self._grips[pitch] = _Grip(
            at_rad, target_rad, math.inf if carrying.how == "lifted" else PLACING_MS
        )

    def done(self) -> bool:
        placed = self._placing_ms <= 0 and not (self._carrying and self._carrying.is_moving)
        placed &= not any(
            0 < grip.stay_ms < math.inf for j, grip in self._grips.items() if j == self._pitch
        )
        return placed and all(grip.position == grip.target for grip in self._grips.values())

    def holds(self, joint: int) -> bool:
        return joint in self._grips

    def jam(self, joint: int) -> None:
        position = float(self._plant.positions[0, joint])
        self._grips[joint] = _Grip(position, position, math.inf)

    def pick_up(self) -> None:
        """Until the next request."""
        self.ask("lift", joint=self._names[self._pitch or 0])

    def shove(self, joint: int) -> None:
        """Pushes a joint outwards until the board gives up, or knocks a pole over."""
        hangs = self._joints[joint].is_pole
        speed = KNOCK_RAD_S if hangs else SHOVE_SPEED * self._joints[joint].max_speed
        self._shove_speed = math.copysign(speed, self._plant.positions[0, joint])
        self._shoved, self._shove_ms = joint, KNOCK_MS if hangs else SHOVE_MS

    def act(self, elapsed_ms: int, armed: bool) -> None:
        """Call it after each physics step."""
        if self._shove_ms > 0:
            self._shove_ms = self._shove_ms - elapsed_ms if armed else 0
            self._keep_shoving()
        if self._placing_ms > 0:
            self._placing_ms -= elapsed_ms
            if self._placing_ms <= 0:
                self._plant.put_objects(present=True)
        if self._carrying:
            self._carrying.act(elapsed_ms, self._pitch in self._grips)
        if self._grips:
            self._keep_holding(elapsed_ms)

    def _keep_shoving(self) -> None:
        plant, j = self._plant, self._shoved
        forces, joint = np.zeros_like(plant.speeds), self._joints[j]
        if joint.distance_sensor and abs(plant.positions[0, j]) > joint.reach:
            self._shove_ms = 0  # no guard ends it, and the ball would be forced past its stop
        if self._shove_ms > 0:
            lag = self._shove_speed - plant.speeds[0, j]
            forces[0, j] = plant.inertia[j] * lag / SHOVE_RESPONSE_S
        plant.push(forces)

    def _keep_holding(self, elapsed_ms: int) -> None:
        positions, speeds = self._plant.positions, self._plant.speeds
        for j, grip in list(self._grips.items()):
            stride = CARRY_SPEED[self._joints[j].unit] * elapsed_ms / 1000
            grip.position = min(max(grip.target, grip.position - stride), grip.position + stride)
            positions[0, j], speeds[0, j] = grip.position, 0.0
            if grip.position == grip.target:
                grip.stay_ms -= elapsed_ms
                if grip.stay_ms < 0:
                    del self._grips[j]
        self._plant.carry(np.array([True]), positions, speeds)
