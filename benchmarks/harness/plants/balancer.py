"""A two-wheeled balancer on a desk, written apart from Poise's simulator.

Each motor drives its wheel through gear play, and each wheel the desk through a tyre that flexes
and then skids. Pitch is positive forward and 0 at true balance; a left turn is positive.
"""

import math
import random

from benchmarks.harness.plants.balancer_drives import DT, GearDrive, StepDrive
from benchmarks.harness.plants.balancer_person import BalancerPerson
from benchmarks.harness.plants.balancer_truth import BalancerTruth, random_balancer
from benchmarks.harness.plants.imu import Imu
from benchmarks.harness.plants.motor import GRAVITY

__all__ = ["BalancerPerson", "BalancerPlant", "BalancerTruth", "random_balancer"]

SHOVE_MS = 50
CLEAR_M = 0.001  # the height at which the tyres leave the desk
CREEP_RAD_S = 0.02  # below which a bearing's or a tyre's dry friction is viscous
FRAME_FRICTION = 0.35  # on the desk
MOST_CABLE_N = 0.04


class BalancerPlant:
    def __init__(self, truth, seed=0):
        self.truth, self.cable = truth, True
        self.pitch_rad = random.Random(f"balancer's start {seed}").choice(truth.lying_rad)
        self.pitch_rad_s = self.speed_m_s = self.turn_rad_s = 0.0
        self.x_m = self.y_m = self.heading_rad = self.travelled_m = 0.0
        self.wheel_angles_rad = [0.0, 0.0]  # the true left and right, against the body
        self.slipped_ms = 0  # in which a stepper lost steps
        self.lever_kg_m = truth.mass_kg * truth.centre_m
        self.pitch_kg_m2 = truth.mass_kg * (truth.centre_m**2 + truth.gyration_m**2)
        self.yaw_kg_m2 = truth.mass_kg * (0.33 * truth.track_m) ** 2

        self.hand = None  # gives a force at the axle, and torques in pitch and yaw
        self.turned = None  # a side, and the speed at which fingers turn its wheel
        self.height_m = self.rise_m_s2 = self.roll_rad = self.roll_rad_s = 0.0  # a hand sets them

        kind = StepDrive if truth.drive == "steppers" else GearDrive
        self._drives = [kind(motor, truth) for motor in truth.motors]
        self._signs = [-1 if flag else 1 for flag in truth.motors_reversed]
        self._spins, self._flexes_m = [0.0, 0.0], [0.0, 0.0]
        self._supplied, self._pitch_rad_s2 = 1.0, 0.0
        self._shove_n, self._shove_ms = 0.0, 0
        self._imu = Imu(truth.imu, seed)
        self._feel(0.0, 0.0)

    @property
    def lifted(self):
        return self.height_m >= CLEAR_M

    @property
    def wheel_speeds_rad_s(self):
        """Of the true left and right, against the body, forward positive."""
        return tuple(spin - self.pitch_rad_s for spin in self._spins)

    def counts(self):
        t = self.truth
        if not t.counts_per_turn:
            return 0, 0
        return tuple(
            round(self._drives[name ^ t.swapped].shaft_rad / math.tau * t.counts_per_turn)
            * (-1 if flag else 1)
            for name, flag in enumerate(t.encoders_reversed)
        )

    def imu(self):
        return self._imu.registers([drive.tone() for drive in self._drives])

    def power_cycle(self):
        self._imu.power_cycle()

    def shove(self, impulse_n_s):
        self._shove_n, self._shove_ms = impulse_n_s / (SHOVE_MS * DT), SHOVE_MS

    def advance(self, outputs, powered=(True, True)):
        t, lever, inertia = self.truth, self.lever_kg_m, self.pitch_kg_m2
        speed, rate, turn = self.speed_m_s, self.pitch_rad_s, self.turn_rad_s
        sin, cos = math.sin(self.pitch_rad), math.cos(self.pitch_rad)
        down = max(1 - self.height_m / CLEAR_M, 0.0)

        propped_n_m = self._propped_n_m() * down
        frame_n = abs(propped_n_m) / t.top_m
        load_n = t.mass_kg * GRAVITY - lever * (self._pitch_rad_s2 * sin + rate * rate * cos)
        force, torque, yaw = self._wheels(outputs, powered, max(load_n - frame_n, 0.0) * down / 2)

        swung = lever * t.centre_m * sin
        force += lever * sin * (rate * rate + turn * turn)
        torque += lever * sin * (GRAVITY + self.rise_m_s2) + swung * cos * turn * turn + propped_n_m
        yaw -= (lever * sin * speed + 2 * swung * cos * rate) * turn
        if self.cable:
            along_n = t.cable_n - t.cable_n_m * self.x_m
            pull_n = along_n * math.cos(self.heading_rad)
            pull_n -= t.cable_n_m * self.y_m * math.sin(self.heading_rad)
            pull_n = min(max(pull_n, -MOST_CABLE_N), MOST_CABLE_N)
            force += pull_n
            torque += pull_n * 0.7 * t.top_m * cos
            yaw -= 0.005 * t.cable_n_m * self.heading_rad
        if self._shove_ms:
            self._shove_ms -= 1
            force += self._shove_n
            torque += self._shove_n * t.centre_m * cos
        if self.hand:
            hand_n, hand_n_m, hand_yaw_n_m = self.hand()
            force, torque, yaw = force + hand_n, torque + hand_n_m, yaw + hand_yaw_n_m

        coupling, yaw_inertia = lever * cos, self.yaw_kg_m2 + swung * sin
        felt_kg = t.mass_kg - coupling * coupling / inertia
        self.speed_m_s += (force - coupling * torque / inertia) / felt_kg * DT
        self.turn_rad_s += yaw / yaw_inertia * DT
        if frame_n:
            scrape = FRAME_FRICTION * frame_n * DT
            self.speed_m_s = _rubbed(self.speed_m_s, scrape / felt_kg)
            self.turn_rad_s = _rubbed(self.turn_rad_s, scrape * t.top_m / yaw_inertia)
        forward_m_s2 = (self.speed_m_s - speed) / DT
        self._pitch_rad_s2 = (torque - coupling * forward_m_s2) / inertia
        self.pitch_rad_s += self._pitch_rad_s2 * DT

        stride_m = self.speed_m_s * DT
        self.pitch_rad += self.pitch_rad_s * DT
        self.heading_rad += self.turn_rad_s * DT
        self.travelled_m += stride_m
        self.x_m += stride_m * math.cos(self.heading_rad)
        self.y_m += stride_m * math.sin(self.heading_rad)
        self.wheel_angles_rad[0] += (self._spins[0] - self.pitch_rad_s) * DT
        self.wheel_angles_rad[1] += (self._spins[1] - self.pitch_rad_s) * DT
        self._feel(forward_m_s2, (self.turn_rad_s - turn) / DT)

    def _propped_n_m(self):
        """The desk's torque on a frame that lies on it."""
        forward = self.pitch_rad > 0
        sunk_rad = abs(self.pitch_rad) - abs(self.truth.lying_rad[forward])
        if sunk_rad <= 0:
            return 0.0
        sign = 1 if forward else -1
        return -sign * self.pitch_kg_m2 * max(30_000 * sunk_rad + 150 * sign * self.pitch_rad_s, 0)

    def _wheels(self, outputs, powered, load_n):
        """Steps both wheels. Gives their force at the axle, and their torques in pitch and yaw."""
        t, radius = self.truth, self.truth.wheel_diameter_m / 2
        most_n, tyre_slope = t.grip * load_n, t.tyre_n_m * 2.5 * DT
        force = torque = yaw = 0.0
        for side, drive in enumerate(self._drives):
            name, spin = side ^ t.swapped, self._spins[side]
            relative, offset_m = spin - self.pitch_rad_s, t.track_m * (side - 0.5)
            shaft_n_m, shaft_slope = drive.offer(
                outputs[name] * self._signs[name],
                powered[name],
                self._supplied,
                self.wheel_angles_rad[side],
                relative,
            )
            bearing = drive.drag_n_m / (abs(relative) + CREEP_RAD_S)
            rolling = t.rolling * load_n * radius / (abs(spin) + CREEP_RAD_S)
            net_n_m = shaft_n_m - bearing * relative - rolling * spin
            slope = t.wheel_kg_m2 / DT + shaft_slope + bearing + rolling
            if self.turned and self.turned[0] == side:
                net_n_m += 0.5 * (self.turned[1] - relative)
                slope += 0.5

            slip_m_s = radius * spin - self.speed_m_s - offset_m * self.turn_rad_s
            tyre_n = t.tyre_n_m * self._flexes_m[side] + tyre_slope * slip_m_s
            gain = (net_n_m - tyre_n * radius) / (slope + tyre_slope * radius * radius)
            tyre_n += tyre_slope * radius * gain
            if abs(tyre_n) > most_n:
                tyre_n = math.copysign(most_n, tyre_n)
                gain = (net_n_m - tyre_n * radius) / slope
            self._flexes_m[side] += (tyre_n - t.tyre_n_m * self._flexes_m[side]) / tyre_slope * DT
            self._spins[side] = spin + gain

            shaft_n_m -= shaft_slope * gain
            drive.settle(shaft_n_m)
            force += tyre_n
            torque += bearing * (relative + gain) - shaft_n_m
            yaw += tyre_n * offset_m
        left, right = self._drives
        self._supplied += 0.2 * (1 - t.sag * (left.drawn + right.drawn) / 2 - self._supplied)
        self.slipped_ms += left.slipping or right.slipping
        return force, torque, yaw

    def _feel(self, forward_m_s2, turn_rad_s2):
        """Gives the IMU the specific force at its place, and the body's rates."""
        t, rate, turn = self.truth, self.pitch_rad_s, self.turn_rad_s
        lean_rad = self.pitch_rad + t.balance_rad
        sin, cos = math.sin(lean_rad), math.cos(lean_rad)
        ahead, y, above = t.imu.place_m
        x, z = ahead * cos + above * sin, above * cos - ahead * sin
        up = GRAVITY + self.rise_m_s2
        fx = forward_m_s2 + self._pitch_rad_s2 * z - turn_rad_s2 * y - (rate**2 + turn**2) * x
        fy = turn * (self.speed_m_s + 2 * rate * z - turn * y) + turn_rad_s2 * x
        fz = up - self._pitch_rad_s2 * x - rate**2 * z
        roll = self.roll_rad_s
        if self.roll_rad:
            fy += up * math.sin(self.roll_rad)
            fz += up * (math.cos(self.roll_rad) - 1)
        force = fx * cos - fz * sin, fy, fx * sin + fz * cos
        self._imu.feel((*force, roll * cos - turn * sin, rate, roll * sin + turn * cos))


def _rubbed(speed, loss):
    return math.copysign(max(abs(speed) - loss, 0.0), speed)
