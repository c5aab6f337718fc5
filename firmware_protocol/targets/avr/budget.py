"""What an embedded policy costs an AVR.

These are upper bounds on what avr-gcc makes of the sketch. A test checks them in emulation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firmware_protocol.onboard.program import MAX_WIDTH
from firmware_protocol.protocol.wiring import Estimate, Wiring
from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ
from firmware_protocol.targets.avr.timers import poll_hz
from firmware_protocol.targets.budget import Budget, Shape

MAX_STEP_CYCLES = CLOCK_HZ // 500  # 2 ms, for which the guards must wait
SPARE_RAM_BYTES = 256
STACK_BYTES = 200
MAX_BUSY_SHARE = 0.7  # of a period, so that the guards catch up before the next
USUAL_GUARD_SHARE = 0.63  # of their time in the busiest millisecond


def slot_cycles(pulses_us: Sequence[int]) -> int:
    """For one run of the handler that gives these steppers their pulses."""
    return 50 + 40 * len(pulses_us) + max(pulses_us, default=0) * CLOCK_HZ // 1_000_000


@dataclass(frozen=True)
class AvrBudget(Budget):
    wiring: Wiring
    period_ms: int
    edges_per_s: float  # of all encoders, at their speed limits
    steps_per_s: float  # of the fastest stepper

    @property
    def most_cycles(self) -> int:
        return min(MAX_STEP_CYCLES, round(MAX_BUSY_SHARE * self.period_ms * CLOCK_HZ / 1000))

    @property
    def _pulses_us(self) -> list[int]:
        return [motor.driver.options[1] for motor in self.wiring.motors if motor.driver.steps]

    @property
    def _absolute(self) -> int:
        return sum(bool(joint.driver.reading) for joint in self.wiring.joints)

    @property
    def _handler_runs_per_s(self) -> float:
        return poll_hz(self.wiring) or self.edges_per_s

    @property
    def _spare_share(self) -> float:
        """Of the processor's time, after the interrupts."""
        pulses = max(self.steps_per_s, 8000) * slot_cycles(self._pulses_us) * any(self._pulses_us)
        counted = sum(joint.driver.estimate == Estimate.NONE for joint in self.wiring.joints)
        encoders = self._handler_runs_per_s * (45 + 14 * counted)
        link = min(self.wiring.baud / 10, 30_000) * 2 * 55
        return max(1 - (encoders + pulses + link) / CLOCK_HZ, 0.05)

    @property
    def _guard_cycles(self) -> int:
        """In the busiest millisecond."""
        wiring = self.wiring
        own = 2200 + 800 * len(wiring.joints) + 1000 * len(wiring.motors)
        own += 200 * sum(len(motor.followers) for motor in wiring.motors)
        own += 1500 * (self._absolute + len(wiring.estimated(Estimate.RANGE)))
        return own + 700 * len(self._pulses_us) + 3500 * bool(wiring.imu)

    def _stage_cycles(self, shape: Shape) -> list[int]:
        weights = shape.law.costs_in_weights if shape.law else (0, shape.weights, 0)
        reading, thinking, deciding = (34 * each for each in weights)
        return [
            700 * len(self.wiring.joints) + 3300 * shape.goals,
            reading + (230 + 40 * shape.depth) * shape.channels,
            thinking + 90 * sum(shape.widths[1:]) + 30 * shape.widths[0],
            deciding,
        ]

    def step_cycles(self, shape: Shape) -> int:
        """Of its longest stage, if it is staged; with the interrupts that come meanwhile."""
        stages = self._stage_cycles(shape)
        own = self._guard_cycles + (max(stages) if shape.staged else sum(stages))
        return round(own / self._spare_share)

    def busy_share(self, shape: Shape) -> float:
        """Roughly, of the processor's time. Beyond 1, samples pile up until the watchdog bites."""
        own = USUAL_GUARD_SHARE * self._guard_cycles
        own += sum(self._stage_cycles(shape)) / self.period_ms
        return 1 - self._spare_share + 1000 * own / CLOCK_HZ

    def step_ms(self, shape: Shape) -> float:
        return round(1000 * self.step_cycles(shape) / CLOCK_HZ, 2)

    def ram_bytes(self, shape: Shape) -> int:
        """With the stack at its deepest."""
        wiring, law = self.wiring, shape.law
        own = 2 * shape.depth * shape.channels + 26 * shape.goals
        if law:
            own += 2 * (shape.channels + len(law.readings)) + 8 * len(law.followed)
            own += 12 * len(law.drives) + (2 * len(law.swing.table[0]) if law.swing else 0)
        else:
            own += 4 * max(shape.widths)
        # What one joint or motor of a kind needs is kept for all.
        joint = 150 + 60 * bool(self._absolute) + 45 * bool(wiring.estimated(Estimate.RANGE))
        motor = 70 + 55 * any(self._pulses_us) + 15 * bool(wiring.servos)
        own += joint * len(wiring.joints) + motor * len(wiring.motors) + 80 * bool(wiring.imu)
        may_have_links = len(wiring.joints) - len(wiring.motors) > 1 and not wiring.imu
        return 430 + own + 50 * may_have_links + STACK_BYTES

    def problems(self, shape: Shape) -> Iterator[str]:
        board, most_ram = self.wiring.board, CHIPS[self.wiring.board].ram_bytes - SPARE_RAM_BYTES
        if (cycles := self.step_cycles(shape)) > self.most_cycles or max(shape.widths) > MAX_WIDTH:
            ms, most_ms = (1000 * n / CLOCK_HZ for n in (cycles, self.most_cycles))
            yield f"a step would take {ms:.1f} ms on the {board}, which allows {most_ms:g}"
        elif shape.staged and (share := self.busy_share(shape)) > 1:
            yield f"its steps and the guards would take {share:.0%} of the {board}'s time"
        if (ram := self.ram_bytes(shape)) > most_ram:
            yield f"it needs {ram:,} bytes of RAM, and the {board} allows {most_ram:,}"

    def overflows(self, flash_bytes: int, ram_bytes: int) -> Iterator[str]:
        board, chip = self.wiring.board, CHIPS[self.wiring.board]
        for what, needed, most in (
            ("flash", flash_bytes, chip.flash_bytes),
            ("RAM", ram_bytes + STACK_BYTES + SPARE_RAM_BYTES, chip.ram_bytes),
        ):
            if needed > most:
                yield f"{needed:,} bytes of {what}, and the {board} has {most:,}"
