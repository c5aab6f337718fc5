"""A brushed DC motor behind an H-bridge. Its safe state is shorted, which brakes it."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from msgspec import UNSET, Meta, UnsetType

from firmware_protocol.protocol.wiring import Driver
from runtime.config.values import NonNegative, Positive
from runtime.devices.actuator import BRAKING_STOP_S, COASTING_STOP_S, Actuator, Response, Variation
from runtime.devices.pins import Pin, pin_name

BRIDGE_PINS = {
    "tb6612": ("pwm", "in1", "in2"),
    "l298n": ("pwm", "in1", "in2"),
    "pwm_dir": ("pwm", "dir"),
    "two_pwm": ("in1", "in2"),
}
# An L298N coasts between pulses, so its current needs long ones to build up. The other kinds are
# run above hearing, but no faster than the slowest common parts allow.
L298N_PWM_HZ, PWM_HZ = 500, 20_000
L298N_DROP_V = 2.0
SUPPLY_RATIOS = (0.75, 1.3)  # to the supply that a policy was trained for


class DcMotor(Actuator, frozen=True):
    KEY = "bridge"

    bridge: Literal["tb6612", "l298n", "pwm_dir", "two_pwm"]
    pins: dict[str, Pin] | tuple[dict[str, Pin], ...]  # several, for motors that pull together
    supply_v: Annotated[float, Meta(ge=1, le=100)]
    brakes: bool = True
    inverted_pwm: bool | UnsetType = UNSET  # its PWM pins are low for on
    # These are used only in simulation.
    drop_v: NonNegative | None = None
    rated_v: Positive | None = None

    def __post_init__(self) -> None:
        roles = BRIDGE_PINS[self.bridge]
        if {tuple(sorted(map(str.lower, pins))) for pins in self._pins} != {tuple(sorted(roles))}:
            raise ValueError(f"the pins of a {self.bridge} bridge are {', '.join(roles)}")
        super().__post_init__()
        if self._drop_v >= self.supply_v:
            raise ValueError("the bridge drops all of supply_v; check it, and drop_v")

    @property
    def _pins(self) -> tuple[dict[str, Pin], ...]:
        return (self.pins,) if isinstance(self.pins, dict) else self.pins

    @property
    def _drop_v(self) -> float:
        usual_v = L298N_DROP_V if self.bridge == "l298n" else 0.0
        return usual_v if self.drop_v is None else self.drop_v

    @property
    def coasts_between_pulses(self) -> bool:
        return self.bridge == "l298n" or not self.brakes

    @property
    def driver(self) -> Driver:
        return self._driver_on(self._pins[0])

    @property
    def followers(self) -> tuple[Driver, ...]:
        return tuple(map(self._driver_on, self._pins[1:]))

    def _driver_on(self, pins: dict[str, Pin]) -> Driver:
        roles, given = BRIDGE_PINS[self.bridge], {k.lower(): v for k, v in pins.items()}
        return Driver(
            self.bridge,
            "bridges.h",
            {role: pin_name(given[role]) for role in roles},
            pwm=("pwm",) if "pwm" in roles else roles,
            pwm_hz=L298N_PWM_HZ if self.bridge == "l298n" else PWM_HZ,
            inverted=bool(self.inverted_pwm),
        )

    @property
    def stop_time_s(self) -> float:
        return BRAKING_STOP_S if self.brakes else COASTING_STOP_S

    def response(self, variation: Variation) -> Response:
        """Inductance is left out: the current settles well within a physics step."""
        strength, speed, _, _, other = variation
        # The other bridge is an L298N, or else one that brakes between pulses and drops nothing.
        drop_v = np.where(other, L298N_DROP_V * (not self.coasts_between_pulses), self._drop_v)
        volts = np.maximum(self.supply_v - drop_v, self.supply_v / 2)
        thrust = self.stall / (self.rated_v or self.supply_v) * volts * strength
        damping = self.stall / self.free_speed * strength / speed
        # Back-EMF acts only while the motor is connected: always, unless the bridge coasts.
        least = damping * (self.coasts_between_pulses == other)
        return Response(
            *self.varied_bands(variation), thrust, damping, least, damping * self.brakes
        )

    def basis(self) -> dict[str, str | bool | float]:
        volts = {"supply_v": self.supply_v, "rated_v": self.rated_v or self.supply_v}
        bridge = {"bridge": self.bridge, "brakes": self.brakes, "drop_v": self._drop_v}
        return {**super().basis(), **bridge, **volts}

    def mismatches(self, trained: Self) -> Iterator[str]:
        yield from super().mismatches(trained)
        if not SUPPLY_RATIOS[0] <= self.supply_v / trained.supply_v <= SUPPLY_RATIOS[1]:
            yield "supply_v"

    def acts_like(self, trained: Self) -> bool:
        return self.coasts_between_pulses == trained.coasts_between_pulses
