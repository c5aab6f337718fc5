"""From a distance sensor's readings, which come late, seldom and sometimes false, to counts."""

from firmware_protocol.protocol.integers import clip
from firmware_protocol.protocol.messages import ConfigureRange, Fault
from firmware_protocol.reference.angles import FULL_SCALE, READING_NO_SENSOR, READING_PENDING

READING_NO_ECHO = FULL_SCALE + 4
PING_MS, ECHO_US = 50, 4  # an ultrasonic sensor's period, and the unit of its readings
CURVE_ONE, CURVE_SHIFT = 4096, 8
MAX_RANGE_GAIN, MAX_RANGE_COUNTS, MAX_SMOOTHING = 1 << 18, 16000, 6
SILENT_PINGS = 2  # a sound sensor always answers, even when it has heard nothing
CONFIRMATIONS = 2  # of a jump, as one stray echo is often followed by another
FROZEN_BAND = 4  # of its readings: one step of a 10-bit converter
STEEP_MS = 400  # in which a ball on a steep beam rolls for centimetres

UNSET_RANGE = ConfigureRange(
    index=0, middle=0, gain=0, bend=0, low=0, high=0,
    jump=0, smoothing=0, lost_ms=0, carrier=0, steep=0, end=0,
)  # fmt: skip


def is_sound(config: ConfigureRange, joints: int) -> bool:
    return (
        max(config.middle, config.high) < FULL_SCALE
        and abs(config.gain) <= MAX_RANGE_GAIN
        and config.smoothing <= MAX_SMOOTHING
        and config.lost_ms > 0
        and config.carrier < joints
    )


def counts_of(reading: int, config: ConfigureRange) -> int:
    """A hyperbola, as an infrared sensor gives. With no bend it is an echo's straight line."""
    offset = reading - config.middle
    divisor = max(CURVE_ONE + (config.bend * offset >> CURVE_SHIFT), 1)
    size = min(abs(config.gain * offset) // divisor, MAX_RANGE_COUNTS)
    return -size if config.gain * offset < 0 else size


class RangeTracker:
    """`count` holds still until the next reading that is believed."""

    def __init__(self) -> None:
        self.configure(UNSET_RANGE)

    def configure(self, config: ConfigureRange) -> None:
        self.config, self._started = config, False
        self.count = self._sum = self._last = self._anchor = 0
        self._silences = self._agreed = self._lost_ms = self._steep_ms = 0

    def update(self, reading: int) -> None:
        """Every millisecond."""
        config = self.config
        self._lost_ms = min(self._lost_ms + 1, config.lost_ms)
        if reading == READING_PENDING:
            return
        self._silences = min(self._silences + 1, SILENT_PINGS) * (reading == READING_NO_SENSOR)
        if not config.low <= reading <= config.high:
            return
        if abs(reading - self._anchor) > FROZEN_BAND:
            self._anchor, self._steep_ms = reading, 0
        count, last = counts_of(reading, config), self._last
        self._last = count
        if not self._started:
            self._started, self._sum = True, count << config.smoothing
        elif abs(count - self.count) > config.jump:
            self._agreed = (self._agreed + 1) * (abs(count - last) <= config.jump)
            if self._agreed < CONFIRMATIONS:
                return
        self._agreed = 0
        self._sum += count - (self._sum >> config.smoothing)
        self.count = clip(self._sum >> config.smoothing, -MAX_RANGE_COUNTS, MAX_RANGE_COUNTS)
        self._lost_ms = 0

    def fault(self, tilt: int, running: bool) -> Fault:
        """Every millisecond, with the carrier's count. Between runs a hand may take the ball."""
        config = self.config
        at_end = (self.count if tilt > 0 else -self.count) >= config.end
        should_roll = running and 0 < config.steep <= abs(tilt) and not at_end
        self._steep_ms = min(self._steep_ms + 1, STEEP_MS) * should_roll
        if self._silences == SILENT_PINGS:
            return Fault.NO_SENSOR
        if running and self._lost_ms == config.lost_ms:
            return Fault.OUT_OF_RANGE
        return Fault.FROZEN_SENSOR if self._steep_ms == STEEP_MS else Fault.NONE
