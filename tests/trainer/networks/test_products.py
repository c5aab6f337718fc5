import subprocess
import sys

import numpy as np
import pytest

from sim.compiling import compiled
from tests.released.results import TESTS
from trainer.networks.products import add_products, multiply

UPDATES = """
from trainer.training.job import new_job
from trainer.training.train import new_run
run = new_run(*new_job(["Pendulum-v1"], {"whiten": True, "rollout_steps": 8}), None, None)
for _ in range(3):
    run.learn_once()
print([array.tolist() for array in run.learner.arrays().values()])
"""


@compiled
def both(c, sums, a, b, columns):
    multiply(c, a, b, columns, -1.0)
    add_products(sums, c, b, columns)


@pytest.mark.parametrize("rows", [1, 4, 7])
@pytest.mark.parametrize("columns", [1, 15, 16, 17, 45])
@pytest.mark.parametrize("order", "CF")
def test_products_of_any_shape_touch_nothing_beyond_it(rows, columns, order):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((rows, 5), "f").copy(order), rng.standard_normal((5, 50), "f")
    c, sums = np.ones((rows + 4, 50), "f"), np.ones((rows + 4, 5), "f")
    expected, expected_sums = c.copy(), sums.copy()
    expected[:rows, :columns] = np.maximum(a @ b[:, :columns], -1)
    expected_sums[:rows] += expected[:rows, :columns] @ b[:, :columns].T
    both(c[:rows], sums[:rows], a, b, columns)
    assert c == pytest.approx(expected, abs=1e-5)
    assert sums == pytest.approx(expected_sums, abs=1e-4)


def test_an_update_is_the_same_when_first_compiled_and_when_loaded_from_disk(tmp_path, monkeypatch):
    """A function is optimised anew with each caller, so any freedom to reorder sums would show."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    command = [sys.executable, "-c", UPDATES]
    first, second = (subprocess.check_output(command, cwd=TESTS.parent, timeout=600) for _ in "12")
    assert first == second
    assert len(first) > 10_000
