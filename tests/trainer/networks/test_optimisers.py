import math

import numpy as np
import pytest
import torch

from trainer.networks.autograd import dense
from trainer.networks.mlp import new_mlp
from trainer.networks.optimisers import STEPS_PER_ROTATION, new_adam, step


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_adam_steps_as_torchs_does(rng):
    layers = new_mlp([3, 4, 1], 1.0, rng).layers
    theirs = torch.tensor(layers.values, requires_grad=True)
    adam, peer = new_adam(layers), torch.optim.Adam([theirs], 0.01)
    for size in np.linspace(0.1, 2, 10):  # so that only the later ones are clipped
        layers.gradient[:] += size * rng.standard_normal(len(theirs))
        theirs.grad = torch.tensor(layers.gradient)
        torch.nn.utils.clip_grad_norm_([theirs], 4.0)
        peer.step()
        step(adam, 0.01, 4.0)
    assert layers.values == pytest.approx(theirs.detach().numpy(), abs=1e-6)
    assert not layers.gradient.any()


def test_whitening_finds_the_difference_of_two_correlated_inputs_sooner(rng):
    common, difference = torch.from_numpy(rng.standard_normal((2, 200, 1), np.float32))
    x, losses = torch.hstack([common, common + 0.03 * difference]), []
    for whiten in (False, True):
        adam = new_adam(new_mlp([2, 1], 0.1, np.random.default_rng(0)).layers, whiten)
        for _ in range(300):
            (loss := (dense(adam.layers, x) - 0.06 * difference).square().mean()).backward()
            step(adam, 0.02, math.inf)
        losses.append(loss.item())
    assert losses[1] < losses[0] / 3


@pytest.mark.parametrize("rank", [0, 1, 6])
def test_the_axes_stay_orthonormal_and_become_the_covariances_eigenvectors(rng, rank):
    adam = new_adam(new_mlp([5, 20], 1.0, rng).layers, whiten=True)
    mixing = rng.standard_normal((6, rank)) * 0.3 ** np.arange(rank)
    for _ in range(2 * STEPS_PER_ROTATION + 1):
        adam.layers.gradient[:] = (mixing @ rng.standard_normal((rank, 20))).ravel()
        step(adam, 0.01, math.inf)
    axes, covariance = (each.reshape(6, 6) for each in adam.whitening[:2])
    assert axes @ axes.T == pytest.approx(np.eye(6), abs=1e-5)
    expected = np.diag(np.linalg.eigvalsh(covariance))
    assert axes @ covariance @ axes.T == pytest.approx(expected, abs=2e-3 * float(expected.max()))
