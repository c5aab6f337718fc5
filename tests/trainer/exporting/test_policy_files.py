import json

import numpy as np
import onnx
import pytest

from runtime import Policy
from trainer.networks.actors import GaussianActor
from trainer.networks.spaces import Spaces
from trainer.training.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def actor(trained_policy):
    weights = Checkpoint(trained_policy.with_name("checkpoint.pt")).weights
    actor = GaussianActor(Spaces((7,), 1), (32, 32), np.random.default_rng(0))
    actor.load({name: weights[f"deployed.{name}"] for name in actor.arrays()})
    return actor


@pytest.mark.parametrize("scale", [0.0, 1e-30, 0.01, 1.0, 10.0, 1e6, 1e37, "mixed"])
def test_onnx_matches_the_actor(trained_policy, actor, scale):
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(20_000, 7))
    if scale == "mixed":
        scale = rng.choice([0, 0.1, 1, 100, 1e30, np.inf], observations.shape)
    observations = (observations * scale).astype(np.float32)
    expected = actor(observations)
    assert np.abs(Policy(trained_policy).act(observations) - expected).max() <= 1e-5
    assert np.abs(expected).max() <= 1


def test_the_file_stands_alone_and_says_what_it_needs(trained_policy):
    model = onnx.load_from_string(trained_policy.read_bytes())
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [17])
    assert [end.name for end in (*model.graph.input, *model.graph.output)] == ["obs", "action"]
    (entry,) = model.metadata_props
    metadata = json.loads(entry.value)
    assert (metadata["format"], metadata["rate_hz"], metadata["rig"]["folder"]) == (1, 50, None)
    units = [feature["unit"] for feature in metadata["features"]]
    assert units[:5] == ["m", "m/s", "1", "1", "rad/s"]
    assert metadata["rig"]["settings"]["randomise"]["delay_s"] == [0.002, 0.025]
    assert metadata["evaluation"]["success_rate"] >= 0.95
    assert metadata["provenance"]["seed"] == 0
