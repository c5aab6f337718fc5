import json
from importlib.resources import files

import pytest
from msgspec.structs import replace

from benchmarks.harness.doubles.board import DOUBLES, HOST_READS, DoubleBoard
from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.firmware.port import CUSTOM, ON_UNO, TORQUE
from benchmarks.harness.firmware.wirings import board_keys
from benchmarks.harness.rigs import WatchedRig, edited_rig, rig_folder
from firmware_protocol.protocol.messages import NO_REPLY, Fault, Mode, Timing
from firmware_protocol.reference.board import Board
from runtime import RigFault, load_rig
from runtime.cli import main
from runtime.control.session import Session
from sim.virtual.port import VirtualPort
from tests.firmware_protocol.tools import require_tools

SLOW_DEVICES = """
bool pole_begin() { return true; }
bool pole_read(int32_t &) { return delay(1), true; }
bool drive_begin() { return true; }
bool drive_write(int16_t) { return true; }
bool drive_make_safe() { return true; }
void devices_loop() { delayMicroseconds(1700); }
"""


def proved(rig, board, seed=0):
    virtual = WatchedRig(rig, seed, board=board)
    try:
        with (session := Session(rig, VirtualPort(virtual))).connected():
            session.virtual = False
            session.confirm()  # as every command does before a motor moves
            return vars(session)["proof"]
    finally:
        assert not any(virtual.duty_log)


def emulated(wiring, boot):
    require_tools()
    return EmulatedBoard(wiring)


class SlowClock(Board):
    passed_ms = 0

    def step(self, sample):
        self.passed_ms += 1
        if self.passed_ms % 25:
            super().step(sample)


class NoTimeout(Board):
    def trip(self, fault, culprit=0):
        if fault != Fault.COMMAND_TIMEOUT:
            super().trip(fault, culprit)


class NoLatch(Board):
    def trip(self, fault, culprit=0):
        if fault != Fault.WATCHDOG:
            super().trip(fault, culprit)


def reporting(**changes):
    class Reporting(Board):
        def _send(self, message):
            super()._send(replace(message, **changes) if isinstance(message, Timing) else message)

    return Reporting


def test_an_emulated_uno_proves_itself(tmp_path):
    proof = proved(edited_rig(tmp_path, ON_UNO), emulated)
    assert (proof.guard_rate_hz, proof.command_timeout_ms) == (pytest.approx(1000, abs=2), 100)
    assert (abs(proof.clock_error_share) < 0.001, proof.hang_cut_ms) == (True, 9)


@pytest.mark.parametrize(
    ("board", "problem"),
    [
        (SlowClock, "its second lasts 1.04 s"),
        (NoTimeout, "stayed armed for 100 ms"),
        (NoLatch, "latched no fault"),
        (reporting(longest_gap_ms=5), "up to 5 ms apart"),
        (reporting(cut_ms=NO_REPLY), "never stopped the motors"),
    ],
)
def test_an_unsound_board_is_refused(tmp_path, board, problem):
    with pytest.raises(RigFault, match=f"unsound_board: .*{problem}"):
        proved(edited_rig(tmp_path, ON_UNO), board)


def test_a_board_that_never_resets_is_taken_over_at_once_with_no_zero(tmp_path):
    require_tools()
    rig = edited_rig(tmp_path, {'type = "uno"': board_keys(DOUBLES["stm32"][0])})
    virtual = WatchedRig(rig, board=lambda wiring, boot: DoubleBoard(wiring))
    with Session(rig, VirtualPort(virtual)).connected() as robot:
        robot.set_zero(0, 0)
        robot.set_zero(1, 0)
    virtual.board.flags = 0  # with no host, its buffers fill with old states
    assert virtual.off_at_ms() == 0
    virtual.board.flags, opened_ms = HOST_READS, virtual.now_ms
    port = VirtualPort(virtual)
    del port.stale_s  # as for a real port
    with Session(rig, port).connected() as robot:
        assert virtual.now_ms - opened_ms < 600
        with pytest.raises(RigFault, match="did not arm"):
            robot.arm(Mode.RUN)


def test_a_core_of_the_users_own_is_built_in_and_its_mistake_found(tmp_path):
    require_tools()
    rig = edited_rig(tmp_path, {'type = "uno"': board_keys(DOUBLES["rp2040"][0])})
    sound = files("firmware_protocol").joinpath("sketch/arduino/cores/rp2040.h").read_text()
    (tmp_path / "core.h").write_text(sound.replace("-(int64_t)period_us", "period_us"))
    with pytest.raises(RigFault, match=r"its second lasts 1\.03 s"):
        proved(rig, lambda wiring, boot: DoubleBoard(wiring))


def test_devices_that_are_too_slow_together_are_refused(tmp_path):
    require_tools()
    rig = edited_rig(tmp_path, {'type = "uno"': board_keys(DOUBLES["teensy"][0])} | CUSTOM)
    (tmp_path / "devices.cpp").write_text(SLOW_DEVICES)
    with pytest.raises(RigFault, match=r"its guards run 3\d\d times a second"):
        proved(rig, lambda wiring, boot: DoubleBoard(wiring))


def test_a_calibration_begins_with_the_proof_and_is_for_that_board_alone(tmp_path, capsys):
    folder = rig_folder(tmp_path, ON_UNO | TORQUE)
    command = ["calibrate", str(folder), "--port", "virtual", "--yes", "--json"]
    assert main(command) == 0
    assert list(json.loads(capsys.readouterr().out)["steps"])[:2] == ["board", "link"]
    assert load_rig(folder).calibrated

    toml = folder / "rig.toml"
    toml.write_text(toml.read_text().replace(*map(board_keys, ("arduino:avr:uno", "a:b:c"))))
    assert not load_rig(folder).calibrated
    assert main([*command, "--only", "link"]) == 0
    assert load_rig(folder).calibrated
