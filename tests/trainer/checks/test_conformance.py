import re

import pytest

from benchmarks.harness.rigs import edited_rig, last_json, rig_folder
from runtime import load_rig
from runtime.cli import main
from runtime.rig.templates import template_names
from sim.envs.batch import RigBatchEnv
from trainer.checks import conformance
from trainer.checks.conformance import Subject

EVERY_TASK = [(name, task) for name in template_names() for task in load_rig(name).settings.tasks]
LOSSY = {"[0.0, 0.04]": "[0.15, 0.15]"}
REWARD = '{ term = "success", weight = 1.0 }'


def problems(rig, task=None):
    return {v.check: v.problem for v in conformance.check_rig(rig, task).checks if v.problem}


@pytest.mark.parametrize(("template", "task"), EVERY_TASK)
def test_every_task_of_every_template_conforms(template, task):
    assert problems(load_rig(template), task) == {}


@pytest.mark.parametrize(
    ("template", "settings"),
    [
        ("servo", "history = 4\naction_repeat = 3"),
        ("servo", "duty_levels = [-0.4, -0.1, 0, 0.1, 0.4]"),
        ("servo", "duty_levels = [-0.3, -0.1, 0, 0.1, 0.3]\nstepped = true\naction_repeat = 2"),
        ("gripper", "duty_levels = [-0.3, 0, 0.1, 0.3]"),
    ],
)
def test_so_does_each_setting_that_travels_in_the_policy_file(tmp_path, template, settings):
    edits = LOSSY | {"history = ": f"{settings}\n#", "pushes_": "noise_counts = [0, 2]\npushes_"}
    assert problems(edited_rig(tmp_path, edits, template=template)) == {}


def test_a_joint_that_nothing_moves_is_found(tmp_path):
    stuck = {'frictionloss="0.0001"': 'frictionloss="50"'}
    rig = edited_rig(tmp_path, {"turn = 1200": "turn = 16", "= 40": "= 40\ncoupled = false"}, stuck)
    assert "never change the sin of pole" in conformance.signals(Subject(rig, "swingup"))


def test_a_reversal_that_would_pass_for_a_jam_is_found_with_its_remedy(tmp_path):
    coarse = {"turn = 3200": "turn = 200", "breakaway_duty = 0.55": "breakaway_duty = 0.2"}
    problem = conformance.stall_guard(
        Subject(edited_rig(tmp_path / "a", coarse, template="servo"), "track")
    )
    raised = {"duty = 0.2": f"duty = {re.search(r'drive to ([.0-9]+),', problem)[1]}"}
    rig = edited_rig(tmp_path / "b", coarse | raised, template="servo")
    assert conformance.stall_guard(Subject(rig, "track")) is None


def test_a_lopsided_rig_is_found(tmp_path):
    rig = edited_rig(tmp_path, xml={"0 0 0 0 0 0.40": "0 0 0 0.05 0 0.40"})
    assert "motion of" in conformance.mirror(Subject(rig, "swingup"))


@pytest.mark.parametrize(
    ("code", "check"),
    [
        ("import random\npay = lambda s: random.random() + s.time_s", "determinism"),
        ("pay = lambda s: s.positions['arm']", "mirror"),
    ],
)
def test_a_users_function_is_checked_from_the_command_line(
    tmp_path, capsys, monkeypatch, code, check
):
    monkeypatch.setattr(conformance, "STEPS", 30)
    monkeypatch.setattr(conformance, "PARITY_TICKS", 40)
    rig_folder(tmp_path, {REWARD: '{ function = "task.py:pay", weight = 1 }'}, template="servo")
    (tmp_path / "task.py").write_text(code)
    assert main(["check", str(tmp_path), "--json"]) == 1
    verdicts = last_json(capsys.readouterr().out)["checks"]
    failed = [verdict["check"] for verdict in verdicts if verdict["problem"]]
    assert check in failed
    assert "signals" not in failed


def test_training_that_differs_from_deployment_is_found(monkeypatch):
    monkeypatch.setattr(RigBatchEnv, "observe", lambda self: 1.05 * self.host.observe())
    assert "the virtual board" in conformance.deployment(Subject(load_rig("servo"), "track"))
