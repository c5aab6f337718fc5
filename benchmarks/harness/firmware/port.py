"""Rigs whose board runs the Arduino port, some with custom devices."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from benchmarks.harness.firmware.wirings import board_keys
from benchmarks.harness.plants.cartpole import Truth, random_truth

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
DEVICES_CPP = "\n".join(
    path.read_text()
    for path in (EXAMPLES / "spi_encoder.cpp", Path(__file__).with_name("shield.cpp"))
)
ON_UNO = {'type = "uno"': board_keys("arduino:avr:uno")}
BRIDGE = "pins = { pwm = 9, in1 = 7, in2 = 8 }\nsupply_v = 12"
# The pole on an SPI encoder, whose pins the switches must leave, and the motor on a shield
CUSTOM = {
    "min = 11, max = 12": 'min = "A1", max = "A2"',
    "encoder = { a = 3, b = 5, counts_per_turn = 1200 }": "custom = { counts_per_turn = 16384 }",
    'bridge = "tb6612"': 'custom = "duty"',
    BRIDGE: "",
    "rated_v = 12": "#",
}
TORQUE = CUSTOM | {
    'bridge = "tb6612"': 'custom = "torque"',
    "free_speed_m_s = 1.5": "",
    "stall_force_n = 20": "stall_force_n = 10",
    "max_speed_m_s = 2.0": "max_speed_m_s = 2.0\nreverse_brake_m_s = 1.0",
}


@dataclass(frozen=True)
class PortTruth(Truth):
    custom: str = ""  # what its motor takes, if that and its pole's sensor are custom

    @property
    def entered(self):
        return ON_UNO | {"": {}, "duty": CUSTOM, "torque": TORQUE}[self.custom] | super().entered


def random_port_truth(seed, custom=""):
    drawn = random_truth(seed)
    truth = PortTruth(**{f.name: getattr(drawn, f.name) for f in fields(drawn)}, custom=custom)
    if custom:
        truth = replace(truth, pole_counts=16384, l298n=False)
    if custom == "torque":  # with no back-EMF, and a current limit at half the stall's
        truth = replace(truth, free_m_s=1e6, stall_n=truth.stall_n / 2, dead_bands=(0.0, 0.0))
    return truth
