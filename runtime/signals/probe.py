"""The liveness probe: a small push whenever a coupled joint has read the same for a second.

Such a pole may be perfectly balanced, or its encoder may be dead, and only a push tells which. It
also starts a swing-up from dead rest, where a symmetric policy has no reason to choose a side.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from firmware_protocol.onboard.program import (
    MAX_PROBE_ACTION,
    PROBE_ACTION_PER_MS,
    PROBE_STILL_MS,
    PROBE_UNANSWERED_MS,
)
from runtime.rig import Joint, Settings


@dataclass(slots=True)
class ProbedJoint:
    is_probed: bool
    count: int = 0  # from its zero
    still_ms: int = 0


def is_probed(joint: Joint) -> bool:
    return joint.coupled and joint.hangs


def probed_joints(settings: Settings) -> list[ProbedJoint]:
    return [ProbedJoint(is_probed(joint)) for joint in settings.joints.values()]


def follow(joints: Sequence[ProbedJoint], counts: Sequence[int], elapsed_ms: int) -> None:
    """`elapsed_ms` is 0 for an episode's first counts."""
    for j, joint in enumerate(joints):
        still = joint.is_probed and elapsed_ms > 0 and counts[j] == joint.count
        joint.count, joint.still_ms = counts[j], joint.still_ms + elapsed_ms if still else 0


def push_due(joints: Sequence[ProbedJoint], driven: int) -> float:
    """The action, towards the centre, for the motor of that joint; 0 if no push is due."""
    overdue_ms = 0
    for joint in joints:
        overdue_ms = max(overdue_ms, joint.still_ms - PROBE_STILL_MS)
    push = min(overdue_ms * PROBE_ACTION_PER_MS, MAX_PROBE_ACTION)
    return -push if joints[driven].count > 0 else push


def is_dead(joint: ProbedJoint) -> bool:
    return joint.still_ms >= PROBE_STILL_MS + PROBE_UNANSWERED_MS


class LivenessProbe:
    def __init__(self, settings: Settings) -> None:
        self._joints, self._driven = probed_joints(settings), settings.driven_indices
        self._period_ms = settings.board.period_ms

    @property
    def unanswered(self) -> list[int]:
        """The joints whose encoders a probe has shown to be dead."""
        return [j for j, joint in enumerate(self._joints) if is_dead(joint)]

    def update(self, counts: Sequence[int], ticks: int) -> None:
        """Takes a state that comes `ticks` after the last, or 0 if it is the first."""
        follow(self._joints, counts, ticks * self._period_ms)

    def override(self, actions: list[float]) -> list[float]:
        """The actions, which are finite, or else the push that is due."""
        return [push_due(self._joints, j) or actions[m] for m, j in enumerate(self._driven)]
