"""What turns a balancer's wheel: a geared DC motor, or a stepper with the wheel on its shaft.

Angles and speeds are the wheel's against the body, forward positive. A wheel is too light for a
step of a millisecond, so `offer` gives a torque and the slope by which it falls as the wheel speeds
up in that step. The plant solves for the wheel, and tells `settle` what torque it took.
"""

import math
from dataclasses import dataclass

DT = 0.001
TEETH = 50  # of a stepper's rotor: four full steps each


@dataclass(frozen=True)
class GearMotor:
    stall_n_m: float  # at the wheel and the supply's voltage, as is the next
    free_rad_s: float
    rotor_kg_m2: float  # as the wheel feels it
    ratio: float
    play_rad: float
    friction_n_m: float
    stiction: float  # friction at rest, over that in motion
    loss: float  # the share of the load that adds to friction
    dead_bands: tuple[float, float]
    vibration_g: float  # at the free speed


@dataclass(frozen=True)
class WheelStepper:
    torque_n_m: float  # that it holds
    corner_rad_s: float  # from which that falls
    friction_n_m: float
    vibration_g: float


class GearDrive:
    """Both bridges brake at a duty of zero and coast while disabled. Pulses are averaged."""

    def __init__(self, motor, truth):
        self.motor, self._coasts = motor, truth.l298n
        self._drop = 2 * truth.l298n / truth.supply_v
        self._stiffness = motor.stall_n_m / 0.02
        self.drag_n_m = 0.004 * motor.stall_n_m  # of the output shaft's bush
        self.shaft_rad = self._speed = self._torque = 0.0
        self.drawn = 0.0  # from the battery, as a share of the stall current
        self.slipping = False

    def offer(self, duty, powered, supplied, wheel_rad, wheel_rad_s):
        m = self.motor
        band = m.dead_bands[duty > 0]
        pulse = max(min(abs(duty), 1.0) - band, 0.0) / (1 - band)
        drive, back = math.copysign(supplied - self._drop, duty), self._speed / m.free_rad_s
        current = pulse * (drive - back) if self._coasts and duty else pulse * drive - back
        current *= bool(powered)
        self.drawn = pulse * (current if duty > 0 else -current)
        self._torque += 0.75 * (m.stall_n_m * current - self._torque)

        closing = self._speed - wheel_rad_s
        twist = self.shaft_rad - wheel_rad + closing * DT
        if abs(twist) > m.play_rad / 2:
            pressed = twist - math.copysign(m.play_rad / 2, twist) + closing * DT
            if pressed * twist > 0:
                return self._stiffness * pressed, self._stiffness * 2 * DT
        return 0.0, 0.0

    def settle(self, load_n_m):
        m, before = self.motor, self._speed
        friction = m.friction_n_m + m.loss * abs(load_n_m)
        friction *= 1 + (m.stiction - 1) / (1 + 4 * before * before)
        speed = before + (self._torque - load_n_m) / m.rotor_kg_m2 * DT
        self._speed = math.copysign(max(abs(speed) - friction / m.rotor_kg_m2 * DT, 0.0), speed)
        self.shaft_rad += self._speed * DT

    def tone(self):
        m = self.motor
        size_g = m.vibration_g * abs(self._speed) / m.free_rad_s
        return size_g, self.shaft_rad * m.ratio, self._speed * m.ratio


class StepDrive:
    """The torque is a sine of the rotor's lag, so it slips by four full steps at a time."""

    def __init__(self, motor, truth):
        self.motor, self._step_rad = motor, math.tau / truth.steps_per_turn
        self.drag_n_m = motor.friction_n_m
        self.shaft_rad = self._steps = self._field_rad = self._field_rad_s = 0.0
        self.drawn = 0.0
        self.slipping = False
        self._lost = 0

    def offer(self, steps, powered, supplied, wheel_rad, wheel_rad_s):
        self._steps += steps
        field_rad = round(self._steps) * self._step_rad
        stride_rad_s = (field_rad - self._field_rad) / DT * bool(powered)
        self._field_rad_s += 0.2 * (stride_rad_s - self._field_rad_s)
        self._field_rad, self.shaft_rad = field_rad, wheel_rad
        lag_rad = TEETH * (field_rad - wheel_rad - wheel_rad_s * DT)
        lost, self._lost = self._lost, round(lag_rad / math.tau)
        self.slipping = bool(powered) and lost != self._lost
        if not powered:
            return 0.0, 0.0
        most = self.motor.torque_n_m / math.hypot(1, self._field_rad_s / self.motor.corner_rad_s)
        return most * math.sin(lag_rad), most * TEETH * DT * max(math.cos(lag_rad), 0.3)

    def settle(self, load_n_m):
        pass

    def tone(self):
        size_g = self.motor.vibration_g * min(abs(self._field_rad_s) / 1.5, 1.0)
        return size_g, 4 * TEETH * self._field_rad, 4 * TEETH * self._field_rad_s
