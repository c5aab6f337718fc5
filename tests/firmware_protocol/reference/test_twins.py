"""The C core gives the very bytes and duties that the Python board does, here and on the chip."""

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.firmware.fuzz import fuzz_parsers, single_bit_errors
from benchmarks.harness.firmware.native import NativeTwin
from benchmarks.harness.firmware.wirings import (
    BALANCER,
    EVERY_ESTIMATE,
    EVERY_KIND,
    EVERY_PART,
    cartpole,
)
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import TO_HOST, Arm, Fault, Result
from firmware_protocol.reference.board import Board, Sample
from tests.firmware_protocol.reference.random_host import RandomHost

pytestmark = pytest.mark.usefixtures("avr_tools")

FIRST_BOOT = 1  # the emulator's RAM starts as zero
PWM_STEP = 2  # half the step of an 8-bit timer, in thousandths
# The first takes 20 s of jogging and the second a hung chip: other tests see to those, and to
# the faults that follow them, which are a standalone board's.
REACHABLE_FAULTS = {fault for fault in Fault if fault < Fault.CREEP_TIMEOUT}


@pytest.mark.parametrize("name", ["uno", "mega-four-motors"])
def test_core_under_sanitisers_equals_python(name):
    board = NativeTwin(EVERY_KIND[name], boot=0xBEEF)
    host = RandomHost(EVERY_KIND[name], 0xBEEF, seed=1, gentle=False)
    for _ in range(150_000):
        host.hear(board.exchange(*host.next_millisecond()))
    board.assert_c_agrees()
    assert host.faults == REACHABLE_FAULTS
    assert host.results == set(Result)


def test_core_under_sanitisers_equals_python_with_steppers_and_absolute_sensors():
    board = NativeTwin(EVERY_PART, boot=0xBEEF)
    host = RandomHost(EVERY_PART, 0xBEEF, seed=1, gentle=False)
    for _ in range(80_000):
        host.hear(board.exchange(*host.next_millisecond()))
    board.assert_c_agrees()
    assert host.faults >= {
        fault for fault in Fault if Fault.LOST_STEPS <= fault <= Fault.SENSOR_JUMP
    }


@pytest.mark.parametrize(
    ("wiring", "faults"),
    [(BALANCER, {Fault.STUCK_BUS, Fault.LIFTED}), (EVERY_ESTIMATE, {Fault.OUT_OF_RANGE})],
)
def test_core_equals_python_with_estimated_joints_here_and_with_an_avrs_integers(wiring, faults):
    board, host = NativeTwin(wiring, boot=0xBEEF), RandomHost(wiring, 0xBEEF, seed=2, gentle=False)
    for _ in range(15_000):
        host.hear(board.exchange(*host.next_millisecond()))
    board.assert_c_agrees(on_avr=True)
    assert host.faults >= {Fault.NO_SENSOR, Fault.FROZEN_SENSOR, Fault.FALLEN, *faults}


@pytest.mark.parametrize("name", EVERY_KIND)
def test_firmware_equals_python(name):
    wiring = EVERY_KIND[name]
    reference, firmware = Board(wiring, FIRST_BOOT), EmulatedBoard(wiring)
    host = RandomHost(wiring, FIRST_BOOT, seed=2, gentle=True)
    expected, driven_ms = bytearray(), 0
    for now_ms in range(60_000 if name == "uno" else 15_000):
        sample, data = host.next_millisecond()
        firmware.step(sample)
        assert firmware.outputs == pytest.approx(reference.outputs, abs=PWM_STEP), now_ms
        firmware.receive(data)
        reference.step(sample)
        reference.receive(data)
        sent = reference.transmit()
        host.hear(sent)
        expected += sent
        arrived = firmware.transmit()
        assert arrived == expected[: len(arrived)], now_ms
        del expected[: len(arrived)]
        assert len(expected) < 128, now_ms  # no more than can be on its way
        driven_ms += any(reference.outputs)
    assert driven_ms > 500
    assert host.faults == REACHABLE_FAULTS if name == "uno" else len(host.faults) > 3


def test_fuzzed_frames_neither_crash_nor_arm():
    fuzz_parsers(200_000)


def test_core_takes_no_single_bit_error():
    board, codec = NativeTwin(cartpole(), boot=1), Codec(2, 1, TO_HOST)
    still = Sample((0, 0), (0, 0))
    board.exchange(still, b"")
    wire = codec.encode(Arm(serial=9, mode=2, boot=1, tick=300))
    assert not board.exchange(still, b"\0".join(single_bit_errors(wire)) + b"\0")
    assert board.exchange(still, wire)
    board.assert_c_agrees()
