"""The longest physics step whose error is small beside what is not known about the rig."""

import numpy as np

from runtime.rig import Rig, with_ranges
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv
from sim.envs.starts import draw_starts

RIGS, PLAYED_S, HELD_S = 64, 0.4, 0.08
QUANTILE = 0.75
MOST_ERROR = 0.25  # of the difference between two drawn rigs. In quadrature, it adds 3% to that


def coarse_step_ms(rig: Rig, task: str | None) -> int | None:
    """None if the model's own is the longest. The same rigs get the same duties at each step."""
    rig = with_ranges(rig, pushes_per_s=0.0, lost_tick_share=(0.0, 0.0))
    own_ms, truth = _played(rig, task, seed=0)
    period_ms, chosen = rig.settings.board.period_ms, None
    if own_ms == period_ms:
        return None

    def error(positions: Floats) -> Floats:
        """By joint."""
        return np.quantile(np.sqrt(np.square(positions - truth).mean(axis=0)), QUANTILE, axis=0)

    allowed = MOST_ERROR * error(_played(rig, task, seed=1)[1])
    for step_ms in (ms for ms in range(own_ms + 1, period_ms + 1) if period_ms % ms == 0):
        if not (error(_played(rig, task, 0, step_ms)[1]) <= allowed).all():
            break
        chosen = step_ms
    return chosen


def _played(
    rig: Rig, task: str | None, seed: int, coarse_ms: int | None = None
) -> tuple[int, Floats]:
    """The step, and the positions, (steps, rigs, joints). The seed draws only the rigs."""
    batch = RigBatchEnv(rig, task, RIGS, np.random.default_rng(seed), coarse_ms=coarse_ms)
    rng, own, positions = np.random.default_rng(2), batch.rules.task, []
    batch.reset(start=draw_starts(rig.settings, own, rng, RIGS, varied=True))
    batch.plant.stagger_speeds()
    steps_per_s = rig.settings.board.rate_hz / own.action_repeat
    for step in range(max(round(PLAYED_S * steps_per_s), 1)):
        if step % max(round(HELD_S * steps_per_s), 1) == 0:
            actions = batch.random_actions(rng)
            actions *= 1 if batch.spec.choices else rng.random((RIGS, 1)) ** 2  # mostly gentle
        batch.step(actions)
        positions.append(batch.plant.positions)
    return batch.plant.step_ms, np.array(positions)
