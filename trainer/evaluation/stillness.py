"""How still a policy keeps simulated rigs, once it is on target and nothing pushes them."""

from dataclasses import dataclass, replace

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.rig import with_ranges
from runtime.util.arrays import Floats
from sim.envs.batch import RigStep
from trainer.evaluation.episodes import RigEvaluator, Stream

RIGS, SETTLING_S, JUDGED_S = 32, 2.0, 4.0
CHANGE_S = 0.02  # the time over which a change of duty is given, whatever the rig's rate


@dataclass(frozen=True)
class Stillness:
    """The medians over the rigs that stayed on target."""

    spread: dict[str, float]  # the standard deviation of each joint that has ends, in its unit
    duty_change: float  # RMS

    def summary(self, units: dict[str, str]) -> str:
        spreads = [f"{name} {small(s, units[name])}" for name, s in self.spread.items()]
        change = f"RMS change of duty {self.duty_change:.3f} in {1000 * CHANGE_S:g} ms"
        return ", ".join([*(f"spread of {each}" for each in spreads), change])


def small(value: float, unit: str) -> str:
    return f"{1000 * value:.1f} mm" if unit == "m" else f"{np.degrees(value):.2f} deg"


def rms_change(duties: Floats, period_s: float) -> Floats:
    """Of (ticks, ..., motors), for the motor that changes most. NaN is passed over."""
    ticks = max(1, round(CHANGE_S / period_s))
    return np.sqrt(np.nanmean(np.square(duties[ticks:] - duties[:-ticks]), axis=0)).max(axis=-1)


def stillness_of(evaluator: RigEvaluator, seed: int = 0) -> Stillness | None:
    """None if it stays on target on under half of the rigs."""
    rig, task = with_ranges(evaluator.rig, pushes_per_s=0.0), evaluator.rig.task(evaluator.task)
    settings, judged = rig.settings, round(JUDGED_S * rig.settings.board.rate_hz)
    evaluator = replace(evaluator, rig=rig).shortened(SETTLING_S + JUDGED_S)
    batch, rows = evaluator.episodes(RIGS, np.random.default_rng([Stream.EVALUATION, seed])), []
    batch.goal_sampler.fixed[:] = [goal.default for goal in task.goals.values()]

    def keep(step: RigStep) -> None:
        rows.append(np.hstack([batch.plant.positions, batch.link.duties / FULL_DUTY]))

    batch.watch = keep
    held = np.array([result.success for result in evaluator.results(batch)], bool)
    if held.mean() < 0.5:
        return None
    positions, duties = np.split(np.array(rows[-judged:])[:, held], [len(settings.joints)], axis=-1)
    spreads = zip(settings.joints.items(), np.median(positions.std(axis=0), axis=0), strict=True)
    return Stillness(
        {name: float(f"{spread:.3g}") for (name, joint), spread in spreads if joint.travel},
        float(f"{np.median(rms_change(duties, 1 / settings.board.rate_hz)):.3g}"),
    )
