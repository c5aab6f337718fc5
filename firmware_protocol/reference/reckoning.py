"""Dead reckoning: the counts of a joint that has no sensor, as the sum of its motor's duties.

A DC motor's speed goes roughly with its duty. A hobby servo is sent to where that sum says, so its
duty is its speed, and with no duty it stays where it is. Each function takes ints or arrays.
"""

from firmware_protocol.protocol.integers import Ints, clip
from firmware_protocol.protocol.messages import ConfigureServo

DUTY_SUM_SHIFT = 7  # from the sum, over milliseconds, to counts
SERVO_SHIFT = 12
SHORTEST_PULSE_US, LONGEST_SERVO_US, SERVO_FRAME_MS = 500, 2500, 20

UNSET_SERVO = ConfigureServo(index=0, level_us=0, gain=0, low=0, high=0)


def is_sound(config: ConfigureServo) -> bool:
    return (
        SHORTEST_PULSE_US <= config.level_us <= LONGEST_SERVO_US and config.low <= 0 <= config.high
    )


def beyond_band(duty: Ints, backwards: int, forwards: int) -> Ints:
    return duty - clip(duty, -backwards, forwards)


def within_range(total: Ints, config: ConfigureServo) -> Ints:
    return clip(total, config.low << DUTY_SUM_SHIFT, config.high << DUTY_SUM_SHIFT)


def pulse_us(total: Ints, config: ConfigureServo, is_reversed: bool) -> Ints:
    offset_us = (total >> DUTY_SUM_SHIFT) * config.gain >> SERVO_SHIFT
    wanted_us = config.level_us + (-offset_us if is_reversed else offset_us)
    return clip(wanted_us, SHORTEST_PULSE_US, LONGEST_SERVO_US)
