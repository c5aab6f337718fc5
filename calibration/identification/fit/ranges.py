"""How widely to randomise about the estimates."""

import math
from typing import Any, NamedTuple

import numpy as np

from calibration.identification.fit.least_squares import Fit
from calibration.identification.model.parameters import FACTORS, MAX_DELAY_S
from calibration.identification.model.predictor import lead_s
from runtime.rig import Rig
from runtime.rig.identified import FittedRanges
from runtime.util.arrays import Floats
from sim.physics.mechanism import Mechanism

GROUPS = 6  # of consecutive windows
DEVIATIONS = 2.0
FRICTION_DUTY, LEAST_FRICTION_FLOOR = 0.04, 0.2  # the first is the most that its floor may add
MAX_STICKING_RAD = 0.015
# The same link on another day, or on another computer.
FASTER_S, SLOWER_S = 0.005, 0.008


class Width(NamedTuple):
    """Half of a range: the logarithm of a factor, or a duty."""

    kinds: tuple[str, ...]
    floor: float  # the spread knows nothing of what the model lacks, or of a warmer day
    ceiling: float  # wider, and training would only fail


WIDTHS = {
    "mass_scale": Width(("mass",), 0.10, 0.25),
    "inertia_scale": Width(("inertia",), 0.06, 0.15),
    "length_scale": Width(("length",), 0.04, 0.10),
    "friction_scale": Width(("friction",), 0.5, 0.7),
    "damping_scale": Width(("damping",), 0.5, 0.7),
    "motor_strength_scale": Width(("strength",), 0.12, 0.25),
    "motor_speed_scale": Width(("speed",), 0.10, 0.25),
    "dead_band_offset_duty": Width(("backwards", "forwards"), 0.025, 0.05),
}


def spreads(fit: Fit) -> Floats:
    """How far each parameter alone would move to suit one group of windows, in its own unit.

    Alone, because training draws each by itself: those that the data cannot separate can move
    far together, and moving them as far apart would make rigs quite unlike this one.
    """
    groups = np.array_split(np.arange(len(fit.residuals)), min(GROUPS, len(fit.residuals)))
    pulls = np.einsum("wep,we->wp", fit.jacobian, fit.residuals)
    weights = np.einsum("wep,wep->wp", fit.jacobian, fit.jacobian)
    shifts = [pulls[g].sum(axis=0) / (weights[g].sum(axis=0) + 1) for g in groups]
    variances = np.mean(np.square(shifts), axis=0) + 1 / (weights.sum(axis=0) + 1)
    return DEVIATIONS * np.sqrt(variances) * fit.parameters.prior_stds


def ranges_of(fit: Fit, link_delays_s: Floats, own: bool) -> FittedRanges:
    parameters = fit.parameters
    values, each_spread = parameters.values(fit.point), spreads(fit)
    ranges: dict[str, Any] = {}
    for key, width in WIDTHS.items():
        halves = []
        for parameter, spread in zip(parameters.all, each_spread, strict=True):
            if parameter.kind not in width.kinds:
                continue
            value = values[parameter.kind, parameter.owner]
            if parameter.kind in FACTORS or key.endswith("_duty"):
                halves.append(spread)
            elif value > spread:  # a friction too small to measure may be scaled by anything
                halves.append(math.log(1 + spread / value))
        if halves:
            floor = _friction_floor(fit) if key == "friction_scale" else width.floor
            half = min(max(*halves, floor), width.ceiling)
            ranges[key] = (-half, half) if key.endswith("_duty") else np.exp([-half, half])
    if parameters.freedom.motors:
        ranges["delay_s"] = _delays_s(fit, link_delays_s)
    ranges["zero_offset_rad"] = _zero_offsets_rad(fit.candidate.rig)
    if not own:  # other electronics made the log, and the command's scale is a guess
        given = parameters.mechanism.rig.settings.randomise
        for key, (low, high) in ranges.items():
            ranges[key] = min(low, getattr(given, key)[0]), max(high, getattr(given, key)[1])
    return FittedRanges(**{key: _rounded(*pair) for key, pair in ranges.items()})


def _zero_offsets_rad(rig: Rig) -> tuple[float, float]:
    """Wider than rig.toml's by as much as a stiff bearing can mislead homing."""
    settings, mechanism = rig.settings, Mechanism(rig)
    joints = enumerate(settings.joints.values())
    poles = [j for j, joint in joints if joint.hangs and j not in settings.driven_indices]
    wider = min(max(map(mechanism.sticking_rad, poles), default=0.0), MAX_STICKING_RAD)
    low, high = settings.randomise.zero_offset_rad
    return max(low - wider, -0.5), min(high + wider, 0.5)


def _friction_floor(fit: Fit) -> float:
    """Lower on a stiff rig, where the usual one would draw rigs that their motor hardly moves."""
    rig, floor = fit.candidate.rig, WIDTHS["friction_scale"].floor
    assert rig.physics
    for motor in rig.settings.motors.values():
        if motor.stall and (friction := rig.physics.joints[motor.joint].frictionloss):
            floor = min(floor, math.log(1 + FRICTION_DUTY * motor.stall / friction))
    return max(floor, LEAST_FRICTION_FLOOR)


def longest_delay_s(fit: Fit) -> float:
    """That the board's command watchdog allows."""
    settings = fit.candidate.rig.settings
    return min(settings.safety.command_timeout_s - 1 / settings.board.rate_hz - 2e-4, MAX_DELAY_S)


def _delays_s(fit: Fit, link_delays_s: Floats) -> tuple[float, float]:
    fastest_s, slowest_s = np.quantile(link_delays_s if len(link_delays_s) else [0], [0.05, 0.99])
    lag_s = fit.candidate.delay_s
    # Training's steps act early, which a longer delay makes up for.
    high_s = slowest_s + max(lag_s, 0) + lead_s(fit.parameters.mechanism.model) + SLOWER_S
    high_s = max(min(high_s, longest_delay_s(fit)), 0.0)
    return min(max(fastest_s + lag_s - FASTER_S, 0.001), high_s), high_s


def _rounded(low: float, high: float) -> tuple[float, float]:
    return round(float(low), 4), round(float(high), 4)
