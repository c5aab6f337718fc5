"""Wirings that between them use every bridge, every kind of timer and every kind of interrupt."""

import re
from dataclasses import replace

from firmware_protocol.protocol.wiring import JointWiring, MotorWiring, Wiring
from runtime.devices.absolute import As5600, Potentiometer
from runtime.devices.dc_motor import DcMotor
from runtime.devices.distance import HcSr04, SharpIr
from runtime.devices.encoder import Encoder
from runtime.devices.imu import Mpu6050
from runtime.devices.reckoning import DutyCount
from runtime.devices.servo import Servo, ServoPulses
from runtime.devices.stepper import Stepper, StepperDriver
from runtime.rig.templates import copy_template

DEFAULT_PINS = {
    "tb6612": {"pwm": "D9", "in1": "D7", "in2": "D8"},
    "l298n": {"pwm": "D9", "in1": "D7", "in2": "D8"},
    "pwm_dir": {"pwm": "D9", "dir": "D7"},
    "two_pwm": {"in1": "D9", "in2": "D10"},
}


def joint(name, a, b, *switches):
    return JointWiring(name, Encoder(a, b, counts_per_turn=1200).driver, *switches)


def motor(name, joint, bridge, pins, **options):
    part = DcMotor(bridge, pins, supply_v=12, joint=name, **options)
    return MotorWiring(name, joint, part.driver, part.followers)


def stepper(name, joint, step, direction, enable, **options):
    wired = StepperDriver(step, direction, enable, steps_per_turn=3200, **options)
    return MotorWiring(name, joint, Stepper(joint=name, stepper=wired).driver)


def stepped(name, *switches):
    wired = StepperDriver(2, 3, steps_per_turn=3200)
    return JointWiring(name, Stepper(joint=name, stepper=wired).step_count().driver, *switches)


def reckoned(name):
    return JointWiring(name, DutyCount.at(10).driver)


def servo(name, joint, pin):
    return MotorWiring(name, joint, Servo(joint=name, servo=ServoPulses(pin)).driver)


def cartpole(board="uno", bridge="tb6612", baud=115_200):
    joints = (joint("cart", "D2", "D4", "D11", "D12"), joint("pole", "D3", "D5"))
    return Wiring(board, baud, joints, (motor("drive", 0, bridge, DEFAULT_PINS[bridge]),), "A0")


def with_encoders(wiring, pins):
    """The wiring with bare encoders on these pins, two each."""
    names = pins.split()
    pairs = zip(names[::2], names[1::2], strict=True)
    return replace(wiring, joints=tuple(joint(f"on_{a}", a, b) for a, b in pairs))


UNO_TWO_MOTORS = Wiring(
    "uno",
    115_200,
    (
        joint("left", "D2", "D4", "A1", "A2", True),
        joint("right", "D12", "A3", "A4", "A5"),
    ),
    (
        motor("left", 0, "two_pwm", {"in1": "D5", "in2": "D6"}),
        motor("right", 1, "l298n", {"pwm": "D3", "in1": "D7", "in2": "D8"}),
    ),
    "A0",
)
UNO_FOUR_MOTORS = replace(
    with_encoders(cartpole(), "D2 D4 D7 D8 A1 A2 A3 A4"),
    motors=(
        motor("a", 0, "pwm_dir", {"pwm": "D9", "dir": "D12"}),
        motor("b", 1, "pwm_dir", {"pwm": "D10", "dir": "A5"}),
        motor("c", 2, "pwm_dir", {"pwm": "D3", "dir": "D5"}),
        motor("d", 3, "pwm_dir", {"pwm": "D11", "dir": "D6"}),
    ),
)
MEGA_FOUR_MOTORS = Wiring(
    "mega",
    115_200,
    (
        joint("a", "D2", "D3", "D22", "D23"),
        joint("b", "D18", "D19", "D24", "D25", True),
        joint("c", "D20", "D52"),
        joint("d", "A8", "A15", "D40", "D49"),
    ),
    (
        motor("a", 3, "tb6612", {"pwm": "D11", "in1": "D30", "in2": "D31"}),
        motor("b", 1, "l298n", {"pwm": "D46", "in1": "D47", "in2": "D48"}),
        motor("c", 0, "pwm_dir", {"pwm": "D4", "dir": "D14"}),
        motor("d", 0, "two_pwm", {"in1": "D5", "in2": "D8"}),
    ),
    "A0",
)
MEGA_POLLED = replace(
    with_encoders(MEGA_FOUR_MOTORS, "D2 D4 D3 D5 D22 D23 D40 D49"),
    motors=(
        *MEGA_FOUR_MOTORS.motors[:2],
        motor("c", 2, "pwm_dir", {"pwm": "D6", "dir": "D14"}),
        motor("d", 3, "two_pwm", {"in1": "D7", "in2": "D8"}),
    ),
)
EVERY_KIND = {
    "uno": cartpole(),
    "nano": cartpole("nano", "l298n"),
    "mega": cartpole("mega"),
    "uno-two-motors": UNO_TWO_MOTORS,
    "uno-four-motors": UNO_FOUR_MOTORS,
    "mega-four-motors": MEGA_FOUR_MOTORS,
    "mega-four-polled": MEGA_POLLED,
}
MAGNETIC = JointWiring("magnetic", As5600().driver)
WIPER = JointWiring("wiper", Potentiometer("A1").driver)
STEPPER_FURUTA = Wiring(
    "nano", 115_200, (stepped("arm"), MAGNETIC), (stepper("drive", 0, 9, 7, 8),), "A0"
)
EVERY_PART = Wiring(
    "uno",
    115_200,
    (stepped("counted", "D11", "D12"), joint("measured", "D2", "D4"), MAGNETIC, WIPER),
    (
        stepper("a", 0, 9, 7, 8),
        stepper("b", 1, 5, 6, "A2", enable_high=True),
        motor("c", 2, "pwm_dir", {"pwm": "D10", "dir": "A3"}),
    ),
    "A0",
)
PITCH, HEADING = (JointWiring(n, Mpu6050(measures=n).driver) for n in ("pitch", "heading"))
SHARP = JointWiring("sharp", SharpIr(pin="A1").driver)
SONAR = JointWiring("sonar", HcSr04(trigger=7, echo=2).driver)
BALANCER = Wiring(
    "uno",
    115_200,
    (PITCH, HEADING, joint("left", "D2", "D3"), reckoned("right")),
    (
        motor("left", 2, "pwm_dir", {"pwm": "D9", "dir": "D7"}),
        motor("right", 3, "pwm_dir", {"pwm": "D10", "dir": "D8"}),
    ),
    "A0",
)
SHARP_BEAM = Wiring("uno", 115_200, (reckoned("beam"), SHARP), (servo("tilt", 0, 9),), "A0")
SONAR_BEAM = replace(SHARP_BEAM, joints=(reckoned("beam"), SONAR))
EVERY_ESTIMATE = replace(SHARP_BEAM, joints=(reckoned("beam"), SONAR, PITCH, SHARP))

# On pins that have an interrupt on every test double of a core
ANY_CORE = replace(
    cartpole(), joints=(joint("cart", "D2", "D3", "D4", "D12"), joint("pole", "D10", "D11"))
)


def board_keys(board):
    """Of rig.toml, for a board.type or an fqbn."""
    return f'type = "arduino"\nfqbn = "{board}"' if ":" in board else f'type = "{board}"'


def cartpole_rig(parent, board="uno", bridge="tb6612", counts_per_m=20_000):
    folder = parent / f"{board.replace(':', '_')}_{bridge}"
    copy_template("cartpole", folder)
    pins = ", ".join(f"{role} = {pin[1:]}" for role, pin in DEFAULT_PINS[bridge].items())
    text = (folder / "rig.toml").read_text()
    for pattern, setting in (
        (r'type = "uno"', board_keys(board)),
        (r'bridge = "tb6612"', f'bridge = "{bridge}"'),
        (r"pins = {.*}", f"pins = {{ {pins} }}"),
        (r"counts_per_m = \d+", f"counts_per_m = {counts_per_m}"),
    ):
        text, found = re.subn(pattern, setting, text)
        assert found == 1, pattern
    (folder / "rig.toml").write_text(text)
    return folder
