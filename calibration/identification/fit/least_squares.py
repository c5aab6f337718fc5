"""Robust least squares over short open-loop predictions (multiple shooting), with a prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from calibration.identification.model.parameters import Candidate, ParameterSpace
from calibration.identification.model.predictor import Predictor
from calibration.identification.model.windows import Windows
from runtime.util.arrays import Floats

NUDGE = 1e-4  # for derivatives, in prior standard deviations
# A window's errors are mostly the model's, and alike, so they weigh as this many samples a joint.
INDEPENDENT_SAMPLES = 3
OUTLIER_RATIO = 5.0  # a window this much worse than most counts half
SETTLED_SHARE = 0.003  # of the cost
LEAST_NOISE = 1e-5  # metres or radians


@dataclass(frozen=True)
class Fit:
    parameters: ParameterSpace
    point: Floats
    noise: Floats  # the usual error of each joint, once each window's start is fitted too
    residuals: Floats  # (windows, errors): weighted, with the starts' part taken out
    jacobian: Floats  # (windows, errors, parameters)

    @property
    def candidate(self) -> Candidate:
        return self.parameters.candidate(self.point)


def fit(
    parameters: ParameterSpace,
    windows: Windows,
    iterations: int,
    start: Floats | None = None,
    on_iteration: Callable[[], None] = lambda: None,
) -> Fit:
    """Levenberg-Marquardt. The weights and the windows' starts are worked out anew at each step."""
    predictor = Predictor(parameters.mechanism, windows)
    point = np.zeros(len(parameters.all)) if start is None else start
    errors = _errors(predictor, parameters.candidate(point))
    damping, noise = 1.0, None
    for _ in range(iterations):
        on_iteration()
        weigh = _Weighing(predictor, parameters.candidate(point), errors, noise)
        residuals, noise = weigh(errors), weigh.noise
        columns = []
        for nudge in np.diag(np.where(point + NUDGE > parameters.high, -NUDGE, NUDGE)):
            nudged = _errors(predictor, parameters.candidate(point + nudge))
            columns.append(weigh(nudged - errors) / nudge.sum())
        jacobian = np.stack(columns, axis=-1)

        cost = _cost(residuals, point)
        for _ in range(6):
            trial = _step(parameters, point, residuals, jacobian, damping)
            trial_errors = _errors(predictor, parameters.candidate(trial))
            if (gain := 1 - _cost(weigh(trial_errors), trial) / cost) > 0:
                point, errors, residuals = trial, trial_errors, weigh(trial_errors)
                damping /= 5
                break
            damping = max(10 * damping, 1.0)
        if not gain > SETTLED_SHARE:
            break
    noise = _Weighing(predictor, parameters.candidate(point), errors, noise).noise
    return Fit(parameters, point, noise, residuals, jacobian)


class _Weighing:
    """Turns errors into residuals.

    A start's position and speed are noisy, and a wrong one would bias the fit. So the part of a
    window's error that another start would explain is projected out.
    """

    def __init__(
        self, predictor: Predictor, candidate: Candidate, errors: Floats, noise: Floats | None
    ) -> None:
        windows = predictor.windows
        count, _, joints = errors.shape
        free = (predictor.logged | predictor.hidden_starts).ravel()
        nudges = 1e-6 * np.eye(2 * joints).reshape(-1, 2, joints)[free]
        effects = np.stack([_errors(predictor, candidate, n) - errors for n in nudges], axis=-1)
        noise = _usual(windows.rms(errors)) if noise is None else noise
        for _ in range(2):
            scaled = (effects / noise[:, None]).reshape(count, -1, len(nudges))
            self._starts, self.noise = np.linalg.qr(scaled).Q, noise
            sizes = windows.rms(self._projected(errors).reshape(errors.shape))
            noise = np.maximum(noise * _usual(sizes), LEAST_NOISE)
        self._starts = np.linalg.qr((effects / noise[:, None]).reshape(count, -1, len(nudges))).Q
        self.noise = noise
        worst = (sizes / _usual(sizes)).max(axis=1)
        share = INDEPENDENT_SAMPLES / np.maximum(windows.real.sum(axis=1), INDEPENDENT_SAMPLES)
        self._weights = np.sqrt(share / windows.overlap / (1 + (worst / OUTLIER_RATIO) ** 4))

    def __call__(self, errors: Floats) -> Floats:
        return self._weights[:, None] * self._projected(errors)

    def _projected(self, errors: Floats) -> Floats:
        scaled = (errors / self.noise).reshape(len(errors), 1, -1)
        return (scaled - scaled @ self._starts @ self._starts.mT)[:, 0]


def _usual(sizes: Floats) -> Floats:
    """For each joint, a size that neither a few wild windows nor many still ones decide."""
    capped = np.minimum(sizes, np.quantile(sizes, 0.8, axis=0))
    return np.maximum(np.sqrt(np.mean(capped**2, axis=0)), LEAST_NOISE)


def _errors(predictor: Predictor, candidate: Candidate, nudge: Floats | None = None) -> Floats:
    windows = predictor.windows
    return (predictor(candidate, nudge) - windows.positions) * windows.real[..., None]


def _cost(residuals: Floats, point: Floats) -> float:
    return float(np.sum(residuals**2) + point @ point) + 1e-12


def _step(
    parameters: ParameterSpace, point: Floats, residuals: Floats, jacobian: Floats, damping: float
) -> Floats:
    """The prior decides whatever the data cannot, such as the scale of all masses together."""
    count = len(point)
    data = np.column_stack([jacobian.reshape(-1, count), -residuals.ravel()])
    data = np.asarray(np.linalg.qr(data, "r"))  # the same problem, in a few rows
    system = np.vstack([data[:, :-1], np.eye(count), np.sqrt(damping) * np.eye(count)])
    wanted = np.concatenate([data[:, -1], -point, np.zeros(count)])
    bounds = parameters.low - point, parameters.high - point
    step = lsq_linear(system, wanted, bounds, method="bvls").x
    return np.clip(point + step, parameters.low, parameters.high)
