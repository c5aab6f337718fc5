import numpy as np
import pytest

from sim.compiling import vectorised
from trainer.networks.products import add_products, multiply


@vectorised
def both(c, sums, a, b, columns):
    multiply(c, a, b, columns)
    add_products(sums, c, b, columns)


@pytest.mark.parametrize("rows", [1, 4, 7])
@pytest.mark.parametrize("columns", [1, 15, 16, 17, 45])
@pytest.mark.parametrize("order", "CF")
def test_products_of_any_shape_touch_nothing_beyond_it(rows, columns, order):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((rows, 5), "f").copy(order), rng.standard_normal((5, 50), "f")
    c, sums = np.ones((rows + 4, 50), "f"), np.ones((rows + 4, 5), "f")
    expected, expected_sums = c.copy(), sums.copy()
    expected[:rows, :columns] = a @ b[:, :columns]
    expected_sums[:rows] += a @ b[:, :columns] @ b[:, :columns].T
    both(c[:rows], sums[:rows], a, b, columns)
    assert c == pytest.approx(expected, abs=1e-5)
    assert sums == pytest.approx(expected_sums, abs=1e-4)
