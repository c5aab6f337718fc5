"""ACKTR's update, against the exact Fisher matrix of a tiny network."""

import copy

import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.func import functional_call, jacrev

from runtime import BadInput
from tests.trainer.toys import CATCH, GLIDE
from trainer import train
from trainer.algorithms.acktr import Acktr
from trainer.algorithms.on_policy import Samples
from trainer.networks.kfac import Kfac, recorded
from trainer.networks.spaces import Spaces
from trainer.training.job import new_job

DAMPING, MAX_KL, DRAWS = 0.01, 1e-4, 4000


def law_of(actor, states, parameters=None):
    heads = functional_call(actor.body, parameters or {}, states)
    return Categorical(logits=heads) if actor.spaces.choices else Normal(heads, actor.log_std.exp())


def flat(tensors):
    return torch.cat([each.flatten() for each in tensors])


def exact_fisher(actor, states):
    """Of the body: J' H J, where H is the distribution's own Fisher matrix by its heads."""
    parameters = dict(actor.body.named_parameters())
    jacobians = jacrev(lambda p: functional_call(actor.body, p, states))(parameters)
    jacobian, law = torch.cat([j.flatten(2) for j in jacobians.values()], 2), law_of(actor, states)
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
    generator, actor, values = learner.generator, learner.actor, learner.optimisers[0].values
    values += 0.3 * torch.randn(values.shape, generator=generator)
    states = 1 + torch.randn(count, 3, generator=generator)  # so that inputs are correlated
    seen, before = states.repeat(DRAWS // count, 1), copy.deepcopy(actor)
    with torch.no_grad():
        actions = even_draws(law_of(actor, states), DRAWS // count).flatten(0, 1)
    advantages = (actions[:, 0] * seen[:, 0]).float()
    advantages -= advantages.mean()
    loss = -(advantages * before.log_probability(before.body(seen), actions)).mean()
    gradient = flat(torch.autograd.grad(loss, before.body.parameters()))
    learner.improve(Samples(seen, seen, None, actions, None, advantages, torch.ones(DRAWS)))
    return before, actor, states, gradient


def natural(fisher, gradient):
    return torch.linalg.solve(fisher + DAMPING * torch.eye(len(fisher)), gradient)


def cosine(a, b, metric):
    return float(a @ metric @ b / ((a @ metric @ a) * (b @ metric @ b)).sqrt())


def step_between(before, after):
    return (flat(before.body.parameters()) - flat(after.body.parameters())).detach()


@pytest.mark.parametrize(("choices", "hidden", "count"), [(3, [4], 1), (0, [4], 1), (0, [], 20)])
def test_where_the_factors_are_exact_so_is_each_layers_natural_gradient(choices, hidden, count):
    """They are for one state, and for a Gaussian with no hidden layer."""
    before, after, states, gradient = updated(choices, hidden, count)
    sizes = [layer.weight.numel() + layer.bias.numel() for layer in before.body[::2]]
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
    layer, images = nn.Conv2d(2, 3, 2, stride=2), torch.randn(5, 2, 4, 4, generator=generator)
    optimiser = Kfac(layer.parameters(), [layer], 1.0, 1.0, DAMPING)
    with recorded([layer]) as passes:
        d_outputs = torch.randn(layer(images).shape, generator=generator)
    optimiser.update_factors(passes, {layer: d_outputs})
    places = [(row, column) for row in (0, 1) for column in (0, 1)]
    patches = torch.cat([images[:, :, 2 * r : 2 * r + 2, 2 * c : 2 * c + 2] for r, c in places])
    x = torch.cat([patches.flatten(1), torch.ones(20, 1)], 1)
    d = torch.cat([d_outputs[:, :, row, column] for row, column in places])
    torch.testing.assert_close(optimiser.stored()["state"], [[x.T @ x / 20, d.T @ d / 5]])


def test_it_takes_images_and_refuses_what_is_for_adam(tmp_path):
    assert train(CATCH, tmp_path, algo="acktr", steps=1, progress=False).steps == 256
    for key, message in {"whiten": "is for Adam", "memory": "is for ppo and a2c"}.items():
        with pytest.raises(BadInput, match=message):
            new_job([GLIDE], {"algo": "acktr", key: True})
