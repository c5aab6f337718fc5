"""A trained policy, the host, the firmware and the plant together, with things going wrong."""

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.firmware.closed_loop import (
    CASES,
    ms_to_stop,
    ms_to_stop_at_a_switch,
    ram_the_stops,
    run,
)
from benchmarks.harness.firmware.wirings import DEFAULT_PINS, cartpole_rig
from benchmarks.harness.rigs import run_policy
from firmware_protocol.protocol.messages import Mode
from runtime.policy.file import Policy
from runtime.rig import load_rig
from sim.virtual.options import Injection
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig

pytestmark = pytest.mark.usefixtures("avr_tools")


@pytest.fixture
def policy(trained_policy):
    return Policy(trained_policy)


def assert_balanced(outcome, emulated):
    assert outcome.fault is None
    assert outcome.resets == []
    assert outcome.upright_s >= outcome.seconds - 5
    assert emulated.stop_clearance_m > 0


@pytest.mark.parametrize(
    ("board", "bridge"), [*(("uno", bridge) for bridge in DEFAULT_PINS), ("mega", "tb6612")]
)
def test_swings_up_and_balances(policy, tmp_path, board, bridge):
    rig = load_rig(cartpole_rig(tmp_path, board, bridge))
    homed = (board, bridge) != ("uno", "tb6612")  # homing takes longer than the run
    assert_balanced(*run(policy, rig, seconds=12, homed=homed))


def test_keeps_balancing_with_one_byte_in_a_thousand_corrupted(policy):
    noise = Injection("corrupt", share=0.001)
    outcome, emulated = run(policy, load_rig("cartpole"), seconds=30, faults=[noise], homed=True)
    assert_balanced(outcome, emulated)
    assert outcome.missed_ticks > 10
    assert emulated.state.bad_frames > 3


@pytest.fixture(params=["uno", "arduino:avr:uno"])
def rig(request, tmp_path):
    return load_rig(cartpole_rig(tmp_path, request.param))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_fault_while_balancing_stops_the_motor_in_time(policy, rig, case):
    # Soon after the catch, when the policy is still at work and a frozen joint cannot hide.
    assert ms_to_stop(policy, rig, case, at_s=2.5, homed=True) <= case.most_ms


@pytest.mark.parametrize(("mode", "direction"), [(Mode.RUN, 1), (Mode.CREEP, -1)])
def test_driving_onto_a_limit_switch_stops_the_motor_in_time(mode, direction):
    assert 0 < ms_to_stop_at_a_switch(load_rig("cartpole"), mode, direction) <= 5


@pytest.mark.parametrize("bridge", ["tb6612", "l298n"])
def test_full_duty_never_reaches_an_end_stop(tmp_path, bridge):
    assert ram_the_stops(load_rig(cartpole_rig(tmp_path, bridge=bridge))) > 0


def test_the_gripper_carries_drops_and_grasps_again(law_policies):
    rig = load_rig("gripper")
    emulated = VirtualRig(rig, 0, [Injection("take", 2)], lambda wiring, _: EmulatedBoard(wiring))
    outcome = run_policy(Policy(law_policies["gripper"]), rig, VirtualPort(emulated), seconds=14)
    assert outcome.fault is None
    assert outcome.resets == ["drop"]
    assert outcome.upright_s > 3
    assert emulated.plant.every_joint()[0][0, 2:] == pytest.approx([0.05, 0.0], abs=0.008)
