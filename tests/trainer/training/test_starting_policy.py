import shutil

import numpy as np
import pytest

import sim
import trainer
from benchmarks.harness.rigs import rig_folder
from runtime import BadInput, Policy
from trainer.quantising import distil
from trainer.training import starting_policy

BRIEFLY = {"steps": 1, "progress": False, "settings": {"hand_over": False, "envs": 16}}
pytestmark = pytest.mark.usefixtures("small_evaluation")


def likeness(one, other, task):
    """The correlation of two policies' actions, in the first one's episodes."""
    envs, (one, other), pairs = sim.make_vec("cartpole", 8, task), map(Policy, (one, other)), []
    observations, _ = envs.reset(seed=0)
    for _ in range(100):
        pairs.append([one.act(observations).ravel(), other.act(observations).ravel()])
        observations, *_ = envs.step(pairs[-1][0])
    return np.corrcoef(np.hstack(pairs))[0, 1]


def test_a_run_with_another_reward_begins_as_the_old_one(tmp_path, trained_policy):
    folder = rig_folder(tmp_path / "rig", {"weight = -0.3": "weight = -3.0"})
    result = trainer.train(folder, tmp_path / "run", start_from=trained_policy.parent, **BRIEFLY)
    assert likeness(trained_policy, result.policy, "swingup") > 0.99
    assert (
        trainer.train(folder, tmp_path / "run", resume=True, steps=200, progress=False).steps > 200
    )
    with pytest.raises(BadInput, match="not both"):
        trainer.train(folder, tmp_path / "run", start_from=trained_policy, resume=True)


def test_a_lone_policy_file_is_imitated_in_its_own_task(tmp_path, balance_policy, monkeypatch):
    monkeypatch.setattr(starting_policy, "IMITATION_ROUNDS", 2)
    monkeypatch.setattr(starting_policy, "CRITIC_STEPS", 200)
    for name, value in (("RIGS", 32), ("UPDATES", 200), ("EPISODE_S", 1.0)):
        monkeypatch.setattr(distil, name, value)
    lone = shutil.copy(balance_policy, tmp_path / "lone.onnx")
    result = trainer.train("cartpole", tmp_path / "run", start_from=lone, **BRIEFLY)
    assert Policy(result.policy).task == "balance"
    assert likeness(lone, result.policy, "balance") > 0.8


def test_a_policy_that_cannot_be_taken_up_is_refused(tmp_path, trained_policy):
    with pytest.raises(BadInput, match="does not fit the rig"):
        trainer.train("furuta", tmp_path / "a", start_from=trained_policy, **BRIEFLY)
    with pytest.raises(BadInput, match="recurrent"):
        trainer.train(
            "cartpole", tmp_path / "b", start_from=trained_policy, settings={"memory": "gru"}
        )
    assert not list(tmp_path.glob("*/*.*t"))
