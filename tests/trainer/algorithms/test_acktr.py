"""ACKTR's update, against the exact Fisher matrix of a tiny network."""

import copy

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence
from torch.func import jacrev

from runtime import BadInput
from tests.trainer.toys import CATCH, GLIDE
from trainer import train
from trainer.algorithms.acktr import Acktr
from trainer.algorithms.on_policy import Samples
from trainer.networks.autograd import Pass
from trainer.networks.encoders import Window
from trainer.networks.kfac import Kfac
from trainer.networks.layers import zero_layers
from trainer.networks.spaces import Spaces
from trainer.training.job import new_job

DAMPING, MAX_KL, DRAWS = 0.01, 1e-4, 4000


def heads_of(actor, states, values):
    sizes = [layer.size for layer in actor.body.layers.matrices()]
    for depth, layer in enumerate(values.split(sizes)):
        layer = layer.view(states.shape[1] + 1, -1)
        states = (states.relu() if depth else states) @ layer[:-1] + layer[-1]
    return states


def values_of(actor):
    return torch.tensor(actor.body.layers.values)


def law_of(actor, states, values=None):
    heads = heads_of(actor, states, values_of(actor) if values is None else values)
    std = torch.tensor(actor.log_std.values).exp()
    return Categorical(logits=heads) if actor.spaces.choices else Normal(heads, std)


def exact_fisher(actor, states):
    """Of the body: J' H J, where H is the distribution's own Fisher matrix by its heads."""
    jacobian = jacrev(lambda values: heads_of(actor, states, values))(values_of(actor))
    law = law_of(actor, states)
    if actor.spaces.choices:
        by_heads = law.probs.diag_embed() - law.probs[:, :, None] * law.probs[:, None]
    else:
        by_heads = (1 / law.variance).diag_embed()
    return (jacobian.mT @ by_heads @ jacobian).mean(0).detach()


def even_draws(law, count):
    """(count, states, outputs), with the distribution's own moments and so no sampling error."""
    if isinstance(law, Normal):
        signs = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]).repeat(count // 4, 1)
        return law.mean + law.stddev * signs[:, None]
    quantiles = (torch.arange(count) + 0.5) / count
    return (law.probs.cumsum(-1) < quantiles[:, None, None]).sum(-1, keepdim=True)


def updated(choices, hidden, count):
    """On so many states. Gives the actor before and after, the states, and the loss's gradient."""
    keys = {"algo": "acktr", "actor_hidden": hidden, "critic_hidden": [], "entropy_weight": 0.0}
    job, _ = new_job([GLIDE], keys | {"damping": DAMPING, "max_kl": MAX_KL})
    learner = Acktr(job.learning, Spaces((3,), 1 if choices else 2, choices), seed=1)
    generator, actor = torch.Generator().manual_seed(1), learner.actor
    for values in (actor.log_std.values, actor.body.layers.values):
        values += 0.3 * torch.randn(values.shape, generator=generator).numpy()
    states = 1 + torch.randn(count, 3, generator=generator)  # so that inputs are correlated
    seen, before = states.repeat(DRAWS // count, 1), copy.deepcopy(actor)
    actions = even_draws(law_of(actor, states), DRAWS // count).flatten(0, 1).float()
    advantages = actions[:, 0] * seen[:, 0]
    advantages -= advantages.mean()
    law = law_of(before, seen, values := values_of(before).requires_grad_())
    logs = law.log_prob(actions[:, 0]) if choices else law.log_prob(actions).sum(1)
    (gradient,) = torch.autograd.grad(-(advantages * logs).mean(), values)
    seen, actions, advantages = seen.numpy(), actions.numpy(), advantages.numpy()
    learner.improve(Samples(seen, seen, seen, None, actions, None, advantages, np.ones(DRAWS, "f")))
    return before, actor, states, gradient


def natural(fisher, gradient):
    return torch.linalg.solve(fisher + DAMPING * torch.eye(len(fisher)), gradient)


def cosine(a, b, metric):
    return float(a @ metric @ b / ((a @ metric @ a) * (b @ metric @ b)).sqrt())


def step_between(before, after):
    return values_of(before) - values_of(after)


@pytest.mark.parametrize(("choices", "hidden", "count"), [(3, [4], 1), (0, [4], 1), (0, [], 20)])
def test_where_the_factors_are_exact_so_is_each_layers_natural_gradient(choices, hidden, count):
    """They are for one state, and for a Gaussian with no hidden layer."""
    before, after, states, gradient = updated(choices, hidden, count)
    sizes = [layer.size for layer in before.body.layers.matrices()]
    in_layers = torch.block_diag(*(torch.ones(size, size) for size in sizes))
    expected, plain = (
        natural(exact_fisher(before, states) * in_layers, gradient),
        torch.eye(sum(sizes)),
    )
    assert cosine(step_between(before, after), expected, plain) > 0.9999
    assert cosine(gradient, expected, plain) < 0.9


@pytest.mark.parametrize("choices", [0, 3])
def test_elsewhere_it_gains_most_of_what_the_exact_one_would_and_fills_the_trust_region(choices):
    """In the Fisher metric, the cosine is the share of the best gain for the same KL divergence."""
    before, after, states, gradient = updated(choices, [4], 20)
    fisher = exact_fisher(before, states)
    best, metric = natural(fisher, gradient), fisher + DAMPING * torch.eye(len(fisher))
    assert cosine(step_between(before, after), best, metric) > 0.85
    with torch.no_grad():
        kl = kl_divergence(law_of(before, states), law_of(after, states)).sum() / len(states)
    assert 0.5 * MAX_KL < kl < 1.1 * MAX_KL


def test_a_convolution_has_the_factors_of_a_linear_layer_at_each_place():
    generator = torch.Generator().manual_seed(0)
    images, d_outputs = (torch.randn(5, *s, generator=generator) for s in ((2, 4, 4), (3, 2, 2)))
    optimiser = Kfac([zero_layers([(8, 3)])], 1.0, DAMPING)
    optimiser.update_factors([Pass(images, None, Window(2, 2, 0))], [d_outputs])
    places = [(row, column) for row in (0, 1) for column in (0, 1)]
    patches = torch.cat([images[:, :, 2 * r : 2 * r + 2, 2 * c : 2 * c + 2] for r, c in places])
    x = torch.cat([patches.flatten(1), torch.ones(20, 1)], 1)
    d = torch.cat([d_outputs[:, :, row, column] for row, column in places])
    factors = [torch.tensor(optimiser.arrays()[name]) for name in ("0.inputs", "0.outputs")]
    torch.testing.assert_close(factors, [x.T @ x / 20, d.T @ d / 5])


def test_it_takes_images_and_refuses_what_is_for_adam(tmp_path):
    assert train(CATCH, tmp_path, algo="acktr", steps=1, progress=False).steps == 256
    for key, message in {"whiten": "is for Adam", "memory": "is for ppo and a2c"}.items():
        with pytest.raises(BadInput, match=message):
            new_job([GLIDE], {"algo": "acktr", key: True})
