"""Every reason for which a run is stopped, by name, with what to do about it."""

from firmware_protocol.protocol.messages import Fault, Status
from runtime.util import PoiseError

STEPPER_STALL = (
    "the stepper did not follow its pulses. Look for a jam, check motor power, the driver's "
    "current and its DIR wire, and run `poise calibrate`"
)
CUSTOM_SILENCE = "the board has gone silent. Check the cable, and that nothing in devices.cpp hangs"
CUSTOM_REBOOT = (
    "the board restarted. It does that when a function of devices.cpp hangs while a custom motor "
    "is driven, and also when its supply sags"
)
_EXPLANATIONS = {
    # Latched by the board
    "estop": "the emergency stop is open. Release it, and check its wire",
    "command_timeout": "no fresh command came in time. Close busy programs, and check the cable",
    "limit_switch": "a limit switch was pressed. Check the belt for slip, and raise stop_time_s",
    "travel": "the joint was about to leave its travel. Check that the model matches the rig",
    "speed": "the joint passed its speed limit. Check its counts and its max_speed key",
    "stall": (
        "the motor pushed, but its encoder showed no motion. "
        "Check motor power, the encoder's cable and for a jam; or raise breakaway_duty"
    ),
    "frozen_encoder": "the encoder stood still when its joint must have moved. Check its cable",
    "encoder_errors": "the encoder is losing counts. Check its cable, and keep it from the motor's",
    "overload": "the motor used up its max_rms_duty. Let it cool, and look for what loads it",
    "creep_timeout": "a slow move did not arrive in time. Look for what holds the joint back",
    "watchdog": "the firmware hung. Check the board's supply, and reflash it",
    "self_check": "the embedded policy gave wrong answers at boot. Flash it again",
    "lost_steps": STEPPER_STALL,
    "no_sensor": "the AS5600 does not answer. Check its power, and its SDA and SCL wires",
    "stuck_bus": (
        "the I2C bus is stuck low. Check that SDA and SCL each have a pull-up resistor, of about "
        "4.7 kilohms, and keep their wires short and away from the motor's"
    ),
    "no_magnet": "the AS5600 finds no magnet. Fix it over the chip's middle, 0.5 to 3 mm away",
    "sensor_jump": (
        "the angle leapt further than the joint can turn. Check the sensor's wires and, on an "
        "AS5600, that its DIR pin goes to ground"
    ),
    "device_failed": (
        "a function of devices.cpp, for this joint or its motor, gave false. Check the device's "
        "wires and power, and then reset the board"
    ),
    "slow_device": (
        "a function of devices.cpp, for this joint or its motor, took more than 2 ms. Take out "
        "any delay(), and raise the bus's clock"
    ),
    "bad_pin": (
        "on this board the pin lacks the PWM or the interrupt that rig.toml needs of it, shares "
        "that with another pin, or pulses at boot. Move the wire to another"
    ),
    "frozen_sensor": (
        "the reading stood still on a beam so steep that the ball must have rolled. Check that "
        "nothing holds the ball or the beam, the servo's power, and the sensor's wires"
    ),
    "out_of_range": "the distance sensor sees no ball on the beam",
    "fallen": "the rig fell over. Stand it up again",
    "lifted": "its wheels raced, as they do off the floor. Set it down, and stand it up again",
    # Noticed by the host
    "link_lost": "the board has gone silent. Check the cable",
    "unplugged": "the port has gone. Plug the board in again",
    "reboot": "the board restarted. Its supply may sag when the motor starts: power them apart",
    "refused": "the board refused a request. Reflash it with `poise flash`",
    "non_finite_action": "the policy gave no finite action. Train it again",
    "controller": "your control function failed",
    "homing": "homing failed. Run `poise calibrate`, which says why",
    "zero_drift": "the zero has moved. Check the encoder's coupling and its counts_per_turn",
    "too_many_resets": "safety.max_resets is used up. Check that the model matches the rig",
    "no_object": "the fingers found no object that fits. Check its place, and grasp.closed_m",
    "no_operator": "nobody did what was asked",
    "recording": "the recording cannot be written. Free some disk space",
    # Diagnosed by calibration, which always gives a detail
    "calibration": "a measurement failed",
    "unsound_board": "the board failed to prove its timing",
    "dead_channel": "an encoder has a dead channel",
    "sensor_gap": "a potentiometer's gap is badly placed",
    "swapped_encoders": "two encoders are swapped",
    "swapped_motors": "two motors are swapped",
    "no_motor_power": "the motor has no power",
    "slow_link": "the USB bridge is too slow",
    "lost_counts": "an encoder loses counts",
}


class RigFault(PoiseError):
    """The motor has been switched off. `name` is one of the faults of docs/reference/faults.md."""

    def __init__(self, name: str, culprit: str = "", detail: str = "") -> None:
        where = f" ({culprit})" if culprit else ""
        super().__init__(f"Fault {name}{where}: {detail or _EXPLANATIONS[name]}.")
        self.name = name


def fault_name(code: int) -> str:
    return Fault(code).name.lower() if code <= max(Fault) else "refused"


def status_name(code: int) -> str:
    return Status(min(code, Status.FAULT)).name.lower()
