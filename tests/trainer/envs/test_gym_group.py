from contextlib import closing

import numpy as np
import pytest

from runtime import BadInput
from runtime.util import Failure
from tests.trainer.toys import BROKEN
from trainer.envs.gym import GymVecEnv
from trainer.envs.gym_config import GymConfig
from trainer.envs.gym_group import EnvProcess
from trainer.envs.gym_single import SingleEnv


def test_processes_change_nothing_but_the_speed():
    config = GymConfig(("InvertedPendulum-v5",), randomise={"mass": {"pole": (0.5, 2.0)}})
    histories = []
    for processes in (1, 2):
        rng, history = np.random.default_rng(0), []
        with closing(GymVecEnv(config, 3, rng, processes=processes)) as env:
            for _ in range(30):
                step = env.step(rng.uniform(-1, 1, (3, 1)))
                env.reset(step.terminated)
                history.append(np.c_[env.observe(), step.rewards, step.terminated])
        histories.append(np.array(history))
    assert histories[0][..., -1].sum(0).min() > 1  # each was reset, with new physics
    np.testing.assert_array_equal(*histories)


@pytest.mark.parametrize(
    ("how", "kind", "message"), [("raises", BadInput, "KeyError"), ("crashes", Failure, "status 3")]
)
def test_a_process_that_fails_says_why(how, kind, message):
    with closing(SingleEnv(EnvProcess(GymConfig((BROKEN,), {"how": how}), [0]))) as env:
        env.reset(0)
        with pytest.raises(kind, match=message):
            env.step(np.zeros(1))
