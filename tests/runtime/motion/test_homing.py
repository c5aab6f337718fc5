import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.harness.plants.cartpole import random_truth
from benchmarks.harness.plants.motor import GRAVITY
from benchmarks.harness.plants.rig import HardRig, PluggedRig
from benchmarks.harness.plants.rotary import random_furuta, random_pendulum
from benchmarks.harness.rigs import NO_SWITCHES, REVERSED, edited_rig, two_motor_rig, virtual_port
from firmware_protocol.onboard import motion
from runtime import RigFault, load_rig
from runtime.motion.homing import home, zero_from_gravity
from runtime.robot.robot import Robot
from sim.virtual.options import parse_options
from sim.virtual.port import VirtualPort


def homed(rig, truth=None, options="", start=None, **kwargs):
    """Homes `rig`, as the host believes it to be, on a virtual rig that is really `truth`."""
    port = virtual_port(truth or rig, options)
    if start:
        port.rig.plant.place(np.array([True]), np.array([start[:2]]), np.array([[0, start[2]]]))
    robot = Robot(rig.settings, port)
    robot.start()
    home(robot, port, **kwargs)
    robot.read()
    return robot, port.rig


def errors(robot, virtual):
    believed = np.array([robot.position(0), robot.position(1)])
    cart_m, pole_rad = believed - virtual.plant.positions[0]
    return abs(cart_m), abs(math.remainder(pole_rad, math.tau))


@pytest.mark.parametrize(
    "start",
    [
        (0.1, math.pi, 0),
        (-0.39, math.pi, 0),
        (0.39, math.pi, 0),
        (0.0, 0.6, 0),
        (0.0, 0.0, 0),
        (0.0, math.pi, 18),
    ],
    ids=["at rest", "on min", "on max", "swinging", "stuck upright", "spinning"],
)
@pytest.mark.parametrize("edits", [{}, NO_SWITCHES], ids=["switches", "stops"])
def test_it_finds_both_zeros_gently_from_anywhere(tmp_path, edits, start):
    if edits:
        start = (max(-0.385, min(start[0], 0.385)), *start[1:])
    robot, virtual = homed(edited_rig(tmp_path, edits), start=start)
    cart_m, pole_rad = errors(robot, virtual)
    assert cart_m < 0.003
    assert pole_rad < 0.008
    assert abs(robot.position(0)) < 0.03
    near_an_end = np.abs(virtual.position_log) > 0.38
    assert np.abs(virtual.speed_log)[near_an_end].max() < 0.3


@pytest.mark.parametrize(
    "edits",
    [
        REVERSED,
        {'"tb6612"': '"l298n"'},
        {"dead_band_duty = 0.03": "dead_band_duty = [0.2, 0.12]"},
        {"rate_hz = 50": "rate_hz = 200"},
        {"rate_hz = 50": "rate_hz = 20"},
        {'home = "switch"': 'home = "here"'},
    ],
    ids=["reversed", "l298n", "dead band", "200 Hz", "20 Hz", "placed"],
)
def test_it_homes_other_kinds_of_cartpole(tmp_path, edits):
    cart_m, pole_rad = errors(*homed(edited_rig(tmp_path, edits)))
    assert cart_m < 0.006
    assert pole_rad < 0.008


def test_a_pole_is_homed_by_the_time_that_its_cart_is(cartpole):
    robot, _ = homed(cartpole, start=(0.0, math.pi, 0))
    assert robot.tick.time_s < 7.2
    assert abs(robot.speed(0)) > 0.02  # it is still braking


def test_a_stop_that_is_far_nearer_than_expected_is_met_gently(tmp_path):
    truth = replace(random_truth(2), cart_reversed=False, pole_reversed=False, motor_reversed=False)
    hard = HardRig(tmp_path, replace(truth, pulley_m=0.08, pulley_counts=1600, travel_m=0.5))
    longer = edited_rig(tmp_path / "longer", NO_SWITCHES)
    robot = Robot(longer.settings, port := hard.replug())
    robot.start()
    with pytest.raises(RigFault, match="apart"):
        home(robot, port)
    assert 0.15 < hard.plant.hardest_impact_m_s < 0.26


def homed_again(rig, meanwhile):
    """Gives the robot of a second connection, on a port that was not closed."""
    virtual = PluggedRig(rig, 0)
    earlier = Robot(rig.settings, port := VirtualPort(virtual))
    earlier.start()
    home(earlier, port)
    earlier.stop()
    for fault in parse_options(meanwhile, rig.settings).faults:
        virtual.inject(fault)
    for _ in range(3000):
        virtual.step()
    virtual._estop_open = False
    robot = Robot(rig.settings, port)
    robot.start(earlier=earlier)
    with robot.tracing() as ticks:
        home(robot, port)
    robot.wait(0.5)
    return robot, virtual, np.ptp([tick.counts[0] for tick in ticks]) / 20_000


@pytest.mark.parametrize(
    ("meanwhile", "visits_ends"),
    [("", False), ("shove=cart", False), ("reboot", True), ("estop", True)],
)
def test_ends_are_inherited_only_from_a_board_that_counted_on(cartpole, meanwhile, visits_ends):
    robot, virtual, covered_m = homed_again(cartpole, meanwhile)
    assert (covered_m > 0.7) == visits_ends
    assert errors(robot, virtual)[0] < 0.003
    assert abs(robot.position(0)) < 0.03
    assert robot.ends[0][0] == pytest.approx(0.385 * 20_000, rel=0.01)


@pytest.mark.parametrize(("dead", "fault"), [("cart", "stall"), ("pole", "frozen_encoder")])
def test_an_encoder_that_died_since_the_ends_were_found_stops_homing(cartpole, dead, fault):
    with pytest.raises(RigFault) as stopped:
        homed_again(cartpole, f"freeze={dead}")
    assert stopped.value.name == fault


def test_it_homes_a_rig_with_two_motors(tmp_path):
    assert max(errors(*homed(two_motor_rig(tmp_path)))) < 0.02


def sticky_pendulum(tmp_path, start_rad, **options):
    """Its motor's friction could hold it 0.1 rad from the vertical."""
    truth = random_pendulum(1)
    drive = replace(truth.drive, friction_n_m=0.07 * GRAVITY * truth.pole.lever_kg_m, counts=2000)
    drive = replace(drive, play_rad=0.0, encoder_reversed=False, motor_reversed=False)
    hard = HardRig(tmp_path, replace(truth, drive=drive), **options)
    hard.plant.angles[0] = hard.plant.rotor = start_rad
    port = hard.replug()
    robot = Robot(load_rig(tmp_path).settings, port)
    robot.start()
    home(robot, port)
    return math.remainder(robot.position(0) - hard.plant.angles[0], math.tau)


@pytest.mark.parametrize("start_rad", [math.pi + 0.09, 0.0], ids=["held aside", "stuck upright"])
def test_a_motors_friction_does_not_shift_a_hanging_zero(tmp_path, start_rad):
    assert abs(sticky_pendulum(tmp_path, start_rad)) < 0.02


def test_a_hanging_joint_that_its_motor_cannot_be_seen_to_lift_is_not_homed(tmp_path):
    with pytest.raises(RigFault, match="stall"):
        sticky_pendulum(tmp_path, math.pi, miswire=lambda counts: (0,))


@pytest.mark.parametrize("pole_rad", [0.1, 0.0], ids=["falling", "stuck upright"])
def test_a_light_arm_is_not_taken_to_its_stops_while_its_pole_throws_it_about(tmp_path, pole_rad):
    truth = random_furuta(0)
    drive = replace(truth.drive, counts=2048)
    hard = HardRig(tmp_path, replace(truth, drive=drive, pole_counts=2048, tilt_rad=0.0))
    hard.plant.angles[:], hard.plant.rotor = [0.0, pole_rad], 0.0
    port = hard.replug()
    robot = Robot(load_rig(tmp_path).settings, port)
    robot.start()
    home(robot, port)
    assert hard.plant.hardest_impact_m_s < 0.3


def test_a_spinning_pole_is_given_longer_to_settle(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(motion, "SETTLE_TIMEOUT_S", 6.0)
    hard = HardRig(tmp_path, replace(random_truth(0), bearing_n_m=0.002))
    hard.plant.spin = 30.0
    robot = Robot(load_rig(tmp_path).settings, hard.replug())
    robot.start()
    robot.set_zero(1, zero_from_gravity(robot, 1))
    assert robot.read().time_s > 8
    hard.plant.angle += math.remainder(math.pi - hard.plant.angle, math.tau)  # stopped by a hand
    hard.plant.spin = 0.0
    robot.wait(0.1)
    assert abs(math.remainder(robot.position(1) - math.pi, math.tau)) < 0.02
    assert caplog.text.count("The pole is spinning") == 1


def test_by_hand_no_motor_moves(cartpole):
    robot, virtual = homed(cartpole, by_hand=True)
    assert max(errors(robot, virtual)) < 0.008
    assert not any(virtual.duty_log)


ENCODER = {"counts_per_m = 20000": "counts_per_m = 20000, reversed = true"}
MOTOR = {"supply_v = 12": "supply_v = 12\nreversed = true"}


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (ENCODER, "counts against its motor"),
        (MOTOR, "counts against its motor"),
        (ENCODER | MOTOR, "wrong limit switch"),
        ({"20000": "10000"}, r"ends are 0.38\d m apart"),
        ({"20000": "40000"}, r"ends are 1.5\d m apart"),
    ],
)
def test_a_rig_that_is_not_as_described_is_diagnosed(tmp_path, cartpole, truth, message):
    with pytest.raises(RigFault, match=message):
        homed(cartpole, edited_rig(tmp_path, truth))


@pytest.mark.parametrize("edits", [{}, NO_SWITCHES], ids=["switches", "stops"])
@pytest.mark.parametrize(
    ("options", "fault"),
    [("freeze=cart", "stall"), ("jam=cart", "stall"), ("freeze=pole", "frozen_encoder")],
)
def test_a_dead_encoder_or_a_jam_stops_homing(tmp_path, edits, options, fault):
    with pytest.raises(RigFault) as stopped:
        homed(edited_rig(tmp_path, edits), options=options)
    assert stopped.value.name == fault


def test_a_pole_is_let_hang_before_a_stepper_with_no_sensor_is_freed():
    """One that is stuck upright is as still as one that hangs, but its fall would drag the arm."""
    asked, port = [], virtual_port(load_rig("stepper_furuta"))
    port.rig.plant.place(np.array([True]), np.array([[0.5, 0.0]]), np.zeros((1, 2)))
    ask = port.ask
    port.ask = lambda request, **details: asked.append(request) or ask(request, **details)
    robot = Robot(load_rig("stepper_furuta").settings, port)
    robot.start()
    home(robot, port)
    robot.read()
    assert asked == ["let_hang", "slide"]
    assert errors(robot, port.rig) == pytest.approx((0, 0), abs=0.05)
