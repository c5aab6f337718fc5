"""Files from torch's exporter, used as Stable-Baselines3's guide and rsl_rl use it."""

import json

import numpy as np
import onnx
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import nn

from benchmarks.harness.rigs import edited_rig, last_json
from runtime import BadInput, Policy
from runtime.cli import main
from runtime.policy.network import Network
from trainer.exporting.plain_onnx import PlainModel
from trainer.networks.spaces import Spaces

pytestmark = pytest.mark.filterwarnings("ignore")
OBSERVATIONS = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)
HOPELESS = {"episode_s = 10": "episode_s = 0.2", "from_s = 5": "from_s = 0"}
SPACES, LEVELS = Spaces((7,), 1), Spaces((7,), 1, choices=3)


class Wrapped(nn.Module):
    def __init__(self, actions, deterministic=True):
        super().__init__()
        torch.manual_seed(0)
        self.policy = ActorCriticPolicy(Box(-9, 9, (7,)), actions, lambda _: 0.0)
        self.policy.action_net.weight.data *= 200
        self.deterministic = deterministic

    def forward(self, observation):
        return self.policy(observation, deterministic=self.deterministic)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        torch.manual_seed(0)
        self.rnn, self.head = kind(7, 5, num_layers=2), nn.Linear(5, 1)

    def forward(self, observation, *state):
        x, after = self.rnn(observation.unsqueeze(0), state if len(state) > 1 else state[0])
        return self.head(x.squeeze(0)), *(after if len(state) > 1 else [after])


def written(folder, module, *inputs, **options):
    inputs = inputs or (torch.zeros(1, 7),)
    torch.onnx.export(module, inputs, path := folder / "model.onnx", dynamo=False, **options)
    return path


def network(path, spaces=SPACES):
    graph = PlainModel(path).graph(spaces, None)
    onnx.checker.check_model(graph, full_check=True)
    return Network(graph.SerializeToString())


@pytest.mark.usefixtures("small_evaluation")
def test_a_plain_file_is_normalised_clipped_tested_and_run(tmp_path, capsys):
    rig, out = edited_rig(tmp_path / "rig", HOPELESS).folder, str(tmp_path / "p.onnx")
    module = Wrapped(Box(-1, 1, (1,)))
    path = written(tmp_path, module, opset_version=17, input_names=["input"])
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    run = ["--rig", rig, "--port", "virtual", "--seconds", "0.1", "--json", "--yes"]
    assert main(["run", str(path), *run]) == 2
    assert "`poise export" in last_json(capsys.readouterr().out)["error"]

    (statistics := tmp_path / "s.json").write_text(json.dumps({"mean": [1] * 7, "var": [4] * 7}))
    export = ["export", str(path), "--rig", rig, "--normaliser", str(statistics), "--out"]
    assert main([*export, str(path)]) == 2
    assert main([*export, out]) == 0
    assert "too poor to run on a rig" in capsys.readouterr().out
    expected = module(torch.tensor(OBSERVATIONS - 1) / 2)[0].detach().numpy()
    assert np.abs(expected).max() > 1 > np.abs(expected).min()
    assert Policy(out).act(OBSERVATIONS) == pytest.approx(expected.clip(-1, 1), abs=1e-5)
    assert main(["run", out, *run]) == 0
    with pytest.raises(BadInput, match="already"):
        PlainModel(tmp_path / "p.onnx")


@pytest.mark.parametrize(("opset", "kind"), [(9, torch.float32), (11, torch.float64), (20, None)])
def test_any_opset_and_a_fixed_batch_serve_for_a_batch(tmp_path, opset, kind):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(7, 8), nn.Tanh(), nn.Linear(8, 1), nn.Tanh()).to(kind)
    names = {"input_names": ["obs"], "output_names": ["action"]}
    path = written(tmp_path, module, torch.zeros(1, 7, dtype=kind), opset_version=opset, **names)
    expected = module(torch.tensor(OBSERVATIONS, dtype=kind)).detach().numpy()
    assert network(path)(OBSERVATIONS) == pytest.approx(expected, abs=1e-5)


def test_a_choice_may_be_given_or_left_as_logits(tmp_path):
    chooser, logits = Wrapped(Discrete(3)), nn.Linear(7, 3)
    observations = torch.tensor(OBSERVATIONS)
    for module, expected in (
        (chooser, chooser(observations)[0]),
        (logits, logits(observations).argmax(1)),
    ):
        chosen = network(written(tmp_path, module), LEVELS)(OBSERVATIONS)
        assert chosen[:, 0].tolist() == expected.tolist()


@pytest.mark.parametrize(("kind", "parts"), [(nn.GRU, 1), (nn.LSTM, 2)])
def test_a_recurrent_state_is_kept_for_each_rig(tmp_path, kind, parts):
    module, state = Recurrent(kind), [torch.zeros(2, 10, 5) for _ in range(parts)]
    first = [torch.zeros(2, 1, 5) for _ in range(parts)]
    imported = network(written(tmp_path, module, torch.zeros(1, 7), *first, opset_version=18))
    for observations in OBSERVATIONS.reshape(5, 10, 7):
        expected, *state = module(torch.tensor(observations), *state)
        assert imported(observations) == pytest.approx(expected.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("module", "shapes", "message"),
    [
        (lambda: nn.Linear(3, 1), [(1, 3)], "takes 3 numbers, and this rig's task gives 7"),
        (lambda: nn.Linear(7, 2), [(1, 7)], "other actions"),
        (lambda: Wrapped(Discrete(3)), [(1, 7)], "other actions"),
        (lambda: Wrapped(Box(-1, 1, (1,)), False), [(1, 7)], "deterministic=True"),
        (lambda: nn.CosineSimilarity(), [(1, 7), (1, 7)], "no recurrent state"),
    ],
)
def test_a_model_of_something_else_is_refused(tmp_path, module, shapes, message):
    with pytest.raises(BadInput, match=message):
        network(written(tmp_path, module(), *map(torch.zeros, shapes)))


def test_a_cut_file_is_refused(tmp_path):
    whole = (path := written(tmp_path, nn.Linear(7, 1))).read_bytes()
    for length in range(0, len(whole) - 4, 13):
        path.write_bytes(whole[:length])
        with pytest.raises(BadInput, match="no ONNX model"):
            PlainModel(path)
