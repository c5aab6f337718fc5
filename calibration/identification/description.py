"""A fit in words and figures, for the summary and the report."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibration.identification.fit.least_squares import Fit
from calibration.identification.fit.pipeline import FitResult
from calibration.identification.logs.columns import ZERO
from calibration.identification.logs.conventions import (
    UNKNOWN_UNIT,
    Axis,
    is_stated,
    stated_full_command,
)
from runtime.rig import Joint

# A sliding joint's unit, then a turning one's.
UNITS = {
    "armature": ("kg", "kg m\N{SUPERSCRIPT TWO}"),
    "friction": ("N", "N m"),
    "bias": ("N", "N m"),
    "stiffness": ("N/m", "N m/rad"),
    "damping": ("N s/m", "N m s"),
    "zero": ("m", "rad"),
}
LABELS = {
    "strength": "stall force or torque",
    "speed": "free speed",
    "backwards": "dead band backwards",
    "forwards": "dead band forwards",
    "gain": "scale of the log",
    "zero": "zero's offset",
    "inertia": "inertia, for its mass and length",
}


class Row(NamedTuple):
    name: str
    before: str
    estimate: str
    source: str


def estimate_rows(fit: Fit, delay_s: float | None) -> list[Row]:
    parameters = fit.parameters
    joints = parameters.mechanism.rig.settings.joints
    before, after = parameters.values(0 * fit.point), parameters.values(fit.point)
    jacobian = fit.jacobian.reshape(-1, len(fit.point))
    # The share of each one's uncertainty that is left when all the others may make up for it.
    left = np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian + np.eye(len(fit.point)))))
    rows = []
    for (kind, owner), prior_std in zip(after, left, strict=True):
        source = "the data" if prior_std < 0.2 else "both" if prior_std < 0.7 else "the rig's files"
        old, new = before[kind, owner], after[kind, owner]
        if kind == "delay":
            rows.append(Row("delay", "", f"{1000 * (delay_s or 0):.1f} ms", source))
            continue
        if kind in UNITS:
            texts = [f"{value:.3g} {UNITS[kind][not joints[owner].slides]}" for value in (old, new)]
        elif kind == "payload":
            texts = ["", f"{new:.3g} kg"]
        elif kind in ("backwards", "forwards"):
            texts = [f"{value:.1%}" for value in (old, new)]
        else:
            texts = ["", f"\N{MULTIPLICATION SIGN} {new:.3g}"]
        rows.append(Row(f"{owner}: {LABELS.get(kind, kind)}", texts[0], texts[1], source))
    return rows


def notes_on(fit_result: FitResult) -> Iterator[str]:
    """How the logs were read, as far as that had to be worked out."""
    log, convention = fit_result.log, fit_result.convention
    parameters = fit_result.fit.parameters
    settings = parameters.mechanism.rig.settings
    if not log.own:
        for (name, joint), axis in zip(settings.joints.items(), convention.axes, strict=True):
            if name in log.units:
                yield f"Read {name} {_axis_in_words(joint, axis)}."
            else:
                yield f"No column was given for {name}, so its motion is simulated and not tested."
        for m, name in enumerate(settings.motors):
            full, centre = convention.full_commands[m], convention.centres[m]
            if name in parameters.freedom.motors:
                off = f"{centre:g} as off and " if centre else ""
                yield f"Read {name} with {off}{_figure(centre + full)} as full duty forwards."
            elif name not in log.units:
                yield f"No column was given for {name}, so it counts as off and is not fitted."
    if fit_result.glitches:
        yield f"Left out {fit_result.glitches} of the samples, which leap away and back."
    yield from log.notes
    if guesses := guessed_units(fit_result):
        names = _listed(list(dict.fromkeys(name.removesuffix(ZERO) for name in guesses)))
        pairs = ",".join(f"{name}={unit}" for name, unit in guesses.items())
        yield f"Poise guessed the unit of {names}. State what is true, as in --units {pairs}"
    for name in settings.motors:
        if name in guesses:
            yield (
                f"The scale of {name} is a guess that may be far off, as motion cannot tell a "
                "large command from a strong motor. Give duty, %, V, or the number for full duty."
            )


def guessed_units(fit_result: FitResult) -> dict[str, str]:
    """Each as --units would state it."""
    log, convention = fit_result.log, fit_result.convention
    parameters, guesses = fit_result.fit.parameters, dict(log.guesses)
    settings = parameters.mechanism.rig.settings
    if log.own:
        return {}
    for (name, joint), axis in zip(settings.joints.items(), convention.axes, strict=True):
        if name in log.units and not is_stated(name, log.units[name], settings):
            counted = axis.unit in ("counts", UNKNOWN_UNIT)
            guesses[name] = f"{_counts(joint, axis):.5g}" if counted else axis.unit
    for m, (name, motor) in enumerate(settings.motors.items()):
        if name in parameters.freedom.motors:
            full, centre = abs(convention.full_commands[m]), convention.centres[m]
            if stated_full_command(motor, log.units[name], centre, full) != full:
                guesses[name] = _figure(centre + full)
            if centre and name + ZERO not in log.units:
                guesses[name + ZERO] = f"{centre:g}"
    return guesses


def _figure(value: float) -> str:
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _counts(joint: Joint, axis: Axis) -> float:
    """In a metre, or in a turn."""
    return (1.0 if joint.slides else math.tau) / abs(axis.scale)


def _axis_in_words(joint: Joint, axis: Axis) -> str:
    words = [f"in {axis.unit}"]
    if axis.unit in ("counts", UNKNOWN_UNIT):
        per = "metre" if joint.slides else "turn"
        words.append(f"{'about ' * axis.guessed}{_counts(joint, axis):.5g} a {per}")
    if axis.scale < 0:
        words.append("reversed")
    if axis.zero:
        zero = axis.zero if joint.slides else math.remainder(axis.zero, math.tau)
        words.append(f"with its 0 at the model's {zero:.3f} {joint.unit}")
    return ", ".join(words)
