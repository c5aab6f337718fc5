"""The joints whose counts the board works out for itself: the twin of sketch/core/estimates.c."""

from collections.abc import Iterator, Sequence

from firmware_protocol.protocol import messages
from firmware_protocol.protocol.integers import wrap
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.protocol.wiring import Estimate, Wiring
from firmware_protocol.reference import attitude, ranging, reckoning


class Estimates:
    def __init__(self, wiring: Wiring) -> None:
        self.joints = [j for j, joint in enumerate(wiring.joints) if joint.driver.estimate]
        self.pitch = next(iter(wiring.estimated(Estimate.PITCH)), None)
        self._headings, self.attitude = wiring.estimated(Estimate.HEADING), attitude.Attitude()
        self._ranges = {j: ranging.RangeTracker() for j in wiring.estimated(Estimate.RANGE)}
        reckoned = wiring.estimated(Estimate.DUTY)
        self.reckoned = {
            m: each.joint for m, each in enumerate(wiring.motors) if each.joint in reckoned
        }
        self._sums = dict.fromkeys(self.reckoned, 0)
        self._servos = dict.fromkeys(wiring.servos, reckoning.UNSET_SERVO)
        self.pulses_us = dict.fromkeys(wiring.servos, 0)  # which is none
        self._joint_count = len(wiring.joints)
        self._has_axes = self.pulsing = False  # no servo is moved until the board is first armed

    @property
    def configured(self) -> bool:
        ranges = (tracker.config.lost_ms for tracker in self._ranges.values())
        servos = (config.level_us for config in self._servos.values())
        return all(ranges) and all(servos) and (self._has_axes or self.pitch is None)

    def configure(self, request: messages.Request) -> bool:
        """Gives whether it was sound."""
        match request:
            case messages.ConfigureImu() if self.pitch is not None and attitude.is_sound(request):
                self.attitude.configure(request)
                self._has_axes = True
            case messages.ConfigureRange(index=j) if j in self._ranges and ranging.is_sound(
                request, self._joint_count
            ):
                self._ranges[j].configure(request)
            case messages.ConfigureServo(index=m) if m in self._servos and reckoning.is_sound(
                request
            ):
                old, self._servos[m] = self._servos[m], request
                self._sums[m] *= (old.level_us, old.gain) == (request.level_us, request.gain)
                self._sums[m] = reckoning.within_range(self._sums[m], request)
            case _:
                return False
        return True

    def complete(self, counts: list[int], imu: attitude.ImuSample | None, running: bool) -> None:
        """Every millisecond: puts their counts among those of a sample."""
        if self.pitch is not None:
            if imu:
                self.attitude.take(imu, running)
            self.attitude.step()
            counts[self.pitch] = self.attitude.pitch >> attitude.ANGLE_SHIFT
        for j in self._headings:
            counts[j] = self.attitude.heading >> attitude.ANGLE_SHIFT
        for j, tracker in self._ranges.items():
            tracker.update(counts[j] & 0xFFFF)
            counts[j] = tracker.count
        for m, j in self.reckoned.items():
            counts[j] = self._sums[m] >> reckoning.DUTY_SUM_SHIFT

    def faults(self, counts: Sequence[int], running: bool) -> Iterator[tuple[Fault, int]]:
        """Every millisecond: each with its culprit."""
        if self.pitch is not None and self.attitude.fault:
            yield self.attitude.fault, self.pitch
        for j, tracker in self._ranges.items():
            if fault := tracker.fault(counts[tracker.config.carrier], running):
                yield fault, j

    def reckon(self, duties: Sequence[int], guards: Sequence[messages.ConfigureGuards]) -> None:
        """Every millisecond."""
        for m, total in self._sums.items():
            bands = guards[m].backwards_band, guards[m].forwards_band
            total = wrap(total + reckoning.beyond_band(duties[m], *bands), 32)
            self._sums[m] = (
                reckoning.within_range(total, self._servos[m]) if m in self._servos else total
            )

    def aim_servos(self, motors: Sequence[messages.ConfigureMotor]) -> None:
        """Every millisecond but in a fault, in which not even a new configuration may move one."""
        for m, config in self._servos.items() if self.pulsing else ():
            self.pulses_us[m] = reckoning.pulse_us(self._sums[m], config, bool(motors[m].reversed))
