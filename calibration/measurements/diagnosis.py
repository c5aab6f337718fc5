"""What the encoders' counts say about the wiring, while a person moves one joint."""

import math

import numpy as np
from numpy.typing import ArrayLike

from runtime.devices.absolute import Potentiometer
from runtime.faults import RigFault
from runtime.rig import Settings

MIN_MOVE_COUNTS = 12
ONE_WAY_SHARE = 0.6  # of its whole path: a joint that was carried, and did not merely swing
# From the nearer edge of a potentiometer's gap
LEAST_FROM_UPRIGHT_RAD, LEAST_FROM_HANGING_RAD = math.radians(15), math.radians(8)


def check_hand_move(settings: Settings, name: str, counts: ArrayLike) -> None:
    """`counts` is (ticks, joints), over a long move one way. Raises RigFault with the diagnosis."""
    trace, names = np.asarray(counts), list(settings.joints)
    j, sensor = names.index(name), settings.joints[name].sensor
    net, span = np.abs(trace[-1] - trace[0]), np.ptp(trace, axis=0)
    path = np.abs(np.diff(trace, axis=0)).sum(axis=0)
    carried = (net >= ONE_WAY_SHARE * path) & (net >= MIN_MOVE_COUNTS)
    other = int(np.argmax(net * carried))
    if not carried[j] and carried[other] and net[other] > 2 * net[j]:
        problem = (
            f"it was moved, but the encoder of {names[other]} counted: the two are swapped. "
            "Swap their plugs, or their pins in rig.toml"
        )
        raise RigFault("swapped_encoders", name, problem)
    check_channels(settings, name, int(span[j]))
    # One with ends may spring or fall back as soon as the hand lets go.
    gone = span[j] if settings.joints[name].travel else net[j]
    if gone < max(span[j] / 3, MIN_MOVE_COUNTS):
        pins = " and ".join(pin.removeprefix("D") for pin in sensor.driver.pins.values())
        pins = pins or "SDA and SCL"
        what = "sensor" if settings.joints[name].custom else f"{sensor.KEY}, on pins {pins},"
        problem = (
            f"its {what} ended where it began. "
            "Move it all the way before you answer, and check that the encoders are not swapped"
        )
        raise RigFault("calibration", name, problem)


def check_channels(settings: Settings, name: str, span_counts: int) -> None:
    """For a joint that is known to have moved."""
    if problem := settings.joints[name].sensor.diagnose(span_counts):
        raise RigFault("dead_channel", name, problem)


def check_gap(name: str, sensor: Potentiometer, hanging_count: float) -> None:
    count = -hanging_count if sensor.reversed else hanging_count
    for place, at, least_rad in (
        ("hanging", count, LEAST_FROM_HANGING_RAD),
        ("upright", count + sensor.turn / 2, LEAST_FROM_UPRIGHT_RAD),
    ):
        if (away_rad := sensor.from_gap_rad(at)) < least_rad:
            degrees = math.degrees(away_rad)
            where = f"{degrees:.0f} degrees from {place}" if degrees >= 1 else f"at {place}"
            problem = (
                f"its potentiometer's dead gap is {where}. Turn the potentiometer's body by about "
                f"90 degrees, either way, and check that its wiper goes to pin {sensor.pin}"
            )
            raise RigFault("sensor_gap", name, problem)
