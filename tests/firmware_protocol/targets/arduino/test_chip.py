"""The Arduino port with the real AVR core, on the emulated chip."""

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard, image_for, on_port
from benchmarks.harness.emulator.bridges import Bridge
from benchmarks.harness.firmware.bench import Bench
from benchmarks.harness.firmware.edge_rate import losses
from benchmarks.harness.firmware.parts import step_losses
from benchmarks.harness.firmware.port import CUSTOM, DEVICES_CPP, ON_UNO
from benchmarks.harness.firmware.unattended import BUTTON, Unattended, image_of
from benchmarks.harness.firmware.wirings import (
    MAGNETIC,
    WIPER,
    cartpole,
    joint,
    motor,
    stepped,
    stepper,
)
from benchmarks.harness.rigs import edited_rig
from firmware_protocol.protocol.messages import Clear, Fault, Hello, Status
from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.reference import angles
from firmware_protocol.targets.registry import target_of
from runtime.policy.file import Policy
from runtime.rig.board_setup import wiring_of

pytestmark = pytest.mark.usefixtures("avr_tools")

UNO = on_port(cartpole())
PARTS = Wiring(
    "mega",
    115_200,
    (stepped("counted"), joint("measured", "D2", "D18"), MAGNETIC, WIPER),
    (stepper("a", 0, 30, 31, 32), motor("b", 1, "two_pwm", {"in1": 9, "in2": 6})),
)


def driving(wiring):
    bench = Bench(EmulatedBoard(wiring), wiring)
    bench.configure()
    bench.speeds = [3, 3]
    bench.drive(500)
    return bench


@pytest.fixture(scope="module")
def custom(tmp_path_factory):
    rig = edited_rig(folder := tmp_path_factory.mktemp("custom"), ON_UNO | CUSTOM)
    (folder / "devices.cpp").write_text(DEVICES_CPP)
    return wiring_of(rig.settings, rig.folder)


def test_builds_cleanly_and_counts_every_edge_at_its_ceiling():
    assert image_for(UNO).warnings == ""
    total = target_of(UNO).edge_ceiling_per_s() // 1000
    for shares in ([total, 0], [total // 2] * 2):
        assert losses(EmulatedBoard(UNO), shares, duration_ms=300) == []


def test_far_too_many_edges_stop_the_motor():
    bench = driving(UNO)
    bench.speeds = [400, -401]
    assert bench.ms_until_off() <= 100


def test_a_hang_with_interrupts_off_ends_in_a_reset_and_a_new_boot_number():
    bench = driving(UNO)
    bench.board.chip.hang(interrupts_on=False)
    assert bench.ms_until_off() <= 35
    assert bench.await_message(Hello).boot != bench.hello.boot
    assert (bench.board.bridges, bench.board.chip.counters.resets) == ([Bridge(0, "brake")], 1)


def test_a_mega_serves_every_kind_of_part():
    board = EmulatedBoard(wiring := on_port(PARTS))
    assert image_for(wiring).warnings == ""
    assert step_losses(board, target_of(wiring).step_ceiling_per_s() // 1000, 5) == []
    assert (
        board.drivers[0].shortest_pulse_cycles >= 5 * 16 <= board.drivers[0].shortest_setup_cycles
    )
    assert board.as5600.registers[0x07] == 0b11

    bench = Bench(EmulatedBoard(wiring), wiring, counts=[0, 0, 1000, 2000])
    bench.run(20)
    bench.configure()
    bench.ask(Clear())
    bench.run(100)
    assert bench.state.counts[2:] == (1000, 2000)
    bench.counts[2] = angles.READING_NO_MAGNET
    bench.run(60)
    assert (bench.state.fault, bench.state.culprit) == (Fault.NO_MAGNET, 2)


def test_custom_devices_count_past_a_turn_and_drive(custom):
    bench = driving(custom)
    start = bench.fresh_state().counts[1] - bench.counts[1]
    bench.speeds, bench.duties = [3, 90], [-400]
    bench.run(400)
    assert (bench.board.outputs, bench.state.status) == ([-400], Status.ARMED)
    bench.speeds, bench.duties = [3, 3], None
    assert bench.ms_until_off() <= 100
    assert bench.fresh_state().counts[1] - bench.counts[1] == pytest.approx(start, abs=10)


def test_a_custom_sensor_that_keeps_failing_stops_the_motor(custom):
    bench = driving(custom)
    bench.errors = [0, 1]
    assert bench.ms_until_off() <= 15
    assert (bench.fresh_state().fault, bench.state.culprit) == (Fault.ENCODER_ERRORS, 1)


def test_a_hang_restarts_the_board_to_stop_a_motor_on_a_bus(custom):
    bench = driving(custom)
    bench.board.chip.hang()
    assert bench.ms_until_off() <= 55
    assert bench.board.chip.counters.resets == 1


def test_a_motor_that_missed_its_stop_is_told_again(custom):
    bench = driving(custom)
    bench.board.shield.answers, bench.duties = False, [600]
    bench.run(60)
    assert (bench.state.fault, bench.board.outputs) == (Fault.DEVICE_FAILED, [500])
    bench.board.shield.answers = True
    assert bench.ms_until_off() <= 3


def test_an_embedded_policy_balances_with_no_host(tmp_path, quantised_policy):
    rig = edited_rig(tmp_path, ON_UNO | BUTTON)
    image = image_of(Policy(quantised_policy), rig)
    unattended = Unattended(rig, image.intel_hex)
    unattended.press()
    unattended.run_until_upright()
    assert (unattended.faults, image.warnings) == ([], "")
