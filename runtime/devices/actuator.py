"""What Poise needs of anything that drives a joint."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.wiring import Driver
from runtime.config import Config
from runtime.config.values import DeadBand, Duty, Name, Positive
from runtime.util.arrays import Flags, Floats, Reals

BRAKING_STOP_S, COASTING_STOP_S = 0.08, 0.4  # the first is about twice the nominal cart's


class Variation(NamedTuple):
    """Domain randomisation's draws for one actuator. Each is (rigs, 1)."""

    strength_scale: Floats
    speed_scale: Floats
    backwards_offset: Floats  # of the dead band
    forwards_offset: Floats
    other_driver: Flags  # it has the other kind of electronics, where there are two


class Response(NamedTuple):
    """How a duty acts on the joint. Each field is one number, or has the shape of a Variation's."""

    backwards_band: Reals
    forwards_band: Reals
    thrust: Reals  # the force at full duty, while the joint stands still
    damping: Reals  # at full duty
    least_damping: Reals  # within the dead band, which is as between two pulses
    resting_damping: Reals  # at a duty of zero


def respond(response: Response, duty: Reals) -> tuple[Reals, Reals]:
    """The force and the damping for thousandths of duty. It has no branch, so arrays do too."""
    band = response.backwards_band * (duty < 0) + response.forwards_band * (duty >= 0)
    effort = np.maximum(abs(duty) / FULL_DUTY - band, 0.0) / (1 - band)
    driven = response.least_damping + effort * (response.damping - response.least_damping)
    damping = driven * (duty != 0) + response.resting_damping * (duty == 0)
    return np.sign(duty) * effort * response.thrust, damping


class Actuator(Config, frozen=True, kw_only=True):
    """Its command is a duty: a share of full effort, from -1 to 1. Its C driver makes it safe."""

    KEY: ClassVar[str]  # the key that marks a motor's table as one of this kind

    joint: Name
    reversed: bool = False
    max_duty: Duty = 1.0
    max_rms_duty: Duty = 0.6
    max_slew_per_s: Annotated[float, Meta(ge=1, le=1000)] = 100
    dead_band_duty: DeadBand | tuple[DeadBand, DeadBand] = 0.0
    breakaway_duty: Duty | None = None
    # These are used only in simulation, and identification fits them.
    stall_force_n: Positive | None = None
    stall_torque_n_m: Positive | None = None
    free_speed_m_s: Positive | None = None
    free_speed_rad_s: Positive | None = None

    def __post_init__(self) -> None:
        if max(self.dead_bands) >= self.max_duty:
            raise ValueError("max_duty lies within dead_band_duty, so the motor could never move")

    @property
    def dead_bands(self) -> tuple[float, float]:
        """Backwards, then forwards."""
        band = self.dead_band_duty
        return band if isinstance(band, tuple) else (band, band)

    @property
    def breakaway(self) -> float:
        return self.breakaway_duty or max(self.dead_bands) + 0.2

    @property
    def stall(self) -> float:
        """The force or torque; 0 if rig.toml gives none."""
        return self.stall_force_n or self.stall_torque_n_m or 0.0

    @property
    def free_speed(self) -> float:
        return self.free_speed_m_s or self.free_speed_rad_s or 0.0

    @property
    def has_back_emf(self) -> bool:
        """Its push fades with speed, so that it needs a free speed to be simulated."""
        return True

    @property
    def imposes_motion(self) -> bool:
        """Its joint moves as it is told, whatever resists, so that its duty is no effort."""
        return False

    @property
    def coasts_between_pulses(self) -> bool:
        """Its duty is then more a force than a speed, and does ever less as the speed rises."""
        return False

    def scaled(self, strength: float, speed: float) -> Self:
        factors = {"stall_force_n": strength, "stall_torque_n_m": strength}
        factors |= {"free_speed_m_s": speed, "free_speed_rad_s": speed}
        given = {key: factor for key, factor in factors.items() if getattr(self, key)}
        return replace(self, **{key: getattr(self, key) * given[key] for key in given})

    @property
    def driver(self) -> Driver:
        raise NotImplementedError

    @property
    def followers(self) -> tuple[Driver, ...]:
        """The drivers of further motors on its joint, which get the same duty."""
        return ()

    @property
    def stop_time_s(self) -> float:
        """Stopping distance over speed in its safe state, until calibration has measured that."""
        raise NotImplementedError

    def response(self, variation: Variation) -> Response:
        """Training, identification and the virtual rig all simulate it by this."""
        raise NotImplementedError

    def varied_bands(self, variation: Variation) -> tuple[Floats, Floats]:
        offsets = variation.backwards_offset, variation.forwards_offset
        backwards, forwards = (
            np.minimum(np.maximum(band + offset, 0.0), 0.9)
            for band, offset in zip(self.dead_bands, offsets, strict=True)
        )
        return backwards, forwards

    def basis(self) -> dict[str, str | bool | float]:
        """The keys that a fit takes for granted, and whose change makes it stale."""
        return {"joint": self.joint, "reversed": self.reversed}

    def mismatches(self, trained: Self) -> Iterator[str]:
        """The keys in which it differs too much from the one that a policy was trained for."""
        if self.joint != trained.joint:
            yield "joint"
        if self.max_duty < trained.max_duty:
            yield "max_duty"

    def acts_like(self, trained: Self) -> bool:
        """If not, a policy is warned of, unless it was trained with either kind of electronics."""
        return True
