"""Playing as on a board: no link, so no tick is lost and the delay hardly varies."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from firmware_protocol.onboard.inference import IntegerPolicy
from firmware_protocol.onboard.program import STAGED_DELAY_MS, Program
from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.embedding.program import goal_scale
from runtime.rig import Rig, Settings, with_ranges
from runtime.signals.actions import actions_for
from runtime.signals.spec import PolicySpec
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv
from trainer.evaluation.episodes import Act, RigEvaluator

STEP_MS, JITTER_MS = 2, 1
NEVER = (0.0, 0.0)


def board_delay_ms(trained: Settings) -> int:
    """0, unless the policy has known only a slow link, and so has learned to allow for it."""
    least_ms, most_ms = (1000 * delay_s for delay_s in trained.randomise.delay_s)
    delay_ms = 0 if least_ms <= STEP_MS + JITTER_MS else round((least_ms + most_ms) / 2)
    if trained.imu:  # it leaves too little time for a whole step, which must be taken in stages
        delay_ms = max(delay_ms, STAGED_DELAY_MS)
    return min(delay_ms, trained.board.period_ms - 1)


def on_board(rig: Rig, delay_ms: int) -> Rig:
    delay_s = tuple((max(delay_ms, STEP_MS) + off) / 1000 for off in (-JITTER_MS, JITTER_MS))
    return with_ranges(rig, delay_s=delay_s, lost_tick_share=NEVER, sticky_action_share=NEVER)


@dataclass(frozen=True)
class IntegerEvaluator(RigEvaluator):
    """Drives each episode with the very duties that the chip would give for its counts."""

    program: Program | None = None

    @classmethod
    def of(cls, program: Program, spec: PolicySpec, rig: Rig, task: str) -> "IntegerEvaluator":
        # The program does its own repeating and choosing, at every tick.
        plain = replace(spec.task, action_repeat=1, duty_levels=(), stepped=False)
        return cls(None, rig, task, spec=spec._replace(task=plain), program=program)

    def actor(self, batch: RigBatchEnv) -> Act:
        assert self.program
        reference, task = IntegerPolicy(self.program, batch.rigs), batch.spec.task
        scales = np.array([goal_scale(task, name, self.rig.settings) for name in task.goals])
        table = actions_for(batch.spec.outputs, np.arange(-FULL_DUTY, FULL_DUTY + 1) / FULL_DUTY)

        def act(observations: object) -> Floats:
            duties = reference.step(batch.seen_counts, np.rint(batch.host.wanted * scales))
            return np.take_along_axis(table, duties + FULL_DUTY, axis=0)

        return act
