"""A fitted model's predictions on data that it was not fitted to, and what they say of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calibration.identification.logs.log import MIN_SAMPLES, Segment, period_s
from calibration.identification.model.parameters import Candidate
from calibration.identification.model.predictor import Predictor
from calibration.identification.model.windows import Smoother, Windows, cut_windows
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from sim.physics.mechanism import Mechanism

HELD_OUT_EVERY, BLOCKS = 4, 12
SMOOTHERS = [Smoother(1, 2), *(Smoother(reach, 3) for reach in (2, 3, 5, 8, 12, 18, 25))]
SMOOTHERS += [Smoother(reach, 5) for reach in (3, 5, 8, 12, 18, 25)]
SMOOTHER_WINDOWS = 200
TESTED_S = 500  # of all the windows together, unless it takes more to cover the data
MAX_WINDOWS = 20_000
FORGIVEN_SHARE = 0.1  # of the windows: someone may have touched the rig
WHEEL_NUDGE_RAD_S, BALL_NUDGE_M_S = 0.5, 0.01  # enough to look past their sticking
STILL_COUNTS = 2.0


@dataclass(frozen=True)
class Validation:
    windows: Windows
    predicted: Floats
    logged: Flags  # by joint; the others have no errors

    @property
    def rms(self) -> Floats:
        """For each joint, over every sample of every window but its start."""
        errors = (self.predicted - self.windows.positions)[:, 1:]
        return np.sqrt(np.mean(errors[self.windows.real[:, 1:]] ** 2, axis=0))

    @property
    def unexplained(self) -> Floats:
        """The error, as a share of that of the better guess that needs no model."""
        windows = self.windows
        errors = windows.rms(self.predicted - windows.positions)
        kept = np.argsort(errors, axis=0)[: math.ceil((1 - FORGIVEN_SHARE) * len(windows))]
        error, moves, bends = (
            np.linalg.norm(np.take_along_axis(sizes, kept, axis=0), axis=0)
            for sizes in (errors, windows.moves, windows.bends)
        )
        return error / np.maximum(np.minimum(moves, bends), 1e-12)

    def still_joints(self, mechanism: Mechanism) -> Iterator[str]:
        moves = np.sqrt(np.mean(self.windows.moves**2, axis=0))
        for j, (name, joint) in enumerate(mechanism.rig.settings.joints.items()):
            if self.logged[j] and moves[j] * joint.counts_per_unit < STILL_COUNTS:
                yield name


def validate(mechanism: Mechanism, candidate: Candidate, windows: Windows) -> Validation:
    """A starting speed that no reading gives is the one that suits each window best."""
    predictor = Predictor(mechanism, windows)
    predicted, hidden = predictor(candidate), predictor.hidden_starts
    if hidden.any():
        effect = (
            predictor(
                candidate, hidden * (WHEEL_NUDGE_RAD_S if mechanism.rolling else BALL_NUDGE_M_S)
            )
            - predicted
        ) * windows.real[..., None]
        pulls = np.sum(effect * (windows.positions - predicted), axis=(1, 2), keepdims=True)
        predicted = predicted + effect * pulls / (
            np.sum(effect**2, axis=(1, 2), keepdims=True) + 1e-30
        )
    return Validation(windows, predicted, mechanism.logged)


def validate_as_is(mechanism: Mechanism, segments: list[Segment], horizon_s: float) -> Validation:
    joints = len(mechanism.dofs)
    as_it_is = Candidate(mechanism.rig, 0.0, np.ones(joints), np.zeros(joints))
    smoother = best_smoother(mechanism, as_it_is, segments, horizon_s)
    return validate(mechanism, as_it_is, held_out_windows(segments, horizon_s, smoother))


def held_out_windows(
    segments: list[Segment], horizon_s: float, smoother: Smoother, most: int | None = None
) -> Windows:
    covering = math.ceil(sum(segment.seconds for segment in segments) / horizon_s)
    most = most or min(max(covering, round(TESTED_S / horizon_s)), MAX_WINDOWS)
    windows = cut_windows(segments, horizon_s, smoother, most)
    if windows is None:
        raise BadInput(
            f"No window of {horizon_s:g} s fits in the data; choose a --horizon from "
            f"{period_s(segments):.2g} to {max(s.seconds for s in segments):.2g} s."
        )
    return windows


def best_smoother(
    mechanism: Mechanism, candidate: Candidate, segments: list[Segment], horizon_s: float
) -> Smoother:
    """The filter whose speeds start the best predictions. Give it only what was fitted."""
    # No wider than a window, or it would see most of what is to be predicted.
    widest = max(2, round(horizon_s / 2 / period_s(segments)))

    def error(smoother: Smoother) -> float:
        windows = held_out_windows(segments, horizon_s, smoother, SMOOTHER_WINDOWS)
        return float(np.log(validate(mechanism, candidate, windows).rms + 1e-12).sum())

    return min((smoother for smoother in SMOOTHERS if smoother.reach <= widest), key=error)


def hold_out(segments: list[Segment], horizon_s: float) -> tuple[list[Segment], list[Segment]]:
    """What to fit, and what to test on: every fourth block, as a log's end may be all still."""
    total_s, sample_s = sum(segment.seconds for segment in segments), period_s(segments)
    block_s = max(total_s / BLOCKS, horizon_s + 3 * sample_s, (MIN_SAMPLES + 2) * sample_s)
    fitted, held, blocks = [], [], 0
    for segment in segments:
        count = max(1, int(segment.seconds / block_s + 1e-6))
        edges_s = np.linspace(segment.time_s[0], segment.time_s[-1], count + 1)
        from_s = edges_s[0]
        for block in range(count):
            blocks += 1
            if blocks % HELD_OUT_EVERY == HELD_OUT_EVERY - 1:
                fitted.append(segment.between(from_s, edges_s[block] - 1e-9))
                held.append(segment.between(edges_s[block], edges_s[block + 1]))
                from_s = edges_s[block + 1] + 1e-9
        fitted.append(segment.between(from_s, math.inf))
    fitted, held = ([s for s in part if len(s.time_s) >= MIN_SAMPLES] for part in (fitted, held))
    if not fitted or not held:
        raise BadInput(
            f"{total_s:.1f} s of motion is too little to hold out windows of {horizon_s:g} s; "
            "record for longer, shorten --horizon, or give --test."
        )
    return fitted, held
