"""The margins of a policy: one parameter is moved at a time, and the rest are drawn as ever."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.sinks import LOG, Sink
from runtime.util.arrays import Flags, Floats
from trainer.evaluation.episodes import MAX_BATCH, RigEvaluator, Stream
from trainer.evaluation.margins.parameters import Limit, MarginParameter, parameters_of
from trainer.evaluation.margins.threshold import Threshold

ROUNDS = 6
CONFIDENCE = 0.9
CAUTION = 0.3  # the quantile reported: success drops fast past an edge, so err on the near side

Trial = tuple[MarginParameter, float]


@dataclass(frozen=True)
class Edge:
    """The last value, going one way, at which success holds."""

    value: float
    interval: tuple[float, float]  # in which it lies, with 90% confidence
    usual_errors: float  # from the nominal value
    limit: Limit | None  # what ended the search, if success never fell

    @property
    def room(self) -> float:
        """Nothing is known to go wrong beyond the end of a search, but for the watchdog."""
        return self.usual_errors if self.limit in (None, "watchdog") else math.inf


@dataclass(frozen=True)
class Margin:
    name: str
    key: str
    part: str | None
    unit: str
    nominal: float
    randomised: tuple[float, float]  # its range in [randomise]
    down: Edge
    up: Edge

    @property
    def room(self) -> float:
        return min(self.down.room, self.up.room)


class _Direction:
    def __init__(self, parameter: MarginParameter, sign: int, base_failure: float) -> None:
        self.parameter, self._sign = parameter, sign
        self._errors, self._limit = parameter.end(sign)
        self.threshold = Threshold(base_failure)

    def values(self, distances: Floats) -> Floats:
        return self.parameter.value(self._sign * self._errors * distances)

    @property
    def urgency(self) -> float:
        """Its share of the next episodes: most for the weakest, and none once it surely holds."""
        nearest = self.threshold.quantile((1 - CONFIDENCE) / 2)
        return 1 / (2 + nearest * self._errors) if nearest < 1 and self._errors else 0.0

    def edge(self) -> Edge:
        shares = (CAUTION, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)
        distances = np.array([self.threshold.quantile(share) for share in shares])
        if held := self.threshold.quantile(0.5) == 1 or not self._errors:
            distances[0] = 1
        value, *interval = (float(f"{value:.4g}") for value in self.values(distances))
        errors = round(float(distances[0] * self._errors), 2)
        return Edge(value, (min(interval), max(interval)), errors, self._limit if held else None)


def find_margins(
    evaluator: RigEvaluator, failure_rate: float, episodes_each: int, seed: int, sink: Sink = LOG
) -> list[Margin]:
    """The weakest comes first. `episodes_each` is the mean for one parameter, one way."""
    rng = np.random.default_rng([Stream.MARGINS, seed])
    pairs = [
        [_Direction(parameter, sign, failure_rate) for sign in (-1, 1)]
        for parameter in parameters_of(evaluator.rig, evaluator.task)
    ]
    directions = [direction for pair in pairs for direction in pair]
    each = math.ceil(episodes_each / ROUNDS)
    for number in range(1, ROUNDS + 1):
        sink.on_message(f"Margins: round {number} of {ROUNDS}")
        urgencies = np.array([direction.urgency for direction in directions])
        if not urgencies.any():
            break
        counts = np.minimum(urgencies / urgencies.mean(), 4) * each
        distances = [
            # The first round looks all along the way, in case success falls and then recovers.
            np.linspace(0, 1, each + 1)[1:] if number == 1 else d.threshold.next_distances(n, rng)
            for d, n in zip(directions, counts.round().astype(int), strict=True)
        ]
        trials = [
            (direction.parameter, value)
            for direction, its in zip(directions, distances, strict=True)
            for value in direction.values(its)
        ]
        batches = [trials[first : first + MAX_BATCH] for first in range(0, len(trials), MAX_BATCH)]
        succeeded = np.concatenate([successes(evaluator, batch, rng) for batch in batches])
        shares = np.split(succeeded, np.cumsum([len(its) for its in distances]))
        for direction, its, share in zip(directions, distances, shares, strict=False):
            direction.threshold.update(its, share)
    return sorted((_margin(evaluator, *pair) for pair in pairs), key=lambda margin: margin.room)


def successes(evaluator: RigEvaluator, trials: Sequence[Trial], rng: np.random.Generator) -> Flags:
    """An episode for each trial, all in one batch, with that one parameter held at its value."""
    batch = evaluator.episodes(len(trials), rng)
    domain = batch.plant.domain
    for row, (parameter, value) in enumerate(trials):
        name = parameter.attribute
        if name not in domain.pinned:
            domain.pinned[name] = np.full(getattr(domain, name).shape, np.nan)
        domain.pinned[name][row if parameter.columns is None else (row, parameter.columns)] = value
    return evaluator.successes(batch)


def _margin(evaluator: RigEvaluator, down: _Direction, up: _Direction) -> Margin:
    p = down.parameter
    randomised = getattr(evaluator.rig.settings.randomise, p.key)
    randomised = randomised[p.part] if isinstance(randomised, dict) else randomised
    return Margin(p.name, p.key, p.part, p.kind.unit, p.nominal, randomised, down.edge(), up.edge())
