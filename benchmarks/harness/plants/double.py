"""A double pendulum written apart from Poise's simulator, on the cart of `cartpole.py`.

Both of its angles are from the vertical, as a hand knows them. The upper encoder sits on the end of
the lower link and counts their difference, and its cable pulls at the lower link and at the cart.
"""

import math
import random
from dataclasses import dataclass

import numpy as np

from benchmarks.harness.plants import cartpole
from benchmarks.harness.plants.motor import GRAVITY, MotorPlant, grip
from benchmarks.harness.rigs import NO_SWITCHES

AIR_N_S2_M3 = 0.006  # drag on a metre of a rod 10 mm thick
WANDER_RAD, WANDER_RAD_S = 0.004, (2.3, 3.1)  # of each hand


@dataclass(frozen=True)
class Link:
    length_m: float
    mass_kg: float
    counts: int = 2400
    reversed: bool = False
    bearing_n_m: float = 0.0002
    grease_n_m_s: float = 0.0001
    eccentric_rad: float = 0.0  # the most by which its disc misreads
    phase_rad: float = 0.0

    def count(self, angle_rad):
        angle_rad += self.eccentric_rad * math.sin(angle_rad + self.phase_rad)
        return math.floor(angle_rad / math.tau * self.counts)

    def drag_n_m(self, spin):
        return spin * (self.grease_n_m_s + AIR_N_S2_M3 * self.length_m**4 / 4 * abs(spin))


@dataclass(frozen=True)
class DoubleTruth(cartpole.Truth):
    """The keys of a single pole are not used."""

    template = "double_pendulum"

    travel_m: float = 1.0
    stall_n: float = 30.0
    free_m_s: float = 1.8
    lower: Link = Link(0.25, 0.06)
    upper: Link = Link(0.5, 0.08)
    encoder_kg: float = 0.05

    @property
    def scales(self):
        return self.counts_per_m, self.lower.counts, self.upper.counts

    @property
    def reversals(self):
        return self.cart_reversed, self.lower.reversed, self.upper.reversed, self.motor_reversed

    @property
    def entered(self):
        edits = {"travel_m = 1.0": f"travel_m = {self.travel_m}"}
        return edits | ({} if self.switches else NO_SWITCHES)

    @property
    def levers_kg_m(self):
        lower, upper = self.lower, self.upper
        carried_kg = lower.mass_kg / 2 + self.encoder_kg + upper.mass_kg
        return carried_kg * lower.length_m, upper.mass_kg * upper.length_m / 2

    @property
    def masses(self):
        """The mass matrix, upright and without the rotor."""
        lower, upper, (first, second) = self.lower, self.upper, self.levers_kg_m
        elbow_kg, coupling = self.encoder_kg + upper.mass_kg, second * lower.length_m
        return [
            [self.cart_kg + lower.mass_kg + elbow_kg, first, second],
            [first, (lower.mass_kg / 3 + elbow_kg) * lower.length_m**2, coupling],
            [second, coupling, upper.mass_kg * upper.length_m**2 / 3],
        ]

    def plant(self, seed):
        return DoublePlant(self, seed)


def random_double(seed):
    """A cart-pole's cart, with the stronger motor and the longer rail that two links need."""
    rng = random.Random(f"double pendulum {seed}")

    def link(shortest_m, longest_m):
        return Link(
            length_m=rng.uniform(shortest_m, longest_m),
            mass_kg=rng.uniform(0.04, 0.12),
            counts=4 * rng.randint(500, 1024),
            reversed=rng.random() < 0.5,
            bearing_n_m=rng.uniform(0.0001, 0.0008),
            grease_n_m_s=rng.uniform(0.00002, 0.0002),
            eccentric_rad=math.radians(rng.uniform(0, 0.25)),
            phase_rad=rng.uniform(0, math.tau),
        )

    own = {
        "lower": link(0.2, 0.35),
        "upper": link(0.35, 0.6),
        "encoder_kg": rng.uniform(0.02, 0.1),
        "cable_n_m": rng.uniform(-0.002, 0.002),
        "drag_n_m": rng.uniform(0, 0.5),
        "travel_m": round(rng.uniform(0.8, 1.2), 3),
        "stall_n": rng.uniform(22, 45),
    }
    return DoubleTruth(**vars(cartpole.random_truth(seed)) | own)


class DoublePlant(MotorPlant):
    joints = ("cart", "lower", "upper")

    def __init__(self, truth, seed=0):
        super().__init__(truth, truth.stall_n, truth.free_m_s)
        rng = random.Random(seed)
        self.pulley = rng.uniform(-0.3, 0.3) * truth.travel_m
        self.places = [self.pulley, *(math.pi + rng.uniform(-0.2, 0.2) for _ in range(2))]
        self.rates, self._hands = [0.0] * 3, [0.0] * 3
        self._masses, self._time_s = truth.masses, 0.0

    @property
    def positions(self):
        return np.array([self.places])

    @property
    def speeds(self):
        return np.array([self.rates])

    def counts(self, positions):
        t, (_, lower, upper) = self.truth, self.places
        cart = math.floor(self.pulley * t.counts_per_m)
        return np.array([[cart, t.lower.count(lower), t.upper.count(upper - lower)]])

    def pull(self, j, towards):
        error, rate = towards - self.places[j], self.rates[j]
        if j == 0:
            self._hands[0] = 1000 * error - 30 * rate
        else:
            error += WANDER_RAD * math.sin(WANDER_RAD_S[j - 1] * self._time_s)
            weight_n_m = self._masses[0][j] * GRAVITY * math.sin(self.places[j])
            self._hands[j] = self._masses[j][j] * grip(error, rate) - weight_n_m

    def let_go(self):
        self._hands = [0.0] * 3

    def _step(self, thrust_n, dt):
        t, x, before = self.truth, self.places[0], self.rates
        belt_n = t.belt_n_m * (self.pulley - x) + t.belt_n_s_m * (self.motor_speed - before[0])
        cogging_n = t.cogging_n * math.sin(12 * math.tau * self.pulley / t.pulley_m)
        self.motor_speed += (thrust_n + cogging_n - belt_n) / t.rotor_kg * dt
        self.pulley += self.motor_speed * dt

        inverse, (force, first, second) = self._inverse_masses(), self._forces(belt_n)
        rates = [
            rate + (a * force + b * first + c * second) * dt
            for rate, (a, b, c) in zip(before, inverse, strict=True)
        ]
        for j, friction, stribeck_speed in (
            (2, t.upper.bearing_n_m, 0.02),
            (1, t.lower.bearing_n_m, 0.02),
            (0, 0.6 * t.friction, 0.01),
        ):
            # An impulse at one joint moves all three.
            moved = [row[2] - row[1] for row in inverse] if j == 2 else inverse[j]
            ease, speed = _across(moved, j), _across(rates, j)
            after = self._rubbed(speed, _across(before, j), friction * ease * dt, stribeck_speed)
            if j == 0 and abs(x) >= t.stop and after * x > 0:
                if not self._hands[0]:
                    self.hardest_impact_m_s = max(self.hardest_impact_m_s, abs(before[0]))
                after *= -0.2
            impulse = (after - speed) / ease
            rates = [rate + impulse * each for rate, each in zip(rates, moved, strict=True)]
        self.places = [place + rate * dt for place, rate in zip(self.places, rates, strict=True)]
        self.rates, self._time_s = rates, self._time_s + dt

    def _forces(self, belt_n):
        t, (x, lower, upper), (v, first_spin, second_spin) = self.truth, self.places, self.rates
        (mass, first_lever, second_lever), hands = self._masses[0], self._hands
        force = belt_n + hands[0] - t.friction * v - mass * GRAVITY * math.sin(t.tilt_rad)
        force += first_lever * first_spin**2 * math.sin(lower + t.tilt_rad)
        force += second_lever * second_spin**2 * math.sin(upper + t.tilt_rad)
        force -= t.drag_n_m * (x + t.stop / 2)
        whirl = self._masses[1][2] * math.sin(upper - lower)
        elbow_n_m = t.upper.drag_n_m(second_spin - first_spin)
        first = first_lever * GRAVITY * math.sin(lower) + whirl * second_spin**2 + hands[1]
        first += t.cable_n_m * (math.cos(lower) + math.cos(2 * lower)) / 2
        first += elbow_n_m - t.lower.drag_n_m(first_spin)
        second = second_lever * GRAVITY * math.sin(upper) - whirl * first_spin**2 + hands[2]
        return force, first, second - elbow_n_m

    def _inverse_masses(self):
        """By cofactors, as NumPy would take several times as long."""
        (a, b, c), (_, d, e), (_, _, f) = self._masses
        _, lower, upper = self.places
        b *= math.cos(lower + self.truth.tilt_rad)
        c *= math.cos(upper + self.truth.tilt_rad)
        e *= math.cos(upper - lower)
        aa, ab, ac = d * f - e * e, c * e - b * f, b * e - c * d
        bb, bc, cc = a * f - c * c, b * c - a * e, a * d - b * b
        size = a * aa + b * ab + c * ac
        aa, ab, ac, bb, bc, cc = aa / size, ab / size, ac / size, bb / size, bc / size, cc / size
        return (aa, ab, ac), (ab, bb, bc), (ac, bc, cc)


def _across(values, j):
    """A joint's own share: the elbow's is the difference of the two links'."""
    return values[2] - values[1] if j == 2 else values[j]
