import numpy as np
import pytest

from trainer.quantising.dense import Dense
from trainer.quantising.pruning import pruned


def outputs(layers, x):
    for layer in layers:
        x = np.maximum(y := x @ layer[:-1] + layer[-1], 0)
    return y


def test_units_that_are_dead_unused_or_doubled_are_left_out_at_no_loss():
    rng = np.random.default_rng(0)
    wide = [rng.normal(size=shape) for shape in ((4, 8), (9, 6), (7, 2))]
    wide[0][:, 0], wide[0][-1, 1], wide[1][2] = 3 * wide[0][:, 7], -100, 0
    wide[1][:, 1], wide[2][4] = wide[1][:, 0], 0
    dense = Dense(np.full(3, 1.0), np.full(3, 0.5), 5.0, [(w[:-1].T, w[-1]) for w in wide])
    narrow = pruned(dense, [5, 4], 1 + 2 * rng.normal(size=(2000, 3)))
    unseen = rng.normal(size=(200, 3))
    assert [layer.shape for layer in narrow] == [(4, 5), (6, 4), (5, 2)]
    assert outputs(narrow, unseen) == pytest.approx(outputs(wide, unseen), abs=0.01)
