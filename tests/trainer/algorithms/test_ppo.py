import copy
import time

import numpy as np
import pytest

from tests.trainer.toys import RECALL
from trainer.algorithms.on_policy import advantages_of
from trainer.algorithms.ppo import Ppo
from trainer.envs.gym import GymVecEnv
from trainer.envs.rigs import RigVecEnv
from trainer.experience.rollout import Collector, Rollout
from trainer.training.job import new_job


def test_advantages_by_hand():
    """Three rigs with the same rewards and values: no ending, a failure and a time limit."""
    rewards, values = np.array([[1.0], [2.0], [3.0]]), np.array([[4.0], [6.0], [2.0]])
    next_values = np.array([[6.0, 6, 6], [2, 8, 8], [10, 10, 10]])
    terminated, ended = np.zeros((2, 3, 3), bool)
    terminated[1, 1] = ended[1, 1] = ended[1, 2] = True
    rollout = Rollout(None, None, None, rewards, None, terminated, ended)
    advantages = advantages_of(rollout, values, next_values, 0.5, 0.5)
    assert advantages.T.tolist() == [[-0.375, -1.5, 6], [-1, -4, 6], [0, 0, 6]]


@pytest.fixture
def env(cartpole):
    return RigVecEnv([cartpole], "swingup", 16, np.random.default_rng(0), episode_s=0.4)


def test_an_ending_is_stored_with_where_it_led_and_not_with_the_reset(env):
    rollout = Collector(env, 50).collect(lambda observations, starts: np.zeros((16, 1)))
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
    actions = learner.deployed(states)
    assert np.abs(actions).max() > 0.01
    assert learner.deployed(mirrored) == pytest.approx(-actions, abs=1e-4)
    learner.wait_for_critic()
    values = [learner.critic.body(learner.critic.normaliser(s)) for s in (states, mirrored)]
    assert values[0] == pytest.approx(values[1], abs=1e-4)


def test_it_learns_the_same_however_late_the_critics_thread_is(cartpole):
    job, _ = new_job([cartpole], {"envs": 16, "discount": 0.98})
    stored = []
    for delay_s in (0.0, 0.1):
        env = RigVecEnv([cartpole], "swingup", 16, np.random.default_rng(0), episode_s=0.4)
        collector, learner = Collector(env, 8), Ppo(job.learning, env.spaces, 0)
        for _ in range(3):
            rollout = collector.collect(learner.explore)
            learner._thread.submit(time.sleep, delay_s)
            learner.update(rollout)
        stored.append(copy.deepcopy(learner.stored()))
    np.testing.assert_equal(*stored)


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_learning_replays_the_rnn_state_that_acted(memory):
    """Rollouts of three steps cut episodes of four in every place."""
    job, _ = new_job(
        [RECALL], {"memory": memory, "envs": 4, "rollout_steps": 3, "learning_rate": 1e-30}
    )
    env = GymVecEnv(job.environment, 4, np.random.default_rng(0))
    collector, learner, encoded = Collector(env, 3), Ppo(job.learning, env.spaces, 0), []
    learner.update(collector.collect(learner.explore))
    encode = learner.actor.encode
    learner.actor.encode = lambda *a, **k: encoded.append(encode(*a, **k)) or encoded[-1]
    for _ in range(4):
        encoded.clear()
        assert learner.update(collector.collect(learner.explore))["kl"] < 1e-9
        acted = np.concatenate([each.features for each in encoded[:3]])
        assert encoded[3].features == pytest.approx(acted, abs=1e-5)
