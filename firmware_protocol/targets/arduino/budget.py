"""What an embedded policy costs a board that runs the Arduino port."""

from collections.abc import Iterator
from dataclasses import dataclass

from firmware_protocol.onboard.program import MAX_WIDTH
from firmware_protocol.protocol.wiring import Estimate
from firmware_protocol.reference.attitude import IMU_PERIOD_MS
from firmware_protocol.reference.reckoning import LONGEST_SERVO_US, SERVO_FRAME_MS
from firmware_protocol.targets.arduino.cores import Core
from firmware_protocol.targets.avr.budget import MAX_BUSY_SHARE, USUAL_GUARD_SHARE, AvrBudget
from firmware_protocol.targets.avr.chips import CLOCK_HZ
from firmware_protocol.targets.budget import Budget, Shape

MAX_STEP_MS = 2.0  # for which the guards must wait
PORT_CYCLES, PORT_RAM_BYTES = 2000, 250  # on an AVR, beyond those of its own target
EDGE_COST = 1.4  # of its handler, against that target's
WIRE_CYCLES, WIRE_RAM_BYTES = 5000, 220
CONVERSION_CYCLES, IMU_CYCLES = 3500, 7500
# Generous for any 32-bit chip: a Cortex-M0+ has the slowest loop, of about 10 cycles a weight.
CYCLES_PER_WEIGHT, CYCLES_PER_NEURON, OTHER_CYCLES, INTERRUPT_SHARE = 16, 100, 15_000, 0.4


class PortOnAvrBudget(AvrBudget):
    @property
    def _handler_runs_per_s(self) -> float:
        return EDGE_COST * self.edges_per_s  # it never polls

    @property
    def _waits(self) -> int:
        """The sensors that the main loop waits for."""
        return self._absolute + len(self.wiring.custom)

    @property
    def _port_cycles(self) -> int:
        return PORT_CYCLES + CONVERSION_CYCLES * len(self.wiring.estimated(Estimate.RANGE))

    def step_cycles(self, shape: Shape) -> int:
        waiting = WIRE_CYCLES * self._waits + IMU_CYCLES * bool(self.wiring.imu)
        return super().step_cycles(shape) + self._port_cycles + waiting

    def busy_share(self, shape: Shape) -> float:
        """It leaves out the user's own code, whose time is not known."""
        own = USUAL_GUARD_SHARE * (self._port_cycles + WIRE_CYCLES * self._absolute)
        own += IMU_CYCLES * bool(self.wiring.imu) / IMU_PERIOD_MS
        pulsing = len(self.wiring.servos) * LONGEST_SERVO_US / SERVO_FRAME_MS / 1000
        return super().busy_share(shape) + pulsing + 1000 * own / CLOCK_HZ

    def ram_bytes(self, shape: Shape) -> int:
        wire = WIRE_RAM_BYTES * bool(self._waits or self.wiring.imu)
        return super().ram_bytes(shape) + PORT_RAM_BYTES + wire


@dataclass(frozen=True)
class WideBudget(Budget):
    """Of a 32-bit chip. It is worked out from the clock, and has been measured on none."""

    core: Core
    title: str
    period_ms: int

    def step_ms(self, shape: Shape) -> float:
        cycles = CYCLES_PER_WEIGHT * shape.weights + CYCLES_PER_NEURON * sum(shape.widths)
        cycles += OTHER_CYCLES
        return round(1000 * cycles / self.core.clock_hz / (1 - INTERRUPT_SHARE), 2)

    def problems(self, shape: Shape) -> Iterator[str]:
        ms, most_ms = self.step_ms(shape), min(MAX_STEP_MS, MAX_BUSY_SHARE * self.period_ms)
        if ms > most_ms:
            yield f"a step would take {ms:.1f} ms on the {self.title}, which allows {most_ms:g}"
        if max(shape.widths) > MAX_WIDTH:
            yield f"a layer has {max(shape.widths)} neurons, and a board allows {MAX_WIDTH}"

    def overflows(self, flash_bytes: int, ram_bytes: int) -> Iterator[str]:
        return iter(())  # the core's own build refuses what does not fit
