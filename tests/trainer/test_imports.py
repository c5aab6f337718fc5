import subprocess
import sys

import pytest

from benchmarks.harness.rigs import rig_folder
from tests.released.results import TESTS
from tests.trainer.brief import BRIEF

# Each command goes its whole way, on as few episodes as will do.
PROGRAM = """
import sys
from runtime.cli import main
from trainer.evaluation import episodes
from trainer.quantising import distil, quantise
from trainer.training.runs import gym, rigs
episodes.FINAL_EPISODES = quantise.FINAL_EPISODES = quantise.TEST_EPISODES = 8
quantise.ROUNDS, distil.EPISODE_S, gym.FINAL_STEPS = quantise.FIRST_TEST, 0.2, 1
rigs.RigRun.prepare_video = lambda run: None
for line in sys.argv[1:]:
    assert main(line.split()) in (0, 1), line
    assert "torch" not in sys.modules, line
import trainer.finetuning.finetune, trainer.sweeping.sweep, trainer.workflows.bringup
assert "torch" not in sys.modules
"""


@pytest.mark.parametrize(
    "lines",
    [
        ["train rig --steps 1", "train rig --steps 2 --resume", "quantise run --rig rig"],
        ["train Pendulum-v1 --algo sac --steps 1100"],
    ],
)
def test_plain_networks_need_no_torch(tmp_path, monkeypatch, lines):
    rig_folder(tmp_path / "rig", BRIEF)
    lines = [f"{line} --out {'run' if 'train' in line else 'small.onnx'}" for line in lines]
    lines += ["eval run --episodes 2", "report run --out report.html"]
    monkeypatch.setenv("PYTHONPATH", str(TESTS.parent))
    subprocess.run([sys.executable, "-c", PROGRAM, *lines], cwd=tmp_path, check=True, timeout=600)
    assert (tmp_path / "report.html").exists()
    assert (tmp_path / "small.onnx").exists() == any("quantise" in line for line in lines)
