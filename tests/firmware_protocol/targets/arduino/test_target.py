import re

import pytest

from benchmarks.harness.firmware.port import CUSTOM, DEVICES_CPP, TORQUE
from benchmarks.harness.firmware.wirings import board_keys
from benchmarks.harness.rigs import edited_rig
from firmware_protocol.targets.budget import Shape
from firmware_protocol.targets.build import write_sources
from firmware_protocol.targets.target import MissingTool
from runtime.embedding.program import budget_of
from runtime.embedding.standalone import standalone_config
from runtime.rig.board_setup import wiring_of
from runtime.util import BadInput

ESP32, UNO, TEENSY = "esp32:esp32:esp32", "arduino:avr:uno", "teensy:avr:teensy40"
ON_ESP32 = {
    "a = 2, b = 4": "a = 34, b = 35",
    "a = 3, b = 5": 'a = "GPIO18", b = "io19"',
    "min = 11, max = 12": "min = 21, max = 22",
    "pwm = 9, in1 = 7, in2 = 8": "pwm = 25, in1 = 26, in2 = 27",
    '"A0"': "23",
}


def rig_on(folder, fqbn, edits=None):
    pins = ON_ESP32 if fqbn == ESP32 else {}
    return edited_rig(folder, {'type = "uno"': board_keys(fqbn)} | pins | (edits or {}))


@pytest.mark.parametrize(
    ("fqbn", "edits", "message"),
    [
        ("arduino", {}, "missing fqbn"),
        ("uno", {"baud": 'fqbn = "arduino:avr:uno"\nbaud'}, 'are for type = "arduino"'),
        ("uno", CUSTOM, 'pole is custom, which needs board.type = "arduino"'),
        ("esp32:esp32", {}, "the three parts of a name"),
        ("-x:y:z", {}, "the three parts of a name"),
        (UNO, {"baud": 'libraries = ["--git-url"]\nbaud'}, "a name from the Library Manager"),
        (UNO, {"pwm = 9": "pwm = 13"}, "bootloader"),
        (UNO, {"pwm = 9, in1 = 7": "pwm = 7, in1 = 9"}, "has no PWM"),
        (UNO, {"rate_hz = 50": "rate_hz = 1000"}, "at most 500"),
        ("arduino:avr:mega", {}, "D4, which has no interrupt"),
        (TEENSY, {"pwm = 9": 'pwm = "PB6"'}, "an STM32's name"),
        (ESP32, {"pwm = 25": "pwm = 14"}, "GPIO 14, which rises or pulses at boot"),
        (ESP32, {"in1 = 26": "in1 = 36"}, "only an input"),
        (ESP32, {"min = 21": "min = 39"}, "no pull-up"),
        (ESP32, {"b = 35": "b = 12"}, "from booting"),
        (ESP32, {"b = 35": "b = 8"}, "flash"),
        (ESP32, {"rate_hz = 50": "rate_hz = 1000"}, "needs 350000 baud"),
        (UNO, CUSTOM | {'bridge = "tb6612"': 'custom = "torque"'}, "has no free speed"),
        (UNO, TORQUE | {"max_speed_m_s = 2.0": ""}, "give joints.cart a reverse_brake_m_s"),
        (UNO, {"pins = {": "pins = [{ pwm = 10, in1 = 6, in2 = 7 }, {", "in2 = 8 }": "in2 = 8 }]"},
         r"D7 is used twice, for motor drive's in2 \(bridge 1\)"),
        (UNO, {"pins = { pwm = 9, in1 = 7, in2 = 8 }": "pins = []"}, "the pins of a tb6612"),
    ],
)  # fmt: skip
def test_a_rig_that_its_board_cannot_serve_is_refused(tmp_path, fqbn, edits, message):
    with pytest.raises(BadInput, match=message):
        rig_on(tmp_path, fqbn, edits)


def test_native_usb_needs_no_baud_for_a_kilohertz(tmp_path):
    assert (
        rig_on(tmp_path, TEENSY, {"rate_hz = 50": "rate_hz = 1000"}).settings.board.period_ms == 1
    )


@pytest.mark.parametrize(
    ("fqbn", "given", "in_c"),
    [
        ("esp32:esp32:XIAO_ESP32C3", '"D6"', "D6"),
        ("esp32:esp32:XIAO_ESP32C3", "6", "6"),
        ("rp2040:rp2040:rpipico", '"GP15"', "15"),
        ("STMicroelectronics:stm32:GenF1:pnum=BLUEPILL_F103C8,usb=CDCgen", '"pb6"', "PB6"),
        (TEENSY, '"D6"', "6"),
    ],
)
def test_a_pin_keeps_the_name_that_its_core_knows(tmp_path, fqbn, given, in_c):
    rig = rig_on(tmp_path / "rig", fqbn, {"pwm = 9": f"pwm = {given}"})
    write_sources(wiring_of(rig.settings), tmp_path / "src")
    assert f"0}}), {in_c}, 7, 8)" in (tmp_path / "src/generated/pins.h").read_text()


def test_the_port_and_the_avr_firmware_never_pass_for_each_other(tmp_path, cartpole):
    port = rig_on(tmp_path, UNO)
    assert wiring_of(port.settings).fingerprint != wiring_of(cartpole.settings).fingerprint


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "is not in the rig's folder; write it, with `bool pole_begin()`"),
        (
            DEVICES_CPP.replace("bool pole_read", "// bool pole_read").encode(),
            "lacks `bool pole_read(",
        ),
        (DEVICES_CPP.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["missing", "incomplete", "utf-16"],
)
def test_unusable_devices_are_explained(tmp_path, code, message):
    rig = rig_on(tmp_path / "rig", UNO, CUSTOM)
    if code:
        (tmp_path / "rig/devices.cpp").write_bytes(code)
    with pytest.raises(MissingTool, match=re.escape(message)):
        write_sources(wiring_of(rig.settings, rig.folder), tmp_path / "src")
    assert not (tmp_path / "src").exists()


def test_a_faster_board_takes_a_larger_policy(tmp_path):
    shape = Shape((15, 128, 128, 1), 5, 3, 0)
    budgets = [
        budget_of(rig_on(tmp_path / str(n), b).settings) for n, b in enumerate((UNO, TEENSY))
    ]
    assert [any(budget.problems(shape)) for budget in budgets] == [True, False]


def test_only_a_board_that_keeps_its_faults_may_start_by_itself(tmp_path):
    rig = rig_on(tmp_path, TEENSY)
    assert not standalone_config(rig.settings, rig.task(None), rig.task(None), False).autostart
    with pytest.raises(BadInput, match="cannot keep a fault through a power cut"):
        standalone_config(rig.settings, rig.task(None), rig.task(None), True)
