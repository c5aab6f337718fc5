"""An episode that starts in a person's hands is armed only once it can succeed."""

import logging
import math

import pytest

from benchmarks.harness.rigs import edited_rig, run_policy, write_policy
from firmware_protocol.onboard import motion
from runtime import Policy, load_rig
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig

BOTH = 'joint = ["lower", "upper"]'
LOWER, UPPER = 1, 2


class Hands(VirtualPort):
    """They note each request, and ignore those that are given as `ignored`."""

    def __init__(self, rig, *ignored):
        super().__init__(VirtualRig(rig))
        self.asked, self.asked_at_ms, self._ignored = [], {}, ignored
        self.ask = self._note

    def _note(self, request, **details):
        self.asked.append((request, details["joint"]))
        self.asked_at_ms[request] = self.rig.now_ms
        if not {request, self.asked[-1]} & set(self._ignored):
            self.rig.operator.ask(request, **details)


def played(folder, rig, hands):
    policy = Policy(write_policy(folder / "policy.onnx", rig))
    return run_policy(policy, rig, hands, homed=True, seconds=0.03)


def double(folder, edits):
    return edited_rig(folder / "rig", edits, template="double_pendulum")


def test_both_links_are_held_and_then_caught_as_they_begin_to_fall(tmp_path):
    hands = Hands(rig := load_rig("double_pendulum"))
    result = played(tmp_path, rig, hands)
    assert (result.fault, result.episodes, result.resets) == (None, 1, [])
    assert hands.asked == [(r, j) for r in ("hold_upright", "release") for j in ("lower", "upper")]
    assert 150 < hands.rig.armed_at_ms - hands.asked_at_ms["release"] < 600
    assert abs(math.remainder(hands.rig.plant.positions[0, LOWER], math.tau)) < 0.05


def test_links_that_stay_put_are_taken_over_after_a_while(tmp_path):
    hands = Hands(rig := load_rig("double_pendulum"), "release")
    played(tmp_path, rig, hands)
    waited_s = (hands.rig.armed_at_ms - hands.asked_at_ms["release"]) / 1000
    assert waited_s == pytest.approx(motion.LET_GO_S, abs=0.1)


def test_a_single_pole_is_let_go_once_the_policy_has_it(tmp_path):
    rig = edited_rig(tmp_path / "rig", {'default_task = "swingup"': 'default_task = "balance"'})
    played(tmp_path, rig, hands := Hands(rig))
    assert hands.asked == [("hold_upright", "pole"), ("release", "pole")]
    assert hands.rig.armed_at_ms < hands.asked_at_ms["release"]


def test_a_link_that_the_task_forgot_is_asked_for_as_its_ending_holds(tmp_path, caplog):
    rig = double(tmp_path, {BOTH: 'joint = "upper"'})
    with caplog.at_level(logging.WARNING):
        result = played(tmp_path, rig, hands := Hands(rig))
    assert caplog.messages == ["Waiting for the lower to come within its ending, beyond_deg = 25."]
    assert hands.asked[:2] == [("hold_upright", "upper"), ("hold_upright", "lower")]
    assert (result.episodes, result.resets) == (1, [])


@pytest.mark.parametrize(
    ("edits", "ignored", "awaited"),
    [
        (
            {},
            ("hold_upright", "lower"),
            "the lower to be within 1.5 degrees of upright; it is at 1",
        ),
        (
            {BOTH: 'joint = "upper"'},
            ("hold_upright", "lower"),
            "the lower to come within its ending, beyond_deg = 25",
        ),
    ],
)
def test_a_wait_that_is_never_met_arms_nothing_and_says_what_it_was_for(
    tmp_path, monkeypatch, edits, ignored, awaited
):
    monkeypatch.setattr(motion, "OPERATOR_TIMEOUT_S", 1.9)  # too soon to ask for another joint
    rig = double(tmp_path, edits)
    result = played(tmp_path, rig, hands := Hands(rig, ignored))
    assert (result.fault, hands.rig.armed_at_ms) == ("no_operator", None)
    assert f"It waited for {awaited}" in result.error
