import io
import json
import pickle
import re
import shutil
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import sim
from benchmarks.harness.rigs import edited_rig, last_json
from runtime import BadInput, Policy
from runtime.cli import main
from runtime.policy.network import Network
from tests.trainer.brief import BRIEF
from tests.trainer.training.test_train import Marker
from trainer.exporting.stable_baselines import SavedModel
from trainer.networks.spaces import Spaces
from trainer.training.export import export_saved

LEVELS = {"[tasks.swingup]": "[tasks.swingup]\nduty_levels = [-1, 0, 1]"}
OBSERVATIONS = np.random.default_rng(0).normal(size=(200, 7)).astype(np.float32)


@pytest.fixture
def rig(tmp_path):
    return edited_rig(tmp_path / "rig", BRIEF)


def saved(folder, kind, env, **options):
    model = kind("MlpPolicy", env, seed=0, **options)
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter += 0.1 * torch.randn(parameter.shape)
    model.save(folder / "model.zip")
    return model, folder / "model.zip"


@pytest.mark.parametrize(
    ("kind", "levels", "options"),
    [
        (PPO, False, {}),
        (PPO, True, {"policy_kwargs": {"activation_fn": torch.nn.ELU, "net_arch": [8, 9, 10]}}),
        (PPO, False, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (A2C, False, {"policy_kwargs": {"net_arch": []}}),
        (SAC, False, {"buffer_size": 10}),
        (SAC, False, {"buffer_size": 10, "use_sde": True, "policy_kwargs": {"clip_mean": 0.5}}),
        (SAC, False, {"buffer_size": 10, "policy_kwargs": {"activation_fn": torch.nn.Tanh}}),
        (TD3, False, {"buffer_size": 10, "policy_kwargs": {"net_arch": [16, 8]}}),
        (DDPG, False, {"buffer_size": 10, "policy_kwargs": {"net_arch": []}}),
    ],
)
@pytest.mark.usefixtures("small_evaluation")
def test_a_zip_becomes_a_policy_that_acts_alike_and_runs(tmp_path, capsys, kind, levels, options):
    rig, out = edited_rig(tmp_path / "rig", BRIEF | (LEVELS if levels else {})), tmp_path / "p.onnx"
    model, path = saved(tmp_path, kind, sim.make(rig), **options)
    assert main(["export", str(path), "--rig", rig.folder, "--out", str(out)]) == 0
    expected = model.predict(OBSERVATIONS, deterministic=True)[0]
    assert np.ptp(expected) > 0.1
    assert Policy(out).act(OBSERVATIONS) == pytest.approx(expected, abs=1e-4)
    if not options:
        run = ["run", str(out), "--rig", rig.folder, "--port", "virtual", "--seconds", "0.1"]
        capsys.readouterr()
        assert main([*run, "--json", "--yes"]) == 0
        assert last_json(capsys.readouterr().out)["ticks"] == 5


@pytest.mark.parametrize("observations_too", [True, False])
@pytest.mark.usefixtures("small_evaluation")
def test_vecnormalize_is_noticed_and_its_statistics_go_into_the_graph(
    tmp_path, rig, observations_too
):
    env = VecNormalize(DummyVecEnv([lambda: sim.make(rig)]), norm_obs=observations_too)
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0).learn(16)
    model.save(path := tmp_path / "model.zip")
    out, statistics = tmp_path / "p.onnx", tmp_path / "statistics.json"
    with pytest.raises(BadInput, match="--normaliser"):
        export_saved(path, out, rig, None, None)
    names = ("mean", "var") if observations_too else ()
    statistics.write_text(json.dumps({name: getattr(env.obs_rms, name).tolist() for name in names}))
    export_saved(path, out, rig, None, statistics)
    expected = model.predict(env.normalize_obs(OBSERVATIONS), deterministic=True)[0]
    assert Policy(out).act(OBSERVATIONS) == pytest.approx(expected, abs=1e-5)


def test_other_models_are_refused(tmp_path, rig):
    levelled = sim.make(edited_rig(tmp_path / "levelled", LEVELS))
    for kind, env, options, message in [
        (PPO, gymnasium.make("Pendulum-v1"), {}, r"shape \[3\]"),
        (PPO, levelled, {}, "other actions"),
        (
            PPO,
            gymnasium.wrappers.RescaleAction(sim.make(rig), np.float32(0), np.float32(1)),
            {},
            "other actions",
        ),
        (PPO, sim.make(rig), {"policy_kwargs": {"activation_fn": torch.nn.Mish}}, "Mish"),
        (DQN, levelled, {"buffer_size": 10}, "not of PPO"),
    ]:
        with pytest.raises(BadInput, match=message):
            export_saved(
                saved(tmp_path, kind, env, **options)[1], tmp_path / "p.onnx", rig, None, None
            )
    assert not (tmp_path / "p.onnx").exists()


def test_a_damaged_zip_is_refused_and_never_unpickled(tmp_path, rig):
    path = saved(tmp_path, PPO, sim.make(rig))[1]
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    with zipfile.ZipFile(path) as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        bad.writestr("data", good.read("data"))
        bad.writestr("policy.pth", pickle.dumps(Marker(tmp_path / "ran"), protocol=2))
    for data in [
        (tmp_path / "bad.zip").read_bytes(),
        *(whole[:n] for n in rng.integers(len(whole) - 30, size=20)),
    ]:
        path.write_bytes(data)
        with pytest.raises(BadInput, match="is no Stable-Baselines3 model"):
            export_saved(path, tmp_path / "p.onnx", rig, None, None)
    assert not (tmp_path / "ran").exists()


def rezipped(path, edit):
    with zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read("data"))
        weights = torch.load(io.BytesIO(archive.read("policy.pth")), weights_only=True)
    torch.save(edit(data, weights) or weights, tensors := io.BytesIO())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", json.dumps(data))
        archive.writestr("policy.pth", tensors.getvalue())


def test_an_old_zip_is_read_or_called_too_old(tmp_path, rig):
    def as_version_1_0(data, weights):
        data["observation_space"]["shape"] = data["observation_space"].pop("_shape")
        moves = {"policy_net.0": "shared_net.0", "policy_net.2": "policy_net.0"}
        return {re.sub("policy_net.[02]", lambda m: moves[m[0]], k): v for k, v in weights.items()}

    model, path = saved(tmp_path, PPO, sim.make(rig))
    rezipped(path, as_version_1_0)
    network = Network(SavedModel(path).graph(Spaces((7,), 1), None).SerializeToString())
    expected = model.predict(OBSERVATIONS, deterministic=True)[0]
    assert network(OBSERVATIONS) == pytest.approx(expected, abs=1e-4)
    rezipped(path, lambda data, weights: data["policy_class"].clear())
    with pytest.raises(BadInput, match="too old"):
        SavedModel(path)


def test_a_run_is_exported_from_its_checkpoint_alone(tmp_path, trained_policy):
    shutil.copy(trained_policy.with_name("checkpoint.pt"), tmp_path)
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "again.onnx")]) == 0
    assert (tmp_path / "again.onnx").read_bytes() == trained_policy.read_bytes()
