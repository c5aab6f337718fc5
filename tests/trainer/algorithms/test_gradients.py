"""Each algorithm's compiled step has the gradient that autograd finds for its loss."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from msgspec import convert
from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution
from torch.nn import functional

from trainer.algorithms import algorithm_of
from trainer.algorithms.on_policy import Samples
from trainer.experience.replay_buffer import Transitions
from trainer.networks.actors import SquashedActor, new_actor
from trainer.networks.autograd import convolve, dense, unroll
from trainer.networks.mlp import CHUNK
from trainer.networks.optimisers import MEAN_DECAY
from trainer.networks.spaces import Spaces
from trainer.quantising import distil

COUNT = CHUNK + 44  # of samples, so that a batch has a whole chunk and a ragged one
REALS, CHOICES = Spaces((4,), 2, privileged=1), Spaces((4,), 2, 3, sizes=(2, 3))
PIXELS = Spaces((6, 5, 2), 2)
T = torch.from_numpy


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def learner_of(algo, spaces, rng, **keys):
    """With a rate too low to change the networks, which are made unlike one another."""
    algorithm = algorithm_of(algo)
    keys = {"learning_rate": 1e-30, "discount": 0.9, "actor_hidden": (9, 7)} | keys
    learner = algorithm.learner(convert(algorithm.rig | keys, algorithm.settings), spaces, 0, "cpu")
    for name, array in learner.arrays().items():
        if "normaliser" not in name and "cnn" not in name:
            array += 0.1 * rng.standard_normal(array.shape)
    return learner


def states_of(spaces, rng):
    if spaces.is_image:
        return rng.integers(256, size=(COUNT, *spaces.state_shape), dtype=np.uint8)
    return rng.standard_normal((COUNT, *spaces.state_shape), np.float32)


def transitions_of(learner, rng):
    states, next_states = (states_of(learner.spaces, rng) for _ in range(2))
    rewards, discounts = rng.random((2, COUNT), np.float32)
    actions = learner.random_actions(COUNT).astype(np.float32)
    return Transitions(states, actions, 3 * rewards, next_states, discounts)


def features_of(actor, states):
    return convolve(actor.cnn, T(states)) if actor.cnn else T(actor.normaliser(states))


def taken(optimisers, *names):
    """The gradients that autograd has left, which it clears."""
    found = {name: optimisers[name].layers.gradient.copy() for name in names or optimisers}
    for adam in optimisers.values():
        adam.layers.gradient[:] = 0
    return found


def assert_stepped_along(optimisers, gradients):
    assert set(gradients) == set(optimisers)
    for name, expected in gradients.items():
        found = optimisers[name].mean / (1 - MEAN_DECAY)
        largest = float(np.abs(expected).max(initial=0))
        assert found == pytest.approx(expected, abs=2e-4 * largest), name
        assert expected.any() or not expected.size


def law_of(actor, heads, log_std=None):
    if not actor.spaces.choices:
        return Normal(heads, log_std.exp())
    return Categorical(logits=heads.unflatten(-1, (2, 3)) + torch.tensor(actor.spaces.choice_mask))


@pytest.mark.parametrize(
    ("spaces", "memory"),
    [(REALS, None), (CHOICES, None), (PIXELS, None), (REALS, "gru"), (CHOICES, "lstm")],
)
def test_ppo(rng, spaces, memory):
    keys = {"memory": memory, "envs": 50, "epochs": 1, "batches": 1, "max_gradient_norm": 1e9}
    learner = learner_of("ppo", spaces, rng, entropy_weight=0.3, **keys)
    actor, states, starts = learner.actor, states_of(spaces, rng), rng.random(COUNT) < 0.2
    features = features_of(actor, states)
    if memory:
        first = learner._first_rnn_state
        first += rng.standard_normal(first.shape)
        past = unroll(actor.rnn, features.view(6, 50, -1), T(first), T(starts).view(6, 50))
        features = torch.cat([features, past.flatten(0, 1)[:, : actor.rnn.size]], -1)
    inputs = [] if actor.cnn else [T(learner.critic.normaliser(states))]
    inputs = torch.cat(inputs + [features] * bool(actor.encoders), -1)
    heads = dense(actor.body.layers, features)
    actions = actor.sample(heads.detach().numpy(), rng).astype(np.float32)
    advantages, returns, shifts = rng.standard_normal((3, COUNT), np.float32)

    log_std = torch.tensor(actor.log_std.values, requires_grad=True)
    law = law_of(actor, heads, log_std)
    logs = law.log_prob(T(actions)).sum(1)
    ratios = (logs - logs.detach() - 0.3 * T(shifts)).exp()  # so that some are clipped
    surrogates = torch.minimum(ratios * T(advantages), ratios.clamp(0.8, 1.2) * T(advantages))
    errors = dense(learner.critic.body.layers, inputs)[:, 0] - T(returns)
    (errors**2 - surrogates - 0.3 * law.entropy().sum(1)).mean().backward()
    expected = taken(learner.optimisers)
    if not spaces.choices:
        expected["actor.log_std"] = log_std.grad.numpy()

    old_logs = actor.log_probability(heads.detach().numpy(), actions) + 0.3 * shifts
    seen = features.detach().numpy(), inputs.detach().numpy()
    metrics = learner.improve(
        Samples(states, *seen, starts, actions, old_logs, advantages, returns)
    )
    learner.wait_for_critic()
    assert_stepped_along(learner.optimisers, expected)
    assert metrics["policy_loss"] == pytest.approx(-surrogates.mean().item(), abs=1e-5)
    assert metrics["kl"] == pytest.approx((ratios - 1 - ratios.log()).mean().item(), abs=1e-5)


@pytest.mark.parametrize(("spaces", "beyond"), [(REALS, 0), (REALS, 7), (PIXELS, 0)])
def test_sac(rng, spaces, beyond):
    learner = learner_of("sac", spaces, rng, batch_size=COUNT, caution=0.5, first_temperature=0.7)
    actor, batch = learner.actor, transitions_of(learner, rng)
    actor.body.layers.matrices()[-1][-1, 2] -= beyond  # the range of a log_std
    noise = T(copy.deepcopy(learner.rng).standard_normal((2, COUNT, 2), np.float32))
    temperature, targets = np.exp(learner.log_temperature.values[0]), copy.deepcopy(learner.targets)

    def drawn(heads, noise):
        mean, std = heads[:, :2].double(), heads[:, 2:].double().clamp(-6, 2).exp()
        law = TransformedDistribution(Normal(mean, std), squash := TanhTransform(cache_size=1))
        actions = squash(mean + std * noise)
        return actions.float(), law.log_prob(actions).sum(1).float()

    def values(critics, states, actions):
        seen = features_of(actor, states) if actor.cnn else T(learner.state_normaliser(states))
        return torch.stack([dense(c.layers, torch.cat([seen, actions], 1))[:, 0] for c in critics])

    with torch.no_grad():
        actions, logs = drawn(T(actor.heads(batch.next_states)), noise[1])
        soft = values(targets, batch.next_states, actions).amin(0) - temperature * logs
    wanted = T(batch.rewards) + T(batch.discounts) * soft
    value_loss = (values(learner.critics, batch.states, T(batch.actions)) - wanted).square().mean()
    value_loss.backward()
    expected = taken(learner.optimisers, "critics.0", "critics.1", *actor.encoders)

    features = actor.encode(batch.states).features
    actions, logs = drawn(heads := dense(actor.body.layers, T(features)), noise[0])
    loss = (temperature * logs - values(learner.critics, batch.states, actions).amin(0)).mean()
    strays = heads[:, :2].tanh() - T(learner.deployed.body(features))[:, :2].tanh()
    (loss + (strays.detach() * actions).sum(1).mean()).backward()  # caution pulls on the draw
    expected |= taken(learner.optimisers, "actor.body")
    expected["log_temperature"] = np.array([-logs.mean().item() + 2 * 2.0])

    _, metrics = learner.gradient_steps(batch, np.ones(COUNT, np.float32))
    assert_stepped_along(learner.optimisers, expected)
    figures = loss.item(), value_loss.item(), temperature
    assert tuple(metrics.values()) == pytest.approx(figures, rel=1e-4)
    for old, new, critic in zip(targets, learner.targets, learner.critics, strict=True):
        moved = 0.97 * old.layers.values + 0.03 * critic.layers.values
        assert new.layers.values == pytest.approx(moved, abs=1e-6)


@pytest.mark.parametrize(
    ("spaces", "dueling", "hidden"),
    [(CHOICES, False, (9, 7)), (CHOICES, True, (9, 7)), (PIXELS._replace(choices=3), True, ())],
)
def test_dqn(rng, spaces, dueling, hidden):
    learner = learner_of("dqn", spaces, rng, batch_size=COUNT, dueling=dueling, actor_hidden=hidden)
    batch, weights = transitions_of(learner, rng), rng.random(COUNT, np.float32)

    def values(actor, of_state, states, actions):
        heads = dense(actor.body.layers, features_of(actor, states), passes := []).view(-1, 2, 3)
        if dueling:
            own = dense(of_state.layers, passes[-1].inputs)[..., None]
            heads = heads - heads.mean(-1, keepdim=True) + own
        return heads.gather(-1, T(actions).long()[..., None]).mean((1, 2))

    best = learner.actor(batch.next_states)
    after = values(learner.target, learner.target_of_state, batch.next_states, best).detach()
    wanted = T(batch.rewards) + T(batch.discounts) * after
    found = values(learner.actor, learner.of_state, batch.states, batch.actions)
    (
        loss := (T(weights) * functional.huber_loss(found, wanted, reduction="none")).mean()
    ).backward()
    expected = taken(learner.optimisers)

    errors, metrics = learner.gradient_steps(batch, weights)
    assert_stepped_along(learner.optimisers, expected)
    assert errors == pytest.approx((found - wanted).detach().numpy(), abs=1e-4)
    assert metrics["value_loss"] == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.parametrize("kind", ["gaussian", "squashed", "choices"])
def test_a_student(rng, monkeypatch, kind):
    spaces = CHOICES if kind == "choices" else REALS
    actor = (SquashedActor if kind == "squashed" else new_actor)(spaces, (9,), rng)
    actor.body.layers.matrices()[-1][:] *= 100
    seen, targets = rng.standard_normal((COUNT, 4), "f"), rng.standard_normal((COUNT, 2), "f")
    targets = np.float32(targets > 0) if spaces.choices else targets
    monkeypatch.setattr(distil, "UPDATES", 1)
    monkeypatch.setattr(distil, "MOST_WHITENED", 0)  # so that its moments are the plain gradient's
    monkeypatch.setattr(distil, "LEARNING_RATES", (0.0, 0.0))
    rows = copy.deepcopy(rng).integers(COUNT, size=distil.BATCH)
    student = distil.Student(actor, SimpleNamespace(collect=lambda _: (seen, targets)), rng)
    student.update()

    heads, targets = dense(actor.body.layers, features_of(actor, seen[rows])), T(targets[rows])
    if spaces.choices:
        loss = -law_of(actor, heads).log_prob(targets).sum(1).mean()
    else:
        heads, targets = heads[:, :2].tanh() if kind == "squashed" else heads, targets.clamp(-1, 1)
        clipped = torch.where((targets.abs() == 1) & (heads * targets > 1), targets, heads)
        loss = functional.smooth_l1_loss(clipped, targets, beta=distil.CLOSE_ENOUGH)
    loss.backward()
    assert_stepped_along({"body": student._adam}, {"body": actor.body.layers.gradient})
