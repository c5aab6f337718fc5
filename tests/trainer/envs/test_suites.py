import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Sequence, Tuple, flatten

from runtime import BadInput, Policy
from tests.trainer.toys import DIALS, Dials
from trainer import train
from trainer.envs.gym import GymVecEnv
from trainer.envs.gym_config import GymConfig, make_env
from trainer.envs.suites import with_array_observations

IMAGE = Box(0, 255, (8, 8, 3), np.uint8)


def observing(space):
    env = gymnasium.Env()
    env.observation_space, env.action_space = space, Discrete(2)
    return with_array_observations(env).observation_space


def test_only_an_image_by_itself_stays_an_image():
    assert observing(Dict(pixels=IMAGE)) == observing(Tuple([IMAGE])) == IMAGE
    assert observing(Dict(pixels=IMAGE, side=Discrete(3))).shape == (8 * 8 * 3 + 3,)
    with pytest.raises(BadInput, match="FilterObservation"):
        observing(Dict(a=Discrete(2), b=Sequence(Discrete(2))))


@pytest.mark.parametrize(
    "settings",
    [
        {"rollout_steps": 16, "epochs": 3, "batches": 2, "learning_rate": 3e-3},
        {"algo": "dqn", "dueling": True, "actor_hidden": [32], "warm_up_steps": 200, "envs": 16},
    ],
)
def test_nested_observations_and_choices_of_unlike_sizes_are_learned(tmp_path, settings):
    result = train(DIALS, tmp_path, settings=settings | {"stop_at_return": 0.99}, steps=20_000)
    policy, env = Policy(result.policy), Dials()
    for seed in range(20):
        seen = flatten(env.observation_space, env.reset(seed=seed)[0])
        assert env.step(policy.act(seen))[1] == 1
    wild = np.random.default_rng(0).normal(0, 99, (200, len(seen)))
    assert all(action in env.action_space for action in policy.act(wild))


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="dm_control does not install there")
def test_dm_control_needs_no_flags():
    config = GymConfig(("shimmy:dm_control/cartpole-swingup-v0",))
    seen, parts = (
        env.reset(seed=0)[0] for env in (make_env(config), gymnasium.make(config.ids[0]))
    )
    assert seen.tolist() == [*parts["position"], *parts["velocity"]]
    assert config.modules == []
    assert GymConfig(("shimmy:GymV26Environment-v0",)).modules == ["shimmy"]


def test_minigrid_needs_no_flags():
    env = GymVecEnv(GymConfig(("MiniGrid-Empty-5x5-v0",)), 1, np.random.default_rng(0))
    assert (env.spaces.observation_shape, env.spaces.brightest) == ((7, 7, 3), 10)
    steps = [env.step(np.array([[action]])) for action in (2, 2, 1, 2, 2)]
    assert [step.successes[0] for step in steps] == [0, 0, 0, 0, 1]
    pixels = GymConfig(env.config.ids, wrappers=("minigrid.wrappers:RGBImgPartialObsWrapper",))
    assert make_env(pixels).observation_space == Box(0, 255, (56, 56, 3), np.uint8)


@pytest.mark.parametrize("name", ["shimmy:dm_control/cartpole-swingup-v0", "MiniGrid-Empty-5x5-v0"])
def test_a_suite_without_its_extra_prints_the_install_line(monkeypatch, name):
    for module in ("dm_control", "minigrid"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BadInput, match=r'pip install ".\[suites\]"'):
        make_env(GymConfig((name,)))
