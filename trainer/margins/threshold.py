"""Where along one direction success falls through a level, from few episodes.

A bisection would need hundreds of episodes at every step to tell 88% from 92%. Here every episode
counts towards one answer: success is taken to fall along a logistic curve, whose place and width
are weighed on a grid, and each new episode is put where the answer is likely to lie (as in the
QUEST method of psychophysics).
"""

import numpy as np

from runtime.policy.signals import Flags, Floats

NEEDED_RATE = 0.9
# Distances run from 0, the nominal value, to 1, the end of the search.
_PLACES = np.concatenate([np.linspace(0, 1, 201), np.linspace(1.02, 3, 100)])
_WIDTHS = np.geomspace(0.004, 0.4, 13)
_MOST_BASE_FAILURE = 0.8 * (1 - NEEDED_RATE)
_AIM_WIDTHS = (0.0, 1.5)  # beyond the place: where failures are common enough to be telling


class Threshold:
    """`base_failure` is the share of episodes that fail wherever the parameter stands."""

    def __init__(self, base_failure: float) -> None:
        self._base_success = 1 - min(base_failure, _MOST_BASE_FAILURE)
        self._log_weights = np.zeros((len(_PLACES), len(_WIDTHS)))

    def learn(self, distances: Floats, succeeded: Flags) -> None:
        widths_past = (distances - _PLACES[:, None, None]) / _WIDTHS[:, None]
        odds = (self._base_success / NEEDED_RATE - 1) * np.exp(np.minimum(widths_past, 50))
        # A few lucky episodes must not outweigh all the others.
        chances = np.maximum(self._base_success / (1 + odds), 0.01)
        self._log_weights += np.log(np.where(succeeded, chances, 1 - chances)).sum(axis=-1)

    def next_distances(self, count: int, rng: np.random.Generator) -> Floats:
        weights = self._weights()
        drawn = rng.choice(weights.size, count, p=weights.ravel())
        places, widths = np.unravel_index(drawn, weights.shape)
        return np.minimum(_PLACES[places] + _WIDTHS[widths] * rng.uniform(*_AIM_WIDTHS, count), 1)

    def quantile(self, share: float) -> float:
        """1 if success holds to the end of the search."""
        index = np.searchsorted(self._weights().sum(axis=1).cumsum(), share)
        return min(float(_PLACES[index]), 1.0)

    def _weights(self) -> Floats:
        weights = np.exp(self._log_weights - self._log_weights.max())
        return weights / weights.sum()
