import json

import mujoco
import numpy as np
import pytest
from scipy.io import loadmat

import sim
from benchmarks.harness.rigs import last_json
from runtime.cli import main
from tests.released.results import TESTS

IDENTIFIED = TESTS / "stored/1/rig"


def test_the_files_hold_the_fitted_rig(tmp_path, capsys):
    assert main(["model", str(IDENTIFIED), "--out", str(tmp_path), "--json"]) == 0
    result, linear = last_json(capsys.readouterr().out), sim.linearise(IDENTIFIED)
    assert result["identified"]
    assert result["poles"][0] == [linear.poles[0].real, 0]
    stored, mat = (
        json.loads((tmp_path / "linear.json").read_text()),
        loadmat(tmp_path / "linear.mat"),
    )
    for key, matrix in zip(
        ["A", "B", "Ad"], [linear.a, linear.b, linear.discrete().a], strict=True
    ):
        assert np.array_equal(stored[key], matrix)
        assert np.array_equal(mat[key], matrix)
    assert [name.item() for name in mat["states"].ravel()] == stored["states"] == [*linear.states]

    model = mujoco.MjModel.from_xml_path(str(tmp_path / "plant.xml"))
    model.dof_frictionloss[:], model.opt.timestep = 0, 1e-6
    a, b = np.zeros((4, 4)), np.zeros((4, 1))
    mujoco.mjd_transitionFD(model, mujoco.MjData(model), 1e-4, True, a, b, None, None)
    assert (a - np.eye(4)) / 1e-6 == pytest.approx(linear.a, rel=1e-3, abs=1e-2)
    assert b / 1e-6 == pytest.approx(linear.b, rel=1e-3, abs=1e-2)
    assert 0.3 < model.joint("cart").range[1] < 0.6


def test_it_prints_the_poles_and_refuses_what_it_cannot_read(tmp_path, capsys):
    assert main(["model", "stepper_furuta", "--out", str(tmp_path)]) == 0
    assert "unstable: an error doubles in 76.8 ms" in capsys.readouterr().out
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "plant.xml")).na == 1
    assert main(["model", "furuta", "--out", str(tmp_path), "--at", "pole"]) == 2
    assert "like pole=3.14" in capsys.readouterr().err
