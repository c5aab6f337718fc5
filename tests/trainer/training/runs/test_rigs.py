import numpy as np
import pytest

from benchmarks.harness.rigs import edited_rig, run_policy, virtual_port
from runtime import Policy
from runtime.policy.file import metadata_of
from runtime.policy.network import BoundNetwork
from tests.trainer.brief import BRIEF
from trainer import train
from trainer.envs.rigs import RigVecEnv

pytestmark = pytest.mark.usefixtures("small_evaluation")
PAYLOAD = {"pushes_per_s =": "payload_kg = { cart = [0, 0.05] }\npushes_per_s ="}


@pytest.mark.parametrize("algo", ["sac", "dqn", "a2c"])
def test_each_algorithm_trains_resumes_and_runs_on_a_rig(tmp_path, algo):
    rig, out = edited_rig(tmp_path / "rig", BRIEF), tmp_path / "run"
    first = train(rig, out, algo=algo, steps=5000, progress=False)
    assert train(rig, out, steps=first.steps + 1, resume=True, progress=False).steps > first.steps
    assert len(metadata_of(Policy(out)).spec.task.duty_levels) == (9 if algo == "dqn" else 0)
    assert run_policy(Policy(out), rig, virtual_port(rig), seconds=0.2).fault is None


def test_a_safety_reset_clears_the_rnn_state(tmp_path, cartpole, monkeypatch):
    rig = edited_rig(tmp_path / "rig", BRIEF)
    idle = {"memory": "lstm", "envs": 4, "learning_rate": 1e-12}  # so that only the shove resets
    train(rig, tmp_path, steps=1, settings=idle, progress=False)
    policy, blank, call = Policy(tmp_path), [], BoundNetwork.__call__

    def noting(network, observations):
        blank.append("state" not in network._inputs or not network._inputs["state"].any())
        return call(network, observations)

    monkeypatch.setattr(BoundNetwork, "__call__", noting)
    outcome = run_policy(policy, cartpole, virtual_port(cartpole, "shove@0.5"), seconds=10)
    assert outcome.resets == ["travel"]
    assert sum(blank) == 2
    assert len(blank) > 100


def test_several_rigs_share_one_run_until_a_return_holds(tmp_path):
    light = edited_rig(tmp_path / "light", BRIEF)
    heavy = edited_rig(tmp_path / "heavy", BRIEF | PAYLOAD, xml={"0.35": "7.0"})
    env = RigVecEnv([light, heavy], "swingup", 9, np.random.default_rng(0), episode_s=4)
    before = env.observe()[:, 7]
    for _ in range(3):
        env.step(np.ones((9, 1)))
    gained = env.observe()[:, 7] - before
    assert gained[:5].mean() > 2 * gained[5:].mean()
    keys = {"algo": "a2c", "stop_at_return": -1000, "steps": 1}
    result = train([light, heavy], tmp_path / "run", settings=keys, progress=False)
    assert result.solved is True
    assert metadata_of(Policy(result.policy)).rig.name == "light"
