"""Whether a fit can be trained on, and if not, why."""

from collections.abc import Iterator

import numpy as np

from calibration.identification.fit.least_squares import Fit
from calibration.identification.fit.ranges import longest_delay_s
from calibration.identification.fit.search import Search
from calibration.identification.fit.validation import Validation
from calibration.identification.logs.columns import DIRECTION, ZERO
from calibration.identification.logs.conventions import UNKNOWN_UNIT, Convention
from calibration.identification.logs.log import Log
from runtime.rig import Settings

# `poise record` drives a rig hard, so its motion dwarfs the noise. Other logs may only balance.
MAX_UNEXPLAINED_OWN, MAX_UNEXPLAINED_FOREIGN = 0.25, 0.5
CLEARLY_BETTER = 0.25  # in a search's score
MAX_STDS = 4.0  # from the model's own value


def reversals(search: Search, settings: Settings) -> Iterator[str]:
    """Poise's own recordings must fit as they are written, since a policy will read them so."""
    best = search.best()
    if search.score(best) < search.score(search.as_written()) - CLEARLY_BETTER:
        names = " and ".join(_reversed(best, settings))
        yield f"The log fits far better with {names} reversed; run `poise calibrate`."


def odd_units(convention: Convention, settings: Settings) -> Iterator[str]:
    """A free scale can hide a wrong rate or a wrong model, so the log must give a reason for it."""
    for name, axis in zip(settings.joints, convention.axes, strict=True):
        if axis.unit == UNKNOWN_UNIT:
            yield (
                f"The log fits only if {name} is in an odd unit, of {1 / abs(axis.scale):.3g} a "
                f"metre; check its rate and {settings.model}, or convert the column to metres."
            )


def one_way_commands(convention: Convention, log: Log, settings: Settings) -> Iterator[str]:
    """A likely cause of a fit that is poor already."""
    for m, name in enumerate(() if log.own else settings.motors):
        commands = np.concatenate([segment.commands[:, m] for segment in log.segments])
        if commands.min() >= 0 < commands.max() and not convention.centres[m]:
            yield (
                f"The command of {name} is never negative. If the motor ran both ways, give "
                f"--columns {name}{DIRECTION}=HEADING, or --units {name}{ZERO}=NUMBER."
            )


def shortcomings(fit: Fit, validation: Validation, log: Log) -> Iterator[str]:
    parameters = fit.parameters
    settings = parameters.mechanism.rig.settings
    for m, name in enumerate(settings.motors):
        if name not in log.units or name in parameters.freedom.motors:
            continue
        if any(np.ptp(segment.commands[:, m]) for segment in log.segments) and not log.own:
            yield f"The motor {name} ran only in the held-out part; give another log with --test."
        else:
            yield f"The motor {name} was never driven; record with `poise record`."
    still = list(validation.still_joints(parameters.mechanism))
    if still and (parameters.freedom.motors or len(still) == validation.logged.sum()):
        yield f"{' and '.join(still)} hardly moved; record livelier motion, and check the encoders."

    most = MAX_UNEXPLAINED_OWN if log.own else MAX_UNEXPLAINED_FOREIGN
    for name, share in zip(settings.joints, validation.unexplained, strict=True):
        if name not in still and not share <= most:
            yield (
                f"The model misses {min(share, 1):.0%} of the motion of {name}, and a good one "
                f"at most {most:.0%}; check the scales, and that {settings.model} is of this rig."
            )
    for parameter, prior_stds in zip(parameters.all, fit.point, strict=True):
        if parameter.kind in ("mass", "length", "zero") and abs(prior_stds) > MAX_STDS:
            yield (
                f"The {parameter.kind} of {parameter.owner} comes out far from that in "
                f"{settings.model}; check the scales and the homing, or enter a closer value."
            )
    if len(log.link_delays_s) and np.median(log.link_delays_s) > longest_delay_s(fit):
        yield "The link is too slow for safety.command_timeout_s; run `poise calibrate`."


def _reversed(convention: Convention, settings: Settings) -> list[str]:
    signs = [*(axis.scale for axis in convention.axes), *convention.full_commands]
    names = [*settings.joints, *settings.motors]
    return [name for name, sign in zip(names, signs, strict=True) if sign < 0]
