import numpy as np
import pytest
import torch
from trainer.collector import Collector
from trainer.ppo import Ppo, PpoSettings, advantages_of

from sim.episodes import Episodes
from trainer.networks import Normaliser


def test_advantages_by_hand():
    """Three rigs with the same rewards and values: no ending, a failure and a time limit."""
    rewards, values = torch.tensor([[1.0], [2.0], [3.0]]), torch.tensor([[4.0], [6.0], [2.0]])
    next_values = torch.tensor([[6.0, 6, 6], [2, 8, 8], [10, 10, 10]])
    terminated, ended = torch.zeros(2, 3, 3, dtype=torch.bool)
    terminated[1, 1] = ended[1, 1] = ended[1, 2] = True
    advantages = advantages_of(rewards, values, next_values, terminated, ended, 0.5, 0.5)
    assert advantages.T.tolist() == [[-0.375, -1.5, 6], [-1, -4, 6], [0, 0, 6]]


def test_the_normaliser_equals_the_statistics_of_all_it_has_seen():
    data = (
        torch.randn(300, 2, generator=torch.Generator().manual_seed(0)) * 3
        + torch.arange(300)[:, None]
    )
    normaliser = Normaliser(2)
    for batch in data.split([10, 200, 90]):
        normaliser.update(batch)
    assert normaliser.mean == pytest.approx(data.mean(0), rel=1e-5)
    assert normaliser.variance == pytest.approx(data.var(0, correction=0), rel=1e-5)


@pytest.fixture
def episodes(cartpole):
    return Episodes(cartpole, None, 16, np.random.default_rng(0), practice_s=0.4)


def test_an_ending_is_stored_with_where_it_led_and_not_with_the_reset(episodes):
    rollout = Collector(episodes, 50).collect(lambda observations: torch.zeros(16, 1))
    continued = (rollout.next_states[:-1] == rollout.states[1:]).all(-1)
    assert (continued == ~rollout.ended[:-1]).all()
    assert rollout.ended.sum() >= 32
    assert not rollout.terminated.any()


def test_a_mirrored_actor_stays_odd_and_its_critic_even(episodes):
    collector, signs = Collector(episodes, 32), episodes.mirror_signs()
    learner = Ppo(PpoSettings(), episodes.interface, collector.state_size, 50, 0, signs)
    for update in range(3):
        rollout = collector.collect(learner.explore)
        learner.update(rollout, update * 512)
    states, mirrored = rollout.states, rollout.states * torch.tensor(signs)
    with torch.no_grad():
        actions = learner.deployed(states[..., :7])
        assert actions.abs().max() > 0.01
        assert torch.allclose(learner.deployed(mirrored[..., :7]), -actions, atol=1e-4)
        assert torch.allclose(learner.critic(mirrored), learner.critic(states), atol=1e-4)
