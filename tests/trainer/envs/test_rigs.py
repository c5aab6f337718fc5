import numpy as np
import pytest

from trainer.envs.rigs import REPLAYED_SHARE, RigVecEnv

ENVS = 400


def begun(env):
    plant = env._batches[0].plant
    return np.hstack([plant.positions, plant.speeds, plant.domain.mass_scale])


@pytest.mark.parametrize(
    ("succeeded", "adr_steps", "share"),
    [(False, None, REPLAYED_SHARE), (True, None, 0), (False, {}, 0)],
)
def test_most_failed_episodes_are_played_again(cartpole, succeeded, adr_steps, share):
    env = RigVecEnv([cartpole], "swingup", ENVS, np.random.default_rng(0), 4.0, adr_steps)
    before = begun(env)
    env.step(np.ones((ENVS, 1)))
    env._succeeded[:] = succeeded
    env.reset(np.ones(ENVS, bool))
    assert (begun(env) == before).all(axis=1).mean() == pytest.approx(share, abs=0.05)
