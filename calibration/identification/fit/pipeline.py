"""From logs to a tested fit. Nothing is written here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from calibration.identification.fit import validation
from calibration.identification.fit.least_squares import Fit, fit
from calibration.identification.fit.search import QUICK_SAMPLES, Search
from calibration.identification.fit.validation import Validation, held_out_windows, validate
from calibration.identification.fit.verdict import (
    odd_units,
    one_way_commands,
    reversals,
    shortcomings,
)
from calibration.identification.logs.conventions import Convention
from calibration.identification.logs.log import Log, Segment, period_s
from calibration.identification.model.windows import Smoother, cut_windows
from runtime.rig import Rig
from sim.physics.mechanism import Mechanism

USUAL_HORIZON, LONGEST_FITTED = 1.5, 6.0  # in the mechanism's time scales
FIRST_STEPS, LAST_STEPS = 4_000, 30_000  # of physics, in a pass; more adds time and little else
MIN_WINDOWS = 16
OVERLAP = 3
ITERATIONS = 15
BEYOND_DOUBT = 0.05  # no rig with a wrong sign leaves so little unexplained, so none is tried


@dataclass(frozen=True)
class FitResult:
    log: Log  # the fitted logs as one
    convention: Convention
    fit: Fit
    horizon_s: float
    trial: Validation  # over that horizon
    judged: Validation  # over the usual one
    problems: list[str]
    glitches: int


def fit_logs(
    rig: Rig, log: Log, test: Log | None, horizon_s: float | None, say: Callable[[str], None]
) -> FitResult:
    mechanism = Mechanism(rig, None if log.own else log.units)
    sample_s = period_s(log.segments)
    # The verdict keeps to this one: over a long horizon even a perfect model loses a falling pole.
    usual_s = max(round(USUAL_HORIZON * mechanism.time_scale_s * 20) / 20, round(5 * sample_s, 3))
    horizon_s = horizon_s or usual_s
    if test:
        fitted, held = log.segments, test.segments
    else:
        fitted, held = validation.hold_out(log.segments, max(horizon_s, usual_s))
    for seconds in (horizon_s, usual_s):  # refused now rather than after the fit
        held_out_windows(held, seconds, Smoother(), 1)

    search = Search(mechanism, log, fitted, say)
    convention = search.as_written() if log.own else search.best()
    final, converted = search.quick_fit(convention), list(map(convention, fitted))
    # Short windows first: far from the answer, long ones mislead.
    short_s = max(usual_s, 2 * QUICK_SAMPLES * sample_s)
    long_s = max(short_s, min(horizon_s, LONGEST_FITTED * mechanism.time_scale_s))
    for seconds, steps in ((short_s, FIRST_STEPS), (long_s, LAST_STEPS)):
        final = _refined(final, converted, seconds, steps, lambda: say("Fitting"))
    candidate = final.candidate
    convention = convention.refined(candidate.gains, candidate.zeros)
    candidate = replace(candidate, gains=candidate.gains**0, zeros=0 * candidate.zeros)

    say("Testing")
    samples = sum(len(segment.time_s) for segment in (*fitted, *held))
    fitted, held = list(map(convention, fitted)), list(map(convention, held))
    glitches = log.glitches + samples - sum(len(segment.time_s) for segment in (*fitted, *held))
    smoother = validation.best_smoother(mechanism, candidate, fitted, min(horizon_s, usual_s))
    trial, judged = (
        validate(mechanism, candidate, held_out_windows(held, seconds, smoother))
        for seconds in (horizon_s, usual_s)
    )
    was_steered = rig.settings.imu or rig.settings.balls  # which no rig with a wrong sign can be
    doubtful = log.own and not was_steered and not judged.unexplained.max() <= BEYOND_DOUBT
    problems = list(reversals(search, rig.settings)) if doubtful else []
    problems += shortcomings(final, judged, log)
    problems += one_way_commands(convention, log, rig.settings) if problems else []
    problems = problems or list(odd_units(convention, rig.settings))
    return FitResult(log, convention, final, horizon_s, trial, judged, problems, glitches)


def _refined(
    best: Fit, segments: list[Segment], seconds: float, steps: int, say: Callable[[], None]
) -> Fit:
    most = max(MIN_WINDOWS, round(steps * best.parameters.mechanism.model.opt.timestep / seconds))
    most = min(most, math.ceil(OVERLAP * sum(s.seconds for s in segments) / seconds))
    windows = cut_windows(segments, seconds, Smoother(), most)
    if windows is None or not windows.moves.any():
        return best
    moving = windows.take(np.flatnonzero(windows.moves.any(axis=1)))
    return fit(best.parameters, moving, ITERATIONS, best.point, say)
