"""A user's control function on a rig, and what a page may change during a run."""

import math
import signal
import threading

import numpy as np
import pytest

import runtime
from benchmarks.harness.rigs import rig_folder, run_policy, virtual_port
from runtime import BadInput, Policy, RigFault
from runtime.api import connection
from runtime.control import agents
from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.policy.function import ControlFunction
from runtime.sinks import Sink
from tests.laws import designed_servo


@pytest.fixture
def servo(tmp_path, monkeypatch):
    """A folder whose rig needs no homing to speak of, and the virtual rig behind every port."""
    folder = rig_folder(tmp_path / "rig", {'home = "stop"': 'home = "here"'}, template="servo")
    port = virtual_port(runtime.load_rig(folder))
    monkeypatch.setattr(connection, "open_port", lambda name, rig: port)
    return folder, port


def raises(reading):
    return 1 / 0


def hangs(reading):
    while True:
        pass


def is_interrupted(reading):
    try:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(1)
    except KeyboardInterrupt:  # which must not keep the run going
        return 0.3


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (raises, RigFault, r"raised ZeroDivisionError: .*, at line \d+ of test_functions.py"),
        (hangs, RigFault, r"has hung for 1 s, at line \d+ of test_functions.py"),
        (lambda reading: math.nan, RigFault, "gave nan"),
        (lambda reading: [0.1, 0.2], RigFault, "must return a duty for each motor"),
        (is_interrupted, KeyboardInterrupt, None),
    ],
)
def test_a_function_that_goes_wrong_leaves_the_motor_off(
    servo, tmp_path, monkeypatch, mistake, error, words
):
    (folder, port), wrong_at_ms = servo, []
    if mistake is is_interrupted and not hasattr(signal, "pthread_kill"):
        pytest.skip("it signals a thread")

    def controller(reading):
        if reading.time_s < 0.1:
            return 0.3
        wrong_at_ms.append(port.rig.now_ms)
        return mistake(reading)

    monkeypatch.setattr(agents, "HUNG_S", 1.0 if mistake is hangs else 60.0)
    with runtime.connect(folder, "virtual") as rig:
        with pytest.raises(error, match=words) as raised:
            rig.run(controller, seconds=1, log=tmp_path / "log.csv")
        assert port.rig.duties == [0]  # before the block has ended
        log = runtime.load_recording(tmp_path / "log.csv")
    assert wrong_at_ms[0] <= port.rig.off_at_ms() <= wrong_at_ms[0] + 30
    assert log["fault"][-1] == getattr(raised.value, "name", "")
    assert np.nanmax(log["drive_duty"]) == 0.3


def test_a_slow_function_is_blamed_and_the_board_has_stopped_by_itself(servo):
    folder, port = servo

    def slow(reading):
        for _ in range(250 * (reading.time_s > 0.1)):
            port.rig.step()
        return 0.3

    with runtime.connect(folder, "virtual") as rig, pytest.raises(RigFault, match="took 250 ms"):
        rig.run(slow, seconds=1)
    assert sum(map(bool, port.rig.duty_log)) < 120 + 100 + 20


def test_a_function_is_reset_and_goes_on_after_a_safety_reset(cartpole):
    class Runaway:
        def __init__(self):
            self.episodes = []

        def reset(self):
            self.episodes.append([])

        def __call__(self, reading):
            self.episodes[-1].append(reading)
            return 0.0 if any(self.episodes[:-1]) else 0.25 * (reading.time_s > 0.2)

    function = ControlFunction(runaway := Runaway(), cartpole, "balance")
    result = run_policy(function, cartpole, virtual_port(cartpole), homed=True, seconds=14)
    assert (result.resets[0], result.fault) == ("episode_end", None)
    first, second = [episode for episode in runaway.episodes if episode][:2]
    assert first[-1].speeds["cart"] > 0.1
    assert second[0].time_s == 0
    assert abs(second[0].positions["pole"]) < 0.03  # the operator has raised it again


class Changing(Sink):
    """Makes changes at these times of the policy's, and keeps its ticks."""

    def __init__(self, changes):
        self.changes, self.ticks, self.messages = changes, [], []
        self.on_message = self.messages.append

    def on_controls(self, controls):
        self.controls = controls

    def on_tick(self, tick):
        if tick.phase == "policy":
            self.ticks.append(tick)
            for change in self.changes.get(len(self.ticks), ()):
                self.controls.set(*change)


def play(choices, rig, changes, seconds):
    sink, first = Changing(changes), next(iter(choices.values()))
    run = PolicyRun(first, rig, seconds=seconds, choices=choices)
    return run.complete(Session(rig, virtual_port(rig), sink)), sink


def test_a_changed_gain_acts_and_is_reported_and_a_wild_one_is_refused(servo, once):
    rig, choices = runtime.load_rig(servo[0]), {"pid": Policy(designed_servo(once))}
    goal, weak = ("goal", "angle", 0.6), [("gain", "kp of arm", 0.2), ("gain", "ki of arm", 0.0)]
    _, designed = play(choices, rig, {1: [goal]}, 0.6)
    _, sink = play(choices, rig, {1: [goal], 10: weak}, 0.6)
    before, after = (
        np.ravel([tick.command for tick in run.ticks[:20]]) for run in (designed, sink)
    )
    assert (before[:10] == after[:10]).all()
    assert abs(before[10:] - after[10:]).max() > 30
    assert "ended as: kp of arm 0.2, ki of arm 0, kd of arm" in sink.messages[-1]
    for change in (("kp of arm", -1.0), ("kp of arm", 1e3), ("kp of arm", math.nan), ("k", 1.0)):
        with pytest.raises(BadInput):
            sink.controls.set("gain", *change)


def test_controllers_take_over_from_each_other_without_dropping_the_pole(
    cartpole, tmp_path, trained_policy, designed_policy, balance_policy
):
    rig = runtime.load_rig(rig_folder(tmp_path / "cart", {'home = "switch"': 'home = "here"'}))
    choices = {"ppo": Policy(trained_policy), "lqg": Policy(designed_policy)}
    changes = {200: [("controller", "lqg", 0)], 260: [("controller", "ppo", 0)]}
    result, sink = play(choices, rig, changes, 6)
    assert (result.resets, result.episodes) == ([], 1)
    assert result.upright_s > 2.5
    assert [text.split()[0] for text in sink.messages] == ["lqg", "ppo"]
    roughness = [
        np.std(np.diff([t.command[0] for t in sink.ticks[n : n + 40]])) for n in (220, 159)
    ]
    assert roughness[0] < roughness[1]  # the design is the calmer
    with pytest.raises(BadInput, match="other is not for the task swingup"):
        play(choices | {"other": Policy(balance_policy)}, cartpole, {}, 1)
