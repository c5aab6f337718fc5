"""The node in simulated time, with a script in place of ROS."""

import json
import math
import sys
from pathlib import Path

import pytest

from benchmarks.harness.rigs import edited_rig
from runtime import BadInput, Policy, load_rig
from runtime.control.session import Session
from runtime.link.ports import open_port
from runtime.ros.main import open_ros
from runtime.ros.node import Node
from runtime.ros.server import Learned, RigServer
from runtime.sinks import Sink


class Lab(Sink):
    """It stands for ROS too. A script is a generator, which is resumed at each tick."""

    def __init__(self, rig, policy=None, faults="", learn=None):
        self.rig, self.port, self.learn = (
            load_rig(rig),
            f"virtual:seed=1,{faults}".strip(","),
            learn,
        )
        self.server = RigServer(self.rig, policy, None, None)
        self.exchange, self.topics, self.services = self.server.exchange, {}, {}
        self.subscribe, self.serve = self.topics.__setitem__, self.services.__setitem__
        self.joints, self.observations, self.statuses = [], [], []
        self.publish_joints, self.publish_status = self.joints.append, self.statuses.append
        self.publish_observation, self.is_shut_down = self.observations.append, lambda: self.is_over

    def run(self, script, fault=None):
        self._script, self.is_over = script(self), False
        self.node = Node(self, self.exchange, self.rig.settings, self, can_learn=bool(self.learn))
        try:
            result = self.server.serve(self._connect, self.learn)
        finally:
            self.node.close()
        assert (result.fault, self.is_over) == (fault, not fault)
        return result

    def _connect(self):
        return Session(self.rig, open_port(self.port, self.rig), self.node)

    def on_tick(self, tick):
        self.tick = tick
        assert tick.time_s < 120
        self.is_over = self.is_over or next(self._script, "over") == "over"

    def call(self, job):
        reply = self.exchange.request(job)
        while not reply.done():
            yield
        return reply.result()

    def begin(self):
        assert (yield from self.call("reset")).success
        assert (yield from self.call("start")).success

    def drive(self, command, ticks):
        for _ in range(ticks):
            self.topics["command"](command)
            yield

    def until_off(self):
        """Returns the seconds that it took."""
        began_s = self.tick.time_s
        while any(self.tick.state.duties):
            yield
        return self.tick.time_s - began_s

    def until(self, state):
        while self.exchange.state != state:
            yield


@pytest.mark.parametrize(("rig", "command"), [("servo", [0.2]), ("stepper_cartpole", [0.02])])
def test_commands_that_stop_coming_stop_the_motor(rig, command):
    def script(lab):
        yield from lab.begin()
        yield from lab.drive(command, 10)
        assert any(lab.tick.state.duties)
        assert 0.06 <= (yield from lab.until_off()) <= 0.16
        yield from lab.until("idle")
        counts = lab.tick.counts[0]
        for _ in range(10):
            yield from lab.drive(command, 1)  # too late
            assert not any(lab.tick.state.duties)
        assert lab.exchange.ended == "command_timeout"
        assert abs(lab.tick.counts[0] - counts) <= 1  # a loaded arm creeps
        assert "call reset first" in (yield from lab.call("start")).message

    assert Lab(rig).run(script).resets == ["command_timeout"]


def test_a_bad_command_ends_the_episode_and_a_bad_goal_changes_nothing():
    def script(lab):
        yield from lab.drive([0.5], 5)  # no episode has started
        assert not any(lab.tick.state.duties)
        for command in ([math.nan], [-math.inf], [1.01], [], [0.1, 0.1]):
            yield from lab.begin()
            yield from lab.drive([0.1], 5)
            lab.topics["command"](command)
            lab.topics["command"]([0.1])
            assert (yield from lab.until_off()) <= 0.06
            assert (lab.exchange.ended, "refused" in lab.exchange.message) == ("bad_command", True)
        lab.topics["goal"]([0.25])
        for goal in ([math.nan], [1e9], [], [0.1, 0.1]):
            lab.exchange.message = ""
            lab.topics["goal"](goal)
            assert "goal" in lab.exchange.message
            assert list(lab.exchange.status()["goals"].values()) == [0.25]

    assert Lab("servo").run(script).fault is None


def test_a_policy_follows_goals_and_a_taken_block_is_a_drop(law_policies):
    def script(lab):
        assert not lab.services["observe"]().success
        yield from lab.begin()
        lab.topics["goal"]([-0.03])
        yield from lab.drive([1.0, 1.0], 70)  # which are ignored
        seen = json.loads(lab.services["observe"]().message)
        by_name = dict(zip(seen["names"], seen["observation"], strict=True))
        assert (by_name["left"] + by_name["right"]) / 2 == pytest.approx(-0.03, abs=0.008)
        assert (seen["on_target"], lab.services["dropped"]().success) == (True, False)
        yield from lab.until("idle")
        assert lab.services["dropped"]().success
        yield from lab.begin()
        assert not lab.services["dropped"]().success
        yield from lab.drive([], 5)
        assert (yield from lab.call("stop")).success
        assert (lab.exchange.ended, any(lab.tick.state.duties)) == ("stopped", False)

    lab = Lab("gripper", Policy(law_policies["gripper"]), "take@2")
    assert lab.run(script).resets == ["drop"]
    assert json.loads(lab.statuses[-1])["state"] == "closed"
    assert lab.joints[-1].name == ["left", "right"]


def test_a_stop_ends_a_reset_and_a_later_one_homes_again():
    def script(lab):
        reset = lab.exchange.request("reset")
        while not any(lab.tick.state.duties):
            yield
        assert "resetting" in (yield from lab.call("reset")).message
        stop = lab.exchange.request("stop")
        assert (yield from lab.until_off()) <= 0.06
        while not stop.done():
            yield
        assert (reset.result().success, stop.result().success) == (False, True)
        assert lab.tick.positions == [None]
        yield from lab.begin()

    assert Lab("servo").run(script).fault is None


@pytest.mark.parametrize(("resets", "fault"), [(5, None), (0, "too_many_resets")])
def test_the_travel_guard_holds(tmp_path, resets, fault):
    def script(lab):
        yield from lab.begin()
        while lab.exchange.state == "running":
            yield from lab.drive([0.5], 1)
        assert abs(lab.tick.positions[0]) < lab.rig.settings.joints["cart"].travel / 2
        yield from lab.until("idle")
        yield from lab.begin()

    old = f"max_resets = {load_rig('cartpole').settings.safety.max_resets}"
    result = Lab(edited_rig(tmp_path, {old: f"max_resets = {resets}"})).run(script, fault)
    assert result.resets == ["travel"]


def test_no_client_can_clear_an_emergency_stop():
    def script(lab):
        yield from lab.begin()
        yield from lab.drive([0.05], 1000)

    lab = Lab("servo", faults="estop@0.2")
    lab.run(script, "estop")
    assert json.loads(lab.statuses[-1])["ended"] == "estop"
    assert "Fault estop" in lab.services["reset"]().message


def test_learning_has_the_port_and_its_policy_takes_over(law_policies):
    states = []

    def learn():
        states.append((lab.exchange.state, lab.exchange.request("reset").result().success))
        if len(states) == 1:
            lab.exchange.request("stop")
            assert lab.node.wants_stop()
            raise KeyboardInterrupt
        return Learned("It is better.", Path(law_policies["servo"]))

    def script(lab):
        for message in ("Learning was stopped; call learn to go on.", "It is better."):
            assert (yield from lab.call("learn")).success
            while lab.exchange.message != message:
                yield
        yield from lab.begin()

    lab = Lab("servo", first := Policy(law_policies["servo"]), learn=learn)
    assert lab.run(script).fault is None
    assert (states, lab.server._policy is first) == ([("learning", False)] * 2, False)


def test_what_cannot_work_is_refused(monkeypatch, law_policies):
    with pytest.raises(BadInput, match="at most 1"):
        RigServer(load_rig("servo"), None, None, math.nan)
    with pytest.raises(BadInput, match="does not fit"):
        RigServer(load_rig("servo"), Policy(law_policies["gripper"]), None, None)
    with pytest.raises(BadInput, match="--name"):
        open_ros("a/b", False)
    monkeypatch.setenv("ROS_VERSION", "2")
    monkeypatch.setitem(sys.modules, "rclpy", None)
    with pytest.raises(BadInput, match="cannot import ROS"):
        open_ros("poise", False)
