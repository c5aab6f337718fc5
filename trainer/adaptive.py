"""Adaptive randomisation: each end of each range moves outwards while success holds there.

Some practice episodes are probes, with one parameter at one end of its range, and the others drawn
as usual. So a range that the policy finds hard doesn't hold back one that it finds easy.
"""

from collections import deque

import numpy as np
from msgspec.structs import replace

from runtime.policy.signals import Flags
from runtime.rig.randomise import Randomise
from runtime.rig.schema import Settings
from sim.draws import UNIFORM, Draws

PROBE_SHARE = 0.5
PROBES = 20  # of one end, for each verdict
WIDEN_AT, NARROW_UNDER = 0.9, 0.75  # their rate of success
# So few probes pass by luck now and then, so the other episodes must be going well too.
USUAL_EPISODES, USUAL_RATE = 200, 0.95
STEP_SHARE, MAX_STEPS = 0.15, 20  # of the width in rig.toml
SETTLED_VERDICTS = 4  # in a row, with no new record
# How far an end may go. A scale whose range starts above zero moves by ratios instead.
BOUNDS = {"dead_band_offset_duty": (-0.5, 0.5), "noise_counts": (0.0, 100.0)}
SCALE_BOUNDS, SHARE_BOUNDS = (0.01, 100.0), (0.0, 0.5)


class Adaptive:
    """`steps` says how far each end has moved, by "NAME.0" or "NAME.1". It is updated in place."""

    def __init__(
        self, settings: Settings, draws: Draws, rng: np.random.Generator, steps: dict[str, int]
    ) -> None:
        self._settings, self._draws, self._rng, self._steps = settings, draws, rng, steps
        self._ends = [
            (name, side)
            for name in UNIFORM
            for side in (0, 1)
            if self._end(name, side, 1) != self._end(name, side, 0)
        ]
        self._probing = np.full(len(draws.delay_s), -1)  # each rig's end
        self._results: list[list[bool]] = [[] for _ in self._ends]
        self._usual: deque[bool] = deque(maxlen=USUAL_EPISODES)
        self._records = [steps.get(f"{name}.{side}", 0) for name, side in self._ends]
        self._stale = [0] * len(self._ends)  # verdicts since each record
        draws.ranges = self._ranges()
        draws.pinned = {name: np.full(getattr(draws, name).shape, np.nan) for name, _ in self._ends}

    @property
    def ranges(self) -> Randomise:
        return self._draws.ranges

    @property
    def width(self) -> float:
        """The mean width of the ranges, over that in rig.toml."""
        written, names = self._settings.randomise, {name for name, _ in self._ends}
        ratios = [
            np.ptp(getattr(self.ranges, n)) / np.ptp(getattr(written, n)) for n in sorted(names)
        ]
        return float(np.mean(ratios)) if ratios else 1.0

    @property
    def settled(self) -> bool:
        """Whether the ranges have widened, and have stopped doing so."""
        widened = any(self._records) or not self._ends
        return widened and all(verdicts >= SETTLED_VERDICTS for verdicts in self._stale)

    def turn_over(self, ended: Flags, succeeded: Flags) -> None:
        """Takes the results of episodes that have ended, and chooses what the next will probe."""
        for row in np.flatnonzero(ended) if self._ends else ():
            if (end := self._probing[row]) >= 0:
                self._note(end, bool(succeeded[row]))
                self._draws.pinned[self._ends[end][0]][row] = np.nan
            else:
                self._usual.append(bool(succeeded[row]))
            probes = self._rng.random() < PROBE_SHARE
            self._probing[row] = end = self._rng.integers(len(self._ends)) if probes else -1
            if probes:
                name, side = self._ends[end]
                self._draws.pinned[name][row] = getattr(self.ranges, name)[side]

    def _note(self, end: int, succeeded: bool) -> None:
        results, (name, side) = self._results[end], self._ends[end]
        results.append(succeeded)
        if len(results) < PROBES:
            return
        rate, steps = np.mean(results), self._steps.get(f"{name}.{side}", 0)
        results.clear()
        holds = rate >= WIDEN_AT and sum(self._usual) >= USUAL_RATE * len(self._usual)
        if holds and self._end(name, side, steps + 1) != self._end(name, side, steps):
            steps += 1
        elif rate < NARROW_UNDER:
            steps = max(steps - 1, 0)
        self._stale[end] = 0 if steps > self._records[end] else self._stale[end] + 1
        self._records[end], self._steps[f"{name}.{side}"] = max(self._records[end], steps), steps
        self._draws.ranges = self._ranges()

    def _ranges(self) -> Randomise:
        pairs = {
            name: tuple(
                self._end(name, side, self._steps.get(f"{name}.{side}", 0)) for side in (0, 1)
            )
            for name in UNIFORM
        }
        return replace(self._settings.randomise, **pairs)

    def _end(self, name: str, side: int, steps: int) -> float:
        settings = self._settings
        low, high = written = getattr(settings.randomise, name)
        outwards = (2 * side - 1) * STEP_SHARE * min(steps, MAX_STEPS)
        if name.endswith("_scale") and low > 0:
            value, bounds = written[side] * (high / low) ** outwards, SCALE_BOUNDS
        else:
            value = written[side] + (high - low) * outwards
            bounds = (0.0, SCALE_BOUNDS[1]) if name.endswith("_scale") else SHARE_BOUNDS
        if name == "delay_s":  # the command watchdog must still allow one lost tick
            bounds = 0.001, settings.safety.command_timeout_s - 2 / settings.board.rate_hz - 0.001
        least, most = BOUNDS.get(name, bounds)
        return (
            written[side]
            if steps == 0
            else round(min(max(value, min(least, low)), max(most, high)), 6)
        )
