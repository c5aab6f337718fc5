"""Fits the drift models, by which `poise run` notices that a rig has changed."""

from collections.abc import Sequence

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.policy.drift_model import DriftModel, judged_samples, samples, span_of
from runtime.rig import Randomise, Settings
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv, RigStep
from trainer.evaluation.episodes import RigEvaluator, Stream

RIGS, EPISODE_S = 128, 3.0
QUIET_SHARE = 0.5  # of the RMS of the first term
RARE = 0.01  # the share of rigs beyond each end of the usual range


def fit_drift_models(
    evaluators: Sequence[RigEvaluator], widened: Randomise | None = None
) -> dict[str, DriftModel] | None:
    """Over all their rigs, in the first one's terms. None if the episodes are too short."""
    settings = evaluators[0].rig.settings
    if (
        settings.balls or settings.imu
    ):  # held readings show no acceleration, nor do wheels their own
        return None
    plays = [_played(evaluator, settings, widened) for evaluator in evaluators]
    if min(len(positions) for positions, _ in plays) < span_of(settings)[0]:
        return None
    models, sampled = {}, (samples(positions, duties, settings) for positions, duties in plays)
    for name, *each in zip(settings.joints, *sampled, strict=True):
        if fitted := _fitted(each, judged_samples(settings)):
            models[name] = fitted
    return models or None


def _fitted(each: list[tuple[Floats, Floats]], judged: int) -> DriftModel | None:
    """None if the joint is too seldom lively."""
    terms = np.concatenate([terms.reshape(-1, terms.shape[-1]) for terms, _ in each])
    accelerations = np.concatenate([accelerations.ravel() for _, accelerations in each])
    known = np.isfinite(accelerations + terms.sum(axis=1))
    if not accelerations[known].any():
        return None
    weights = tuple(map(_rounded, np.linalg.lstsq(terms[known], accelerations[known])[0]))
    quiet = _rounded(QUIET_SHARE * abs(weights[0]) * np.sqrt(np.mean(terms[known, 0] ** 2)) + 1e-9)
    rigs = (rig for part in each for rig in DriftModel(weights, quiet, (1, 1)).responses(*part).T)
    lively = [responses[np.isfinite(responses)][:judged] for responses in rigs]
    medians = [np.median(responses) for responses in lively if len(responses) >= judged / 2]
    if len(medians) < RIGS / 4:
        return None
    low, high = map(_rounded, np.quantile(medians, [RARE, 1 - RARE]))
    return DriftModel(weights, quiet, (low, high))


def _played(evaluator: RigEvaluator, order: Settings, widened: Randomise | None) -> list[Floats]:
    """Positions and duties, (ticks, rigs, joints or motors). NaN once an episode has ended."""
    rig, rng = evaluator.rig, np.random.default_rng([Stream.EVALUATION, 0])
    batch = RigBatchEnv(rig, evaluator.task, RIGS, rng, practice_s=EPISODE_S, spec=evaluator.spec)
    batch.plant.domain.ranges = widened or rig.settings.randomise
    rows, playing = [], np.ones(RIGS, bool)

    def keep(step: RigStep) -> None:
        playing[step.terminated | step.truncated] = False
        rows.append(np.where(playing[:, None], np.c_[batch.counts, batch.link.duties], np.nan))

    batch.watch = keep
    for _ in evaluator.steps(batch):
        pass
    scales = {name: joint.counts_per_unit for name, joint in rig.settings.joints.items()}
    scales |= dict.fromkeys(rig.settings.motors, FULL_DUTY)
    columns = [list(scales).index(name) for name in (*order.joints, *order.motors)]
    table = (np.array(rows) / list(scales.values()))[..., columns]
    return np.split(table, [len(order.joints)], axis=-1)


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
