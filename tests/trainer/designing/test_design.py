import shutil

import numpy as np
import onnxruntime
import pytest

from benchmarks.harness.plants.cartpole import random_truth
from benchmarks.harness.plants.rig import HardRig, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.rigs import edited_rig, read_rows, rig_folder
from runtime import Policy
from runtime.cli import main
from runtime.policy.file import metadata_of
from trainer.designing import design


def test_a_designed_controller_swings_an_unknown_rig_up_and_keeps_it_still(tmp_path):
    truth = random_truth(2)
    hard, folder = HardRig(tmp_path / "truth", truth), user_folder(tmp_path / "rig", truth)
    status, lines = scripted(
        hard, "bringup", folder, "--out", tmp_path / "run", "--controller", "lqg"
    )
    assert (status, lines[-1]["designed"], lines[-1]["trials"]) == (0, True, 1)
    assert lines[-1]["success_rate"] >= 0.95
    assert not (tmp_path / "run/checkpoint.pt").exists()
    rows = [row for row in read_rows(tmp_path / "run/trial.csv") if row["phase"] == "policy"]
    places_m, duties = np.array([[r["cart_m"], r["drive_duty"]] for r in rows[-200:]], float).T
    assert places_m.std() < 0.008
    assert abs(places_m.mean()) < 0.015
    assert np.sqrt(np.mean(np.diff(duties) ** 2)) < 0.04


def test_plain_onnxruntime_runs_the_file(designed_policy):
    session = onnxruntime.InferenceSession(designed_policy)
    inputs = {node.name: np.zeros((3, node.shape[1]), np.float32) for node in session.get_inputs()}
    kinds = [feature.kind for feature in metadata_of(Policy(designed_policy)).features]
    leans_rad = np.array([-0.02, 0, 0.02])
    inputs["obs"][:, kinds.index("sin")] = np.sin(leans_rad)
    inputs["obs"][:, kinds.index("cos")] = np.cos(leans_rad)
    actions, _ = session.run(["action", "next_state"], inputs)
    assert np.sign(actions[:, 0]).tolist() == [-1, 0, 1]  # the cart goes under the pole


def test_a_design_replaces_a_design_but_never_a_trained_policy(tmp_path, policies, monkeypatch):
    brief = edited_rig(tmp_path / "rig", {"episode_s = 10": "episode_s = 1"}, template="servo")
    monkeypatch.setattr(design, "stillness_of", lambda evaluator: None)
    out = shutil.copytree(policies / "designed", tmp_path / "run")
    result = design.design(brief, out, "pid")
    assert result.success_rate > 0.9
    assert list(result.gains) == ["kp of arm", "ki of arm", "kd of arm"]
    assert Policy(out).task == "track"
    assert "Margins: gain -" in result.summary()
    assert main(["design", "cartpole", "--out", str(policies / "swingup")]) == 2


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("--q 1,2,3", 2, "has 3 numbers, but needs 4: one for each of cart, pole, cart.speed"),
        ("--q 1,1,1,1 --r 1,1", 2, "needs 1: one for each of drive"),
        ("--q 1,1,-1,1", 2, "no negative weight"),
        ("--r 0", 2, "only positive"),
        ("--q 1,2,x,4", 2, "Cannot read 'x'"),
        ("--q 1,1,1,1 --poles -1,-2,-3,-4", 2, "give one"),
        ("--poles -1,-2,-3,4", 2, "negative real parts"),
        ("--poles -1,-2,-3,-4+1j", 2, "in pairs"),
        ("--gains 1,2,3,4", 1, "unstable"),
        ("--controller pid --gains 1,2,3,4", 2, "kp of cart, ki of cart, kd of cart, kp of pole"),
        ("--controller pid --q 1,2,3,4", 2, "takes only --gains"),
    ],
)
def test_bad_wishes_are_named_and_nothing_is_written(tmp_path, capsys, args, status, message):
    assert main(["design", "cartpole", "--out", str(tmp_path / "run"), *args.split()]) == status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_rig_that_cannot_be_stabilised_is_told_why(tmp_path, capsys):
    """Its pole falls across the rail."""
    folder = rig_folder(tmp_path / "rig", xml={'axis="0 1 0"': 'axis="1 0 0"'})
    assert main(["design", str(folder), "--out", str(tmp_path / "run")]) == 2
    assert (
        "cannot be stabilised: no motor acts on the way in which pole falls"
        in capsys.readouterr().err
    )
    assert main(["design", "gripper", "--out", str(tmp_path / "run")]) == 2
    assert "holds an object" in capsys.readouterr().err
