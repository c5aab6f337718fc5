import numpy as np
import pytest

from trainer.networks.normaliser import Normaliser


@pytest.mark.parametrize("signs", [None, np.float32([-1, 1, -1])])
def test_it_equals_the_statistics_of_all_it_has_seen(signs):
    data = np.float32(3 * np.random.default_rng(0).normal(size=(300, 3)) + np.arange(300)[:, None])
    normaliser = Normaliser(2)
    for batch in np.split(data, [10, 210]):
        normaliser.update(batch, signs)
    whole = np.float64(data if signs is None else np.vstack([data, data * signs]))[:, :2]
    assert normaliser.count == len(whole)
    assert normaliser.mean == pytest.approx(whole.mean(0), rel=1e-5)
    assert normaliser.variance == pytest.approx(whole.var(0), rel=1e-5)
    expected = ((4 * data[:, :2] - whole.mean(0)) / whole.std(0)).clip(-5, 5)
    assert normaliser(4 * data) == pytest.approx(expected, abs=1e-4)
