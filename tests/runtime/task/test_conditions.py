"""A user's terms, from rig.toml to their verdicts in simulation and on a running rig."""

import numpy as np
import pytest

import sim
from benchmarks.harness.rigs import edited_rig, run_policy, virtual_port
from runtime import BadInput, Policy
from runtime.control.run import PolicyRun
from runtime.policy.compatibility import check_compatible
from runtime.policy.file import metadata_of
from runtime.task.conditions import TERMINATIONS, Conditions, termination_due
from runtime.task.state import TaskState
from tests.laws import SERVO, write_linear_policy
from trainer import train
from trainer.checks import conformance
from trainer.evaluation.episodes import evaluate_policy

SUCCESS = 'success = { goal = "angle", within_deg = 5, from_s = 0.5 }'
END = 'end = { goal = "angle", beyond_deg = 45, for_s = 0.2 }'
REWARD = '{ term = "success", weight = 1.0 }'


def servo(folder, edits, code=None):
    rig = edited_rig(folder, edits, template="servo")
    if code is not None:
        (folder / "task.py").write_bytes(code.encode("utf-8-sig").replace(b"\n", b"\r\n"))
    return rig


def state(time_s=0.0, position=0.0, speed=0.0, goal=0.0):
    now, q, v, g = (np.array([value]) for value in (time_s, position, speed, goal))
    return TaskState(now, {"arm": q}, {"arm": v}, {"angle": g}, {"drive": 0 * q})


def test_each_success_term_has_its_own_verdict(tmp_path):
    terms = (
        '{ goal = "angle", within_deg = 6 }, { joint = "arm", within_rad_s = 1 }, { joint = "arm" }'
    )
    rig = servo(tmp_path, {SUCCESS: f"success = [{terms}]"})
    conditions = Conditions(rig, rig.task(None))
    assert conditions.on_target(state(position=0.2, speed=-2, goal=0.3)).tolist() == [[1, 0, 1]]
    assert conditions.on_target(state(position=-0.3, speed=0.5, goal=0.3)).tolist() == [[0, 1, 0]]


def test_an_ending_waits_for_its_time_and_starts_again_after_a_break(tmp_path):
    rig = servo(tmp_path, {})
    conditions = Conditions(rig, rig.task(None))
    moments = [(0.0, 1), (0.1, 1), (0.15, 0), (0.2, 1), (0.38, 1), (0.4, 1)]
    since_s, terminations = [np.inf], []
    for time_s, goal in moments:
        values = conditions.values.of(state(goal=goal))[:, 0]
        due = termination_due(conditions.ends, since_s, values, conditions.weights, time_s)
        terminations.append(TERMINATIONS[due])
    assert terminations == [""] * 5 + ["episode_end"]


@pytest.mark.parametrize(
    ("edits", "complaint"),
    [
        ({SUCCESS: 'success = { goal = "angel" }'}, "did you mean 'angle'"),
        ({SUCCESS: 'success = { joint = "arm", within_m = 1 }'}, "use within_deg"),
        ({SUCCESS: 'success = { joint = "arm", within_deg = 1, within_rad_s = 1 }'}, "of its own"),
        ({"beyond_deg": "beyond_rad"}, "did you mean 'beyond_deg'"),
        ({SUCCESS: "success = []"}, "between 1 and 64"),
        ({SUCCESS: "success = { from_s = 1 }"}, "one of joint, goal and function"),
        ({END: 'end = { function = "../evil.py:f" }'}, "a file of the rig's folder"),
        ({REWARD: '{ term = "succes", weight = 1 }'}, "did you mean 'success'"),
        ({REWARD: '{ term = "grip", weight = 1 }'}, "needs a grasp"),
        ({REWARD: '{ term = "at_goal", weight = 1 }'}, "takes a goal"),
        ({"width_rad": "width_m"}, "use width_rad"),
        ({"[-1.3, 1.3]": "[-1.7, 1.7]"}, "passes the travel guard"),
        ({"[-1.3, 1.3]": "[0, 1.3]"}, "leave out mirror"),
        ({'["arm"]': '["leg"]'}, "no joint 'leg'"),
        ({"history = 3": "history = 16\naction_repeat = 4"}, "under 64"),
        ({"history = 3": "duty_levels = [1, 0, -1]"}, "lowest first"),
        ({"history = 3": "duty_levels = [-1, 1]\nstepped = true"}, "start from 0"),
        ({"history = 3": "duty_levels = [-1, 1]", "max_duty = 1.0": "max_duty = 0.9"}, "max_duty"),
        ({"[0.0, 0.12]": "[0.12, 0.0]"}, "swap them"),
    ],
)
def test_an_unsound_task_is_refused_with_its_cause(tmp_path, edits, complaint):
    with pytest.raises(BadInput, match=complaint):
        servo(tmp_path, edits)


def test_a_grip_must_stay_below_the_stall_guard(tmp_path):
    with pytest.raises(BadInput, match="breakaway_duty above max_grip_duty"):
        edited_rig(tmp_path, {"breakaway_duty = 0.55": "breakaway_duty = 0.4"}, template="gripper")


def test_a_payload_on_an_unknown_body_is_refused(tmp_path):
    with pytest.raises(BadInput, match="did you mean 'holder'"):
        sim.make(servo(tmp_path, {"holder =": "holdr ="}))


def test_functions_pay_judge_and_end(tmp_path):
    edits = {
        REWARD: '{ function = "task.py:pay", weight = 1000 }',
        SUCCESS: 'success = { function = "task.py:won" }',
        END: 'end = { function = "task.py:late" }',
    }
    code = "pay = lambda s: 2\nwon = lambda s: True\nlate = lambda s: s.duties['drive'] < -0.2\n"
    env = sim.make(servo(tmp_path, edits | {"episode_s = 10": "episode_s = 0.1"}, code))
    env.reset(seed=0)
    steps = [env.step([0.0]) for _ in range(5)]
    assert steps[0][1] == pytest.approx(2000, abs=2)
    _, _, terminated, truncated, info = steps[-1]
    assert terminated is False
    assert truncated is True
    assert info == {"is_success": True, "fault": None}
    env.reset()
    _, _, terminated, truncated, _ = env.step([-0.5])
    assert terminated is True
    assert truncated is False


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (None, "Cannot read .*task.py"),
        ("def pay(:\n", "task.py, line 1: SyntaxError"),
        ("def pays(s): pass\n", "did you mean 'pays'"),
        ("import sys\nsys.exit()\n", "line 2: SystemExit"),
        ("def pay(s):\n    return s.positions['arms']\n", "(?s)line 2: KeyError.*mean 'arm'"),
        ("def pay(s):\n    return 1 if s.time_s > 1 else 0\n", "values are arrays"),
        ("def pay(s):\n    s.positions['arm'][:] = 0\n", "read-only"),
        ("def pay(s): pass\n", "must return a finite number.*None"),
        ("def pay(s): return [1, 2, 3]\n", "for each rig"),
        ("def pay(s): return 'much'\n", "for each rig"),
        ("def pay(s): return s.time_s.max()\n", "element by element"),
    ],
)
def test_a_broken_function_is_named_with_its_line(tmp_path, code, complaint):
    rig = servo(tmp_path, {REWARD: '{ function = "task.py:pay", weight = 1 }'}, code)

    def step():
        envs = sim.make_vec(rig, 2)
        envs.reset()
        envs.step(np.zeros(2))

    with pytest.raises(BadInput, match=complaint):
        step()


def test_a_function_ends_an_episode_on_the_rig_but_never_comes_from_a_policy_file(tmp_path):
    code = "def late(s):\n    return s.time_s > 1\n"
    rig = servo(tmp_path / "rig", {END: 'end = { function = "task.py:late" }'}, code)
    policy = Policy(write_linear_policy(tmp_path / "p.onnx", rig, *SERVO))
    assert run_policy(policy, rig, virtual_port(rig), seconds=2).resets == ["episode_end"]
    with pytest.raises(BadInput, match="which holds it, as `rig`"):
        evaluate_policy(policy, episodes=1)
    other = servo(tmp_path / "other", {"tasks.track": "tasks.t", '"track"': '"t"'}, code)
    with pytest.raises(BadInput, match=r"no tasks\.track"):
        check_compatible(metadata_of(policy), other)


def test_an_ending_that_could_never_come_is_refused(tmp_path):
    with pytest.raises(BadInput, match="never beyond 180"):
        edited_rig(tmp_path, {"beyond_deg = 15": "beyond_deg = 270"})


@pytest.mark.parametrize("body", ["1 / 0", "s.positions['nope'] > 1"])
def test_a_function_that_fails_at_rest_moves_nothing(tmp_path, law_policies, body):
    rig = servo(tmp_path, {END: 'end = { function = "task.py:late" }'}, f"late = lambda s: {body}")
    port = virtual_port(rig)
    with pytest.raises(BadInput, match=r"ZeroDivisionError|KeyError"):
        run_policy(Policy(law_policies["servo"]), rig, port, seconds=1)
    assert not any(port.rig.duty_log)


def test_a_run_does_not_resume_with_other_code(tmp_path):
    edits = {REWARD: '{ function = "task.py:pay", weight = 1 }'}
    rig = servo(
        tmp_path / "rig", edits | {"episode_s = 10": "episode_s = 1"}, "pay = lambda s: s.time_s"
    )
    train(rig, tmp_path / "run", steps=1, progress=False)
    (tmp_path / "rig/task.py").write_text("pay = lambda s: -s.time_s")
    with pytest.raises(BadInput, match="another Python file"):
        train(rig, tmp_path / "run", resume=True, progress=False)


@pytest.mark.parametrize("guard", ["", "'wobble' in s.positions and "])
def test_an_ending_that_reads_a_joint_with_no_sensor_is_reported(tmp_path, caplog, guard):
    flap = '<body><joint name="wobble"/><geom size="0.01" mass="0.01"/></body></worldbody>'
    edits = {END: 'end = { function = "task.py:fell" }'}
    rig = edited_rig(tmp_path, edits, {"</worldbody>": flap}, template="servo")
    code = f"def fell(s):\n    return {guard}abs(s.positions['wobble']) > 0.6\n"
    (tmp_path / "task.py").write_text(code)
    PolicyRun(Policy(write_linear_policy(tmp_path / "p.onnx", rig, *SERVO)), rig)
    for said in (caplog.text, conformance.endings(conformance.Subject(rig, "track")) or ""):
        assert ("No sensor gives wobble" in said) == (not guard)
    assert conformance.endings in conformance.CHECKS
