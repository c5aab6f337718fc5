import numpy as np
import pytest
import torch

from tests.released.results import TESTS
from trainer.training.checkpoint import Checkpoint
from trainer.training.train import new_run


def restored(run):
    """What torch stored, and the learner that it becomes."""
    checkpoint = Checkpoint(path := TESTS / "stored" / run / "checkpoint.pt")
    (run := new_run(checkpoint.job, checkpoint.job.rigs, path.parent, checkpoint)).close()
    return torch.load(path), run.learner


def numbers(arrays):
    return np.sort(np.concatenate([np.ravel(array) for array in arrays]))


@pytest.mark.parametrize(
    "run", ["1/run", "2/dqn", "2/lstm", "2/sac", "3/run", "algorithms/options"]
)
def test_no_weight_or_moment_is_lost(run):
    old, learner = restored(run)
    weights = (v for name, v in old["weights"].items() if not name.startswith("online.actor"))
    assert (numbers(learner.arrays().values()) == numbers(weights)).all()
    optimisers = old.get("optimisers") or [old["optimiser"]]
    states = [state for optimiser in optimisers for state in optimiser["state"].values()]
    adams = [adam for adam in learner.optimisers.values() if len(adam.mean)]
    assert (numbers(a.mean for a in adams) == numbers(s["exp_avg"] for s in states)).all()
    assert (numbers(a.square for a in adams) == numbers(s["exp_avg_sq"] for s in states)).all()
    assert {adam.steps[0] for adam in adams} == {int(state["step"]) for state in states}


def test_each_moment_and_axis_stays_with_its_weight():
    old, learner = restored("3/run")
    (optimiser,), adam = old["optimisers"], learner.optimisers["critic.body"]
    weight, bias = (optimiser["state"][index]["exp_avg"].numpy() for index in (7, 8))
    assert (adam.layers.matrices(adam.mean)[0] == np.vstack([weight.T, bias])).all()
    assert (adam.whitening.axes[:400] == optimiser["axes"][3][0].numpy().ravel()).all()

    old, learner = restored("2/sac")
    weight, bias = (old["optimisers"][0]["state"][index]["exp_avg"][1] for index in (0, 2))
    adam = learner.optimisers["critics.1"]
    assert (adam.layers.matrices(adam.mean)[0] == np.vstack([weight, bias])).all()
    assert (learner.critics[1].arrays()["1"][:-1] == old["weights"]["critics.weights.1"][1]).all()
    assert (learner.replay.newest().rewards == old["replay"][2].numpy()).all()
