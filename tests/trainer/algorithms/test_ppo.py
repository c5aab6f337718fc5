import numpy as np
import pytest
import torch

from tests.trainer.toys import RECALL
from trainer.algorithms.on_policy import advantages_of
from trainer.algorithms.ppo import Ppo
from trainer.envs.gym import GymVecEnv
from trainer.envs.rigs import RigVecEnv
from trainer.experience.rollout import Collector, Rollout
from trainer.networks.layers import Normaliser
from trainer.training.job import new_job


def test_advantages_by_hand():
    """Three rigs with the same rewards and values: no ending, a failure and a time limit."""
    rewards, values = torch.tensor([[1.0], [2.0], [3.0]]), torch.tensor([[4.0], [6.0], [2.0]])
    next_values = torch.tensor([[6.0, 6, 6], [2, 8, 8], [10, 10, 10]])
    terminated, ended = torch.zeros(2, 3, 3, dtype=torch.bool)
    terminated[1, 1] = ended[1, 1] = ended[1, 2] = True
    rollout = Rollout(None, None, None, rewards, None, terminated, ended)
    advantages = advantages_of(rollout, values, next_values, 0.5, 0.5)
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
def env(cartpole):
    return RigVecEnv([cartpole], "swingup", 16, np.random.default_rng(0), episode_s=0.4)


def test_an_ending_is_stored_with_where_it_led_and_not_with_the_reset(env):
    rollout = Collector(env, 50).collect(lambda observations, starts: torch.zeros(16, 1))
    continued = (rollout.next_states[:-1] == rollout.states[1:]).all(-1)
    assert (continued == ~rollout.ended[:-1]).all()
    assert (continued == ~rollout.episode_starts[1:]).all()
    assert rollout.ended.sum() >= 32
    assert not rollout.terminated.any()


def test_a_mirrored_actor_stays_odd_and_its_critic_even(cartpole, env):
    job, _ = new_job([cartpole], {"envs": 16, "discount": 0.98})
    collector, learner = Collector(env, 32), Ppo(job.learning, env.spaces, 0)
    for _ in range(3):
        learner.update(rollout := collector.collect(learner.explore))
    states, mirrored = rollout.states, rollout.states * learner.signs
    with torch.no_grad():
        actions = learner.deployed(states[..., :7])
        assert actions.abs().max() > 0.01
        assert torch.allclose(learner.deployed(mirrored[..., :7]), -actions, atol=1e-4)
        values = [learner.critic.body(learner.critic.normaliser(s)) for s in (states, mirrored)]
        assert torch.allclose(*values, atol=1e-4)


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_learning_replays_the_rnn_state_that_acted(memory):
    """Rollouts of three steps cut episodes of four in every place."""
    job, _ = new_job(
        [RECALL], {"memory": memory, "envs": 4, "rollout_steps": 3, "learning_rate": 1e-30}
    )
    env = GymVecEnv(job.environment, 4, np.random.default_rng(0))
    collector, learner, heads = Collector(env, 3), Ppo(job.learning, env.spaces, 0), []
    learner.update(collector.collect(learner.explore))
    with_rnn_output = learner.actor.with_rnn_output
    learner.actor.with_rnn_output = lambda *parts: (
        heads.append(with_rnn_output(*parts)) or heads[-1]
    )
    for _ in range(4):
        heads.clear()
        assert learner.update(collector.collect(learner.explore))["kl"] < 1e-9
        assert torch.allclose(torch.stack(heads[:3]), heads[3], atol=1e-5)
