"""The prod: a small push whenever a coupled joint has read exactly the same for a second.

Such a pole may be perfectly balanced, or its encoder may be dead, and only a push tells which. It
also starts a swing-up from dead rest, where a symmetric policy has no reason to choose a side.
This is the prod of a batch; the control loop's is in `single.py`.
"""

import numpy as np

from firmware_protocol.onboard.program import PROD_STILL_MS, PROD_UNANSWERED_MS
from runtime.policy.formulas import prod_action
from runtime.policy.signals import Flags, Floats, Integers
from runtime.rig.hardware import Joint
from runtime.rig.schema import Settings

STILL_MS, UNANSWERED_MS = PROD_STILL_MS, PROD_UNANSWERED_MS  # an embedded policy prods too


def is_prodded(joint: Joint) -> bool:
    return joint.coupled and joint.home == "gravity"


class Prod:
    """Counts are taken from each joint's zero and have the shape (rigs, joints)."""

    def __init__(self, settings: Settings, rigs: int = 1) -> None:
        self._coupled = np.array([is_prodded(joint) for joint in settings.joints.values()])
        self._driven = [list(settings.joints).index(name) for name in settings.driven_joints]
        self._period_ms = settings.board.period_ms
        self._counts = np.zeros((rigs, len(settings.joints)), np.int64)
        self._still_ms = np.zeros_like(self._counts)

    @property
    def unanswered(self) -> Flags:
        """For each joint, whether a prod has shown that its encoder is dead."""
        return self._still_ms >= STILL_MS + UNANSWERED_MS

    def reset(self, counts: Integers, rows: Flags | slice = slice(None)) -> None:
        self._counts[rows], self._still_ms[rows] = counts[rows], 0

    def update(self, counts: Integers, ticks: Integers, rows: Flags | slice = slice(None)) -> None:
        still = (counts == self._counts) & self._coupled
        self._still_ms[rows] = ((self._still_ms + self._period_ms * ticks[:, None]) * still)[rows]
        self._counts[rows] = counts[rows]

    def override(self, actions: Floats) -> Floats:
        """The actions, (rigs, motors), with a push towards the centre where one is due."""
        overdue_ms = self._still_ms.max(axis=1, keepdims=True) - STILL_MS
        if overdue_ms.max() <= 0:
            return actions
        prods = prod_action(np, self._counts[:, self._driven], overdue_ms)
        return np.where((overdue_ms > 0) & np.isfinite(actions), prods, actions)
