"""Noticing that a rig no longer moves like those that its policy was trained on."""

from collections.abc import Callable

import numpy as np

from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Status
from runtime.control.machine import Tick
from runtime.policy.card import Card
from runtime.policy.motion import samples, span_of
from runtime.rig.schema import Settings

LOOK_EVERY_S = 1.0
# Time beyond the limit counts for a warning, and time within it counts a little against. So a
# shove is forgotten, and the same misfit in every swing is not.
WARN_AFTER_S, FORGETTING = 1.0, 0.1
CLEARLY = 1.15  # times the limit: a real rig always has something that the simulator lacks


class DriftWatch:
    """Give it every tick, after the answer has gone. It calls `warn` at most once."""

    def __init__(self, card: Card, settings: Settings, warn: Callable[[str], None]) -> None:
        self._expected, self._trained, self._warn = card.motion, card.rig.settings, warn
        self._joints = [list(settings.joints).index(name) for name in self._trained.joints]
        self._motors = [list(settings.motors).index(name) for name in self._trained.motors]
        self._span, self._stride = span_of(settings)
        self._period_s = 1 / settings.board.rate_hz
        self._ticks: list[Tick] = []
        self._suspect_s = dict.fromkeys(self._trained.joints, 0.0)

    def __call__(self, tick: Tick) -> None:
        if self._expected and tick.phase == "policy" and tick.state.status == Status.ARMED:
            self._ticks.append(tick)
            if tick.time_s - self._ticks[0].time_s >= LOOK_EVERY_S:
                self._look()
                del self._ticks[: self._stride - self._span]
        elif self._ticks:
            self._look()
            self._ticks.clear()

    def _look(self) -> None:
        rows = [tick.number - self._ticks[0].number for tick in self._ticks]
        if not self._expected or rows[-1] < self._span:
            return
        measured = np.full((rows[-1] + 1, len(self._joints) + len(self._motors)), np.nan)
        measured[rows] = [(*tick.positions, *tick.state.duties) for tick in self._ticks]
        positions, duties = np.hsplit(measured, [len(self._joints)])
        each = samples(
            positions[:, self._joints], duties[:, self._motors] / FULL_DUTY, self._trained
        )
        for name, sampled in zip(self._trained.joints, each, strict=True):
            expected = self._expected[name]
            for misfit in expected.misfits(*sampled).tolist():
                change = 1.0 if misfit > CLEARLY * expected.limit else -FORGETTING
                suspect_s = self._suspect_s[name] + change * self._stride * self._period_s
                self._suspect_s[name] = max(suspect_s, 0.0)
            if self._suspect_s[name] >= WARN_AFTER_S:
                self._expected = None
                self._warn(
                    f"The {name} has drifted from the motion that the policy was trained for. "
                    "If its load, supply or friction has changed, run `poise finetune`."
                )
                return
