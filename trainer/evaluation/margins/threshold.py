"""Where along one direction success falls through a level, from few episodes.

A bisection would need hundreds of episodes at every step to tell 88% from 92%. Here every episode
counts towards one answer. Success is taken to fall along a Weibull curve, every likely curve is
weighed by how well it explains the episodes so far, and each new episode is put where the answer
is likely to lie: the QUEST method of psychophysics.
"""

import numpy as np

from runtime.util.arrays import Flags, Floats

NEEDED_RATE = 0.9
_MOST_BASE_FAILURE = 0.8 * (1 - NEEDED_RATE)
_AIM = (1.0, 3.0)  # times the fall at the threshold: where failures are common enough to tell
_MOST_FALL = 50.0  # which leaves nothing, and beyond which exp is slow

# The curves. Distances run from 0, the nominal value, to 1, the end of the search.
_PLACES, _STEEPNESSES, _FLOORS = np.meshgrid(
    np.concatenate([np.linspace(0.005, 1, 200), np.linspace(1.02, 2, 50)]),
    np.geomspace(2, 40, 8),
    [0.01, 0.35, 0.6, 0.8],  # success often levels off, as only some starts are hard
    indexing="ij",
)


class Threshold:
    """`base_failure` is the share of episodes that fail with nothing moved."""

    def __init__(self, base_failure: float) -> None:
        self._heights = 1 - min(base_failure, _MOST_BASE_FAILURE) - _FLOORS
        self._falls = np.log(self._heights / (NEEDED_RATE - _FLOORS))  # at each one's place
        self._weights = np.full(_PLACES.shape, 1 / _PLACES.size)

    def update(self, distances: Floats, succeeded: Flags) -> None:
        rates = self._falls / _PLACES**_STEEPNESSES
        for distance, success in zip(distances, succeeded, strict=True):
            falls = np.minimum(rates * distance ** _STEEPNESSES[0], _MOST_FALL)
            chances = _FLOORS + self._heights * np.exp(-falls)
            self._weights *= chances if success else 1 - chances
            self._weights /= self._weights.sum()

    def next_distances(self, count: int, rng: np.random.Generator) -> Floats:
        drawn = rng.choice(_PLACES.size, count, p=self._weights.ravel())
        beyond = rng.uniform(*_AIM, count) ** (1 / _STEEPNESSES.flat[drawn])
        return np.minimum(_PLACES.flat[drawn] * beyond, 1)

    def quantile(self, share: float) -> float:
        """1 if success holds to the end of the search."""
        index = np.searchsorted(self._weights.sum(axis=(1, 2)).cumsum(), share)
        return min(float(_PLACES[index, 0, 0]), 1.0)
