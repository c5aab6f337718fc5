"""The gradients that are written by hand equal autograd's, and the optimiser equals torch's."""

import copy

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution
from trainer.networks.backprop import Backprop

from tests.trainer.toys import RECALL
from trainer.algorithms.ppo import Ppo
from trainer.algorithms.sac import TwinCritics
from trainer.envs.gym import GymVecEnv
from trainer.experience.rollout import Collector
from trainer.networks.actors import SquashedActor, new_actor
from trainer.networks.layers import mlp
from trainer.networks.optimisers import Adam, WhitenedAdam
from trainer.networks.spaces import Spaces
from trainer.training.job import new_job


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("twins", [False, True])
def test_backpropagation(generator, twins):
    network = TwinCritics(5, (7, 6), generator) if twins else mlp([5, 7, 6, 2], 1.0, generator)
    optimiser = Adam(network.parameters(), 0.1)
    optimiser.values += 0.1 * torch.randn(optimiser.values.shape, generator=generator)
    y = x = torch.randn((2, 9, 5) if twins else (9, 5), generator=generator, requires_grad=True)
    if twins:
        for depth, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            y = (y.relu() if depth else y) @ weight + bias
    else:
        y = network(x)
    y.backward(d_outputs := torch.randn(y.shape, generator=generator))
    expected = optimiser.gradient.clone()
    passes = network.passes() if twins else Backprop.of(network)
    optimiser.gradient.zero_()
    torch.testing.assert_close(passes(x), y)
    torch.testing.assert_close(passes.to_inputs(passes.backward(d_outputs)), x.grad)
    torch.testing.assert_close(optimiser.gradient, expected)


@pytest.mark.parametrize("choices", [0, 3])
def test_the_gradient_of_ppo(generator, choices):
    actor = new_actor(Spaces((4,), 2, choices), (), generator)
    optimiser = Adam(actor.parameters(), 0.1)
    actor.set_std(0.4)
    heads = torch.randn(9, actor.head_count(), generator=generator, requires_grad=True)
    actions, weights = actor.sample(heads, generator).detach(), torch.randn(9, generator=generator)
    law = (
        Categorical(logits=actor.by_output(heads))
        if choices
        else Normal(heads, actor.log_std.exp())
    )
    (weights @ law.log_prob(actions).sum(1) + 0.3 * law.entropy().sum(1).mean()).backward()
    expected = optimiser.gradient.clone()
    optimiser.gradient.zero_()
    with torch.no_grad():
        torch.testing.assert_close(actor.gradient(heads, actions, weights, 0.3), heads.grad)
    torch.testing.assert_close(optimiser.gradient, expected)


def test_the_gradient_of_sac(generator):
    actor = SquashedActor(Spaces((4,), 2), (), generator)
    heads = 0.4 * torch.randn(9, 4, generator=generator)
    heads[0, 2] = -7.0  # a log_std beyond its range
    draw, d_actions = actor.draw(heads.requires_grad_(), generator), torch.ones(9, 2).cumsum(0)
    law = TransformedDistribution(Normal(heads[1:, :2], heads[1:, 2:].exp()), TanhTransform())
    logs = law.log_prob(draw.actions[1:]).sum(1)
    torch.testing.assert_close(draw.log_probabilities[1:], logs, atol=1e-2, rtol=0)
    ((d_actions * draw.actions).sum() + 0.7 * draw.log_probabilities.sum()).backward()
    torch.testing.assert_close(actor.gradient(draw, d_actions, torch.tensor(0.7)), heads.grad)


def test_adam_steps_as_torchs_does_and_takes_its_state(generator):
    theirs, x = mlp([3, 4, 1], 1.0, generator), torch.randn(20, 3, generator=generator)
    peer = torch.optim.Adam(theirs.parameters(), 0.01)

    def step_theirs():
        peer.zero_grad()
        theirs(x).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 20.0)
        peer.step()

    step_theirs()
    ours = copy.deepcopy(theirs)
    (optimiser := Adam(ours.parameters(), 0.01)).restore(peer.state_dict())
    for _ in range(10):
        step_theirs()
        ours(x).square().sum().backward()
        optimiser.step(20.0)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_whitening_finds_the_difference_of_two_correlated_inputs_sooner(generator):
    common, difference = torch.randn(2, 200, 1, generator=generator)
    x, losses = torch.hstack([common, common + 0.03 * difference]), []
    for kind in (Adam, WhitenedAdam):
        network = mlp([2, 1], 0.1, torch.Generator().manual_seed(0))
        optimiser = kind(network.parameters(), 0.02)
        for _ in range(300):
            (loss := (network(x) - 0.06 * difference).square().mean()).backward()
            optimiser.step()
        losses.append(loss.item())
    assert losses[1] < losses[0] / 3


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_a_whole_step_of_ppo_through_a_shared_rnn(memory):
    keys = {"memory": memory, "envs": 4, "rollout_steps": 6, "epochs": 1, "batches": 1}
    job, _ = new_job([RECALL], keys)
    env = GymVecEnv(job.environment, 4, np.random.default_rng(0))
    learner = Ppo(job.learning, env.spaces, 0)
    actor, (optimiser,), gradients = learner.actor, learner.optimisers, []
    by_hand, entropy_weight = learner._gradient_step, job.learning.entropy_weight
    optimiser.step = lambda _: (
        gradients.append(optimiser.gradient.clone()),
        optimiser.gradient.zero_(),
    )

    def both_ways(batch, rows):
        shifts = torch.linspace(-0.5, 0.5, 6)  # so that some ratios are clipped
        batch = batch._replace(log_probabilities=batch.log_probabilities + shifts)
        seen, clip = batch.observations, job.learning.clip
        rnn_states = actor.rnn.unroll(seen, learner._first_rnn_state[rows], batch.episode_starts)
        features = actor.with_rnn_output(seen, rnn_states)
        law = Categorical(logits=actor.body(features))
        ratio = (law.log_prob(batch.actions[..., 0]) - batch.log_probabilities).exp()
        gains = [each * batch.advantages for each in (ratio, ratio.clamp(1 - clip, 1 + clip))]
        errors = (
            learner.critic.body(torch.cat([batch.states, features], -1))[..., 0] - batch.returns
        )
        (errors**2 - torch.minimum(*gains) - entropy_weight * law.entropy()).mean().backward()
        optimiser.step(None)
        return by_hand(batch, rows)

    learner._gradient_step = both_ways
    learner.update(Collector(env, 6).collect(learner.explore))
    torch.testing.assert_close(*gradients)
