"""A quadrature encoder. A pulse is four counts, one for each edge of its two channels."""

from typing import Literal

from msgspec import UNSET, UnsetType

from firmware_protocol.protocol.wiring import Driver
from runtime.devices.pins import Pin, pin_name
from runtime.devices.sensor import RULER_SHARE, Sensor

DEAD_CHANNEL_COUNTS = 2  # with one channel dead, the count steps to and fro between two values
MIX_UPS = (2, 4, 0.5, 0.25)  # of pulses and counts
COMMON_PULSES_PER_TURN = (
    100, 128, 200, 250, 256, 300, 360, 400, 500, 512, 600, 720, 1000, 1024, 2000, 2048, 2500, 4096,
)  # fmt: skip


class Encoder(Sensor, frozen=True):
    KEY = "encoder"

    a: Pin
    b: Pin
    decoding: Literal["x4", "x2", "x1"] | UnsetType = UNSET  # how many of them interrupt the board

    @property
    def driver(self) -> Driver:
        pins = {"a": pin_name(self.a), "b": pin_name(self.b)}
        if self.decoding == "x2":
            return Driver("encoder_x2", "fast_encoder.h", pins, edges=("a",))
        if self.decoding == "x1":
            return Driver("encoder_x1", "fast_encoder.h", pins, rising_edge="a")
        return Driver("encoder", "encoder.h", pins, edges=("a", "b"))

    @property
    def interrupts_per_count(self) -> float:
        return int((self.decoding or "x4")[1]) / 4

    def diagnose(self, span_counts: int) -> str | None:
        pins = f"pins {self.a} and {self.b}"
        if span_counts == 0:
            return (
                "its encoder never counted, so both channels are dead, or it was not moved. "
                f"Check its power, its coupling and {pins}"
            )
        if span_counts <= DEAD_CHANNEL_COUNTS:
            return f"its count only flickers, so one channel is dead. Check the wires to {pins}"
        return None

    def rounded_scale(self, measured: float, error: float) -> float:
        round_numbers = [self.scale * multiple for multiple in (1, *MIX_UPS)]
        if self.counts_per_turn:
            round_numbers += [4.0 * pulses for pulses in COMMON_PULSES_PER_TURN]
        for number in round_numbers:
            if abs(number - measured) <= error:
                return number
        if not self.counts_per_turn:
            return float(round(measured))
        # Through gears, a turn need not be a whole number of counts.
        whole_pulses = 4.0 * round(measured / 4)
        near = abs(whole_pulses - measured) < min(error, 1.5)
        return whole_pulses if near else super().rounded_scale(measured, error)

    def explain_scale(self, measured: float) -> str | None:
        for multiple in MIX_UPS:
            if abs(measured / self.scale / multiple - 1) <= RULER_SHARE:
                mix_up = f"an x{max(multiple, 1 / multiple):g} mix-up: rig.toml gives"
                if multiple > 1:
                    return f"{mix_up} too few, and a pulse is four counts"
                return f"{mix_up} too many, as if multiplied by four twice"
        return super().explain_scale(measured)
