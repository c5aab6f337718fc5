"""An IMU, distance sensors and a servo: on the Python board, and through each port's drivers."""

import math
from dataclasses import replace as rewired
from itertools import pairwise

import pytest
from msgspec.structs import replace

from benchmarks.harness.doubles.board import PULSES, DoubleBoard, on_double
from benchmarks.harness.emulator.board import EmulatedBoard, image_for, on_port
from benchmarks.harness.firmware.bench import IMU, SERVO, Bench
from benchmarks.harness.firmware.wirings import BALANCER, EVERY_ESTIMATE, servo
from benchmarks.harness.rigs import edited_rig
from firmware_protocol.protocol.messages import (
    CARRIED_BIT,
    ESTOP_BIT,
    Clear,
    Fault,
    Inertia,
    State,
    Status,
)
from firmware_protocol.reference.angles import READING_NO_SENSOR
from firmware_protocol.reference.attitude import ONE_G, ImuSample
from firmware_protocol.reference.board import Board
from firmware_protocol.reference.guards import LIFTED_MS
from firmware_protocol.reference.ranging import PING_MS, READING_NO_ECHO, STEEP_MS
from runtime import load_rig
from runtime.rig.estimate_setup import range_configs

pytestmark = pytest.mark.usefixtures("avr_tools")

BEAM, SONAR, PITCH, SHARP = range(4)
PORTS = ["uno", "arduino port", "rp2040"]
each_port = pytest.mark.parametrize("kind", PORTS)
each_board = pytest.mark.parametrize("kind", ["python", *PORTS])
PERIOD_MS, ON_THE_WIRE_MS = 10, 4  # a State is seen up to so long after a fault
JITTER_US = {"python": 0, "uno": 0, "arduino port": 25}  # whose main loop times a servo's pulse


def bench_of(kind, wiring):
    if kind == "python":
        return Bench(Board(wiring), wiring)
    if kind == "mega":  # whose D9 has no 16-bit timer
        wiring = rewired(wiring, board="mega", motors=(servo("tilt", BEAM, 11),))
    if kind in ("uno", "mega", "arduino port"):
        wiring = on_port(wiring) if kind == "arduino port" else wiring
        assert image_for(wiring).warnings == ""
        return Bench(EmulatedBoard(wiring), wiring)
    return Bench(DoubleBoard(wiring := on_double(wiring, kind)), wiring)


@pytest.fixture(scope="module")
def beam(tmp_path_factory):
    """Makes an armed bench with every sensor, set up as the template's are."""
    edit = {'sharp_ir = { pin = "A1" }': "hc_sr04 = { trigger = 7, echo = 2 }"}
    rigs = {SONAR: edited_rig(tmp_path_factory.mktemp("rig"), edit, template="ball_beam")}
    rigs[SHARP] = load_rig("ball_beam")
    configs = [replace(range_configs(rig.settings)[0], index=j) for j, rig in rigs.items()]

    def armed(kind, **changes):
        bench = bench_of(kind, EVERY_ESTIMATE)
        also = [replace(config, **changes) for config in configs]
        for config in configs:
            bench.counts[config.index] = config.middle // 4 * 4
        bench.configure([{"max_speed": 2**30}] * 4, period_ms=PERIOD_MS, also=also)
        bench.run(PING_MS)
        assert (bench.board.outputs, bench.state.fault) == ([0], Fault.NONE)
        bench.drive(0)
        return bench

    return armed


def ms_until_fault(bench, limit_ms=1000):
    return bench.ms_until(lambda: bench.state.fault, limit_ms)


def assert_stays_put(bench, kind):
    """Where it was, though the host goes on asking for more."""
    bench.run(25)
    pulse_us, count = bench.board.outputs[0], bench.state.counts[BEAM]
    bench.run(60)
    assert bench.board.outputs[0] == pytest.approx(pulse_us, abs=JITTER_US.get(kind, 2))
    assert pulse_us == pytest.approx(1500 + count / 4, abs=1 + JITTER_US.get(kind, 2))
    assert bench.state.counts[BEAM] == count > 0


BREAKAGES = {  # what changes on the bench, or else the culprit's reading; and what follows
    "no IMU": ({"imu": ImuSample(fault=Fault.NO_SENSOR)}, Fault.NO_SENSOR, PITCH),
    "stuck bus": ({"imu": ImuSample(fault=Fault.STUCK_BUS)}, Fault.STUCK_BUS, PITCH),
    "frozen IMU": ({"imu_noise": 0}, Fault.FROZEN_SENSOR, PITCH),
    "no Sharp": (0, Fault.OUT_OF_RANGE, SHARP),
    "silent HC-SR04": (READING_NO_SENSOR, Fault.NO_SENSOR, SONAR),
    "e-stop": ({"inputs": ESTOP_BIT}, Fault.ESTOP, 0),
}


@each_board
@pytest.mark.parametrize("name", BREAKAGES)
def test_a_breakage_is_named_within_100_ms_and_the_servo_stays_put(beam, kind, name):
    bench, (change, fault, culprit) = beam(kind), BREAKAGES[name]
    bench.duties = [100]
    bench.run(30)
    if isinstance(change, dict):
        vars(bench).update(change)
    else:
        bench.counts[culprit] = change
    assert ms_until_fault(bench) <= 100
    assert (bench.state.fault, bench.state.culprit) == (fault, culprit)
    assert_stays_put(bench, kind)
    ticks = [message.tick for message in bench.heard if isinstance(message, State)]
    assert {after - before for before, after in pairwise(ticks)} == {1}  # it never hung or reset


@each_port
def test_an_hc_sr04_whose_echo_wire_is_off_is_named(beam, kind):
    bench = beam(kind)
    bench.board.sonar.unplugged = True
    assert ms_until_fault(bench) <= 100
    assert (bench.state.fault, bench.state.culprit) == (Fault.NO_SENSOR, SONAR)


@pytest.mark.parametrize("kind", ["python", "uno"])
@pytest.mark.parametrize(("frozen", "sound"), [(SONAR, SHARP), (SHARP, SONAR)])
def test_a_ball_that_does_not_roll_down_a_steep_beam_is_a_frozen_sensor(beam, kind, frozen, sound):
    bench = beam(kind)
    bench.duties, middle = [1000], bench.counts[sound]
    bench.ms_until(lambda: bench.state.counts[BEAM] > 200)  # which is 7 degrees
    bench.duties = [0]
    for ms in range(0, STEEP_MS + 20, 20):
        bench.counts[sound] = middle + ms // 5
        bench.run(20)
        assert ms > STEEP_MS - 100 or not bench.state.fault
    assert (bench.state.fault, bench.state.culprit) == (Fault.FROZEN_SENSOR, frozen)


@each_board
def test_stray_and_missing_echoes_are_ridden_out(beam, kind):
    bench = beam(kind)
    middle, bench.heard = bench.counts[SONAR], bench.heard[-2:]
    if kind != "python":
        bench.board.sonar.no_echo_us = 180_000  # as a clone's
    strays = [middle + 200, middle + 205, middle, 4000, 3, *[READING_NO_ECHO] * 3, middle]
    for bench.counts[SONAR] in strays:
        bench.run(PING_MS)
    bench.run(2 * PING_MS)
    states = [message for message in bench.heard if isinstance(message, State)]
    assert max(abs(state.counts[SONAR]) for state in states[1:]) < 60  # tenths of a millimetre
    bench.counts[SONAR] += 200
    bench.run(4 * PING_MS)
    assert bench.state.counts[SONAR] == pytest.approx(1372, abs=60)  # 800 us of sound, both ways
    bench.counts[SONAR] = READING_NO_ECHO
    assert 400 < ms_until_fault(bench) < 530
    assert (bench.state.fault, bench.state.culprit) == (Fault.OUT_OF_RANGE, SONAR)


@pytest.mark.parametrize("kind", ["python", "mega", *PORTS])
def test_a_servo_keeps_within_its_limits_and_stays_put_with_no_host(beam, kind):
    bench = beam(kind, steep=0)
    for duty, end_us in ((-1000, 1100), (1000, 2000)):
        bench.duties = [duty]
        bench.run(520)
        assert bench.board.outputs[0] == pytest.approx(end_us, abs=JITTER_US.get(kind, 2))
    bench.duties = [-300]
    bench.run(30)
    bench.duties = None
    assert ms_until_fault(bench) <= 100 + PERIOD_MS + ON_THE_WIRE_MS
    assert_stays_put(bench, kind)


def test_a_servo_gets_50_pulses_a_second_from_the_arduino_port(beam):
    bench = beam("rp2040")
    before = bench.board.word("D9", PULSES)
    bench.run(400)
    assert bench.board.word("D9", PULSES) - before == 20


@pytest.mark.parametrize("kind", ["python", "uno"])
def test_no_request_moves_a_servo_while_the_e_stop_is_open(beam, kind):
    bench = beam(kind)
    bench.inputs = ESTOP_BIT
    ms_until_fault(bench)
    bench.ask(replace(SERVO, level_us=1800))
    bench.ask(Clear())
    bench.run(30)
    assert bench.board.outputs == [1500]


@each_port
def test_an_imu_is_read_in_its_ranges_and_again_after_its_bus_was_stuck(kind):
    bench = bench_of(kind, EVERY_ESTIMATE)
    bench.counts, bench.imu_noise = [0, 300, 0, 1000], 1
    bench.configure()
    bench.imu = ImuSample(fault=Fault.STUCK_BUS)
    ms_until_fault(bench)
    bench.imu = ImuSample((-32000, 255, 8000, -256, 1, 32000), identity=0x70)
    bench.run(50)
    bench.ask(Clear())
    bench.run(60)
    read = bench.await_message(Inertia)
    assert (*read.force, *read.rate) == pytest.approx(bench.imu.values, abs=1)
    assert (read.identity, bench.state.fault) == (0x70, Fault.NONE)


def balancing(kind):
    bench = bench_of(kind, BALANCER)
    also = [replace(IMU, racing_speed=2 * 6 * 256)]
    bench.configure([{"reach": 65536 // 8}], period_ms=PERIOD_MS, also=also)  # 45 degrees
    bench.speeds[2] = 2
    bench.drive(300)
    return bench


@pytest.mark.parametrize("kind", ["python", "uno"])
@pytest.mark.parametrize("deg_s", [-200, 200])
def test_falling_stops_the_wheels(kind, deg_s):
    bench, angle = balancing(kind), 0.0
    while any(bench.board.outputs) and abs(angle) < 90:
        sin, cos = math.sin(math.radians(angle)), math.cos(math.radians(angle))
        values = -ONE_G * sin, 0, ONE_G * cos, 0, 65.5 * deg_s, 0
        bench.imu, angle = ImuSample([*map(round, values)]), angle + deg_s / 1000
        bench.run(1)
    assert 45 <= abs(angle) < 47
    assert (bench.fresh_state().fault, bench.state.culprit) == (Fault.FALLEN, 0)


@pytest.mark.parametrize("kind", ["python", "uno"])
def test_being_lifted_stops_the_wheels_and_shows_until_it_is_set_down(kind):
    bench = balancing(kind)
    for bench.speeds[2], duty, ms in ((8, 900, LIFTED_MS - 100), (2, 300, LIFTED_MS)):  # a shove
        bench.duties = [duty] * 2
        bench.run(ms)
    assert bench.state.status == Status.ARMED
    bench.speeds[2], bench.duties = 8, [900] * 2
    assert LIFTED_MS <= bench.ms_until_off() <= LIFTED_MS + 30
    bench.speeds[2], standing = 0, bench.imu
    bench.run(1100)
    assert (bench.state.fault, bench.state.inputs) == (Fault.LIFTED, CARRIED_BIT)
    for bench.imu in (ImuSample((0, 0, ONE_G * 5 // 4, 0, 0, 0)), standing):
        bench.run(20)
    assert bench.state.inputs == 0
