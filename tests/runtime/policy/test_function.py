import math
import sys

import numpy as np
import pytest

from runtime import BadInput, RigFault
from runtime.policy.function import ControlFunction, FunctionController, load_function
from runtime.policy.opening import open_controller


def duties_for(given, rig):
    return ControlFunction(lambda reading: given, rig, None).duties(None)


@pytest.mark.parametrize(
    "given", [0.25, [0.25], np.float32(0.25), np.array([[0.25]]), {"drive": np.array([0.25])}]
)
def test_a_duty_may_come_in_any_usual_form(given, cartpole):
    assert duties_for(given, cartpole) == [250]


def test_duties_are_clipped_and_a_motor_that_is_left_out_brakes(cartpole):
    assert [duties_for(given, cartpole) for given in (10**400, -7, {})] == [[1000], [-1000], [0]]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "returned None, and must return a duty for each motor"),
        ([0.1, 0.2], r"returned \[0.1, 0.2\]"),
        ([], r"returned \[\]"),
        ([[0.1], 0.2], "must return a duty"),
        ("0.5", "returned '0.5'"),
        (1j, "returned 1j"),
        ({"drive": None}, "must return a duty"),
        ({"driv": 1}, "no motor; did you mean 'drive'"),
        (math.nan, r"non_finite_action \(drive\)"),
        (np.array([-np.inf]), "non_finite_action"),
    ],
)
def test_anything_else_is_a_fault_that_says_what_came(given, words, cartpole):
    with pytest.raises(RigFault, match=words):
        duties_for(given, cartpole)


def test_a_reading_has_speeds_over_lost_ticks_and_a_pole_that_starts_near_zero(cartpole):
    seen = []
    controller = FunctionController(ControlFunction(print, cartpole, None), seen.append)
    controller(7, [0, 1212], (), [5, 5])
    controller(9, [400, 1224], (), [5, 5])
    assert [reading.time_s for reading in seen] == [0, 0.04]
    assert seen[1].positions == pytest.approx({"cart": 0.02, "pole": math.tau / 50})
    assert seen[1].speeds == pytest.approx({"cart": 0.5, "pole": math.tau / 4})


def test_a_file_gives_a_function_or_an_object_and_may_import_its_neighbour(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour_of_mine.py").write_text("GAIN = 3")
    text = "from neighbour_of_mine import GAIN\nclass P:\n def __call__(s, r): return GAIN\n"
    (path := tmp_path / "mine.py").write_text(text + "class Q:\n def __init__(s, k): ...\n")
    assert load_function(f"{path}:P")(None) == 3
    for name, words in (("", "Name the function"), (":p", "no function 'p'"), (":Q", "arguments")):
        with pytest.raises(BadInput, match=words):
            load_function(f"{path}{name}")
    path.write_text("x = 1\ndef f(:")
    with pytest.raises(BadInput, match="line 2: SyntaxError"):
        load_function(f"{path}:f")


def test_a_function_needs_a_rig_and_a_policy_keeps_its_task(cartpole, trained_policy):
    with pytest.raises(BadInput, match="knows no rig"):
        open_controller(print, None)
    with pytest.raises(BadInput, match="is for the task swingup"):
        open_controller(trained_policy, cartpole, "balance")
