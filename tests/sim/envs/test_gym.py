import warnings

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker

import sim
from benchmarks.harness.rigs import two_motor_rig
from runtime import BadInput, Policy


@pytest.mark.parametrize("task", ["swingup", "balance", "two motors"])
def test_both_checkers_pass_without_a_warning(tmp_path, task):
    env = sim.make(two_motor_rig(tmp_path)) if task == "two motors" else sim.make("cartpole", task)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env, skip_render_check=True)
        env_checker.check_env(env)


def test_stable_baselines3_trains_on_it_unchanged():
    model = PPO("MlpPolicy", sim.make("cartpole"), n_steps=256, seed=0)
    before = model.policy.parameters_to_vector()
    model.learn(512)
    assert np.abs(model.policy.parameters_to_vector() - before).max() > 1e-3
    assert len(model.ep_success_buffer) > 0


def test_an_exported_policy_succeeds_in_it(trained_policy):
    env, policy = sim.make("cartpole"), Policy(trained_policy)
    (observation, info), ended = env.reset(seed=0), False
    while not ended:
        observation, _, terminated, truncated, info = env.step(policy.act(observation))
        assert observation in env.observation_space
        ended = terminated or truncated
    assert info == {"is_success": True, "fault": None}


def test_a_rig_of_a_vector_resets_on_the_step_after_its_ending():
    envs = RecordEpisodeStatistics(sim.make_vec("cartpole", 8, "balance"))
    envs.reset(seed=0)
    ended, terminations = np.zeros(8, bool), 0
    for _ in range(200):
        observations, rewards, terminated, truncated, info = envs.step(np.zeros((8, 1)))
        assert not rewards[ended].any()
        assert not terminated[ended].any()
        assert (np.abs(observations[ended, 2]) < 0.04).all()
        ended = terminated | truncated
        if ended.any():
            assert (info["_is_success"] == ended).all()
            assert (np.abs(observations[ended, 2]) > 0.2).all()
        terminations += ended.sum()
    assert terminations > 16


def test_one_seed_gives_one_vector_of_episodes():
    def observed(seed):
        envs = sim.make_vec("cartpole", 64)
        envs.reset(seed=seed)
        return np.array([envs.step(np.full((64, 1), 0.7))[0] for _ in range(60)])

    assert (observed(1) == observed(1)).all()
    assert (observed(1) != observed(2)).any()


def test_a_goal_can_be_held_in_one_place():
    env = sim.make("servo")
    env.reset(seed=0, options={"goals": {"angle": 0.4}})
    for _ in range(50):
        observation = env.step([0.0])[0]
    assert observation[6:8] == pytest.approx([0.4, 0.0], abs=1e-6)
    with pytest.raises(BadInput, match=r"from -1\.3 to 1\.3"):
        env.reset(options={"goals": {"angle": 4}})


def test_the_nominal_rig_repeats_exactly_from_a_chosen_state():
    env, ends = sim.make("cartpole", "balance", nominal=True), []
    for seed in (1, 2):
        observation, _ = env.reset(seed=seed, options={"state": {"pole": 0.1, "cart.speed": 0.2}})
        assert env.true_state == {"cart": 0, "pole": 0.1, "cart.speed": 0.2, "pole.speed": 0}
        assert observation[env.feature_names.index("pole.sin")] == pytest.approx(0.1, abs=0.004)
        for _ in range(5):
            env.step([0.1])
        ends.append(env.true_state)
    assert ends[0] == ends[1]
    assert ends[0]["pole"] > 0.1

    many = sim.make_vec("cartpole", 3, nominal=True)
    many.reset(options={"state": {"cart": -0.2}})
    assert many.true_state["cart"].tolist() == [-0.2] * 3
    assert many.true_state["pole"] == pytest.approx([np.pi] * 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"goal": {}}, "no option 'goal'; did you mean 'goals'"),
        ({"state": [0, 0]}, "by name"),
        ({"state": {"pol": 0}}, "did you mean 'pole'"),
        ({"state": {"cart": 5}}, "cannot start at 5"),
        ({"state": {"pole": np.nan}}, "cannot start at nan"),
    ],
)
def test_unsound_options_of_a_reset_are_errors(options, words):
    with pytest.raises(BadInput, match=words):
        sim.make("cartpole").reset(options=options)
