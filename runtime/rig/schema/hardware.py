"""The tables of rig.toml that describe the board, the joints and their limits.

A key with a unit comes in two spellings, one for a joint that slides and one for a joint that
turns. The properties give the value in the joint's own unit, with its default filled in.
"""

import math
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from firmware_protocol.targets.registry import BOARDS
from runtime.config import Config
from runtime.config.values import NonNegative, Positive
from runtime.devices import SensorKeys
from runtime.devices.distance import DistanceSensor
from runtime.devices.pins import Pin
from runtime.devices.sensor import Sensor

if TYPE_CHECKING:
    BoardType = str
else:
    BoardType = Literal[tuple(BOARDS)]

RATES_HZ = (20, 25, 40, 50, 100, 125, 200, 250, 500, 1000)  # the board counts whole milliseconds
# Of the travel. The second is for a joint whose ends nothing senses, and whose zero a hand sets.
MARGIN_SHARE, BLIND_MARGIN_SHARE = 0.03, 0.12

_FQBN = Meta(
    pattern=r"^\w[\w.-]*:[\w.-]+:[\w.-]+(:[\w.-]+=[\w.=-]+(,[\w.-]+=[\w.=-]+)*)?\Z",
    max_length=500,
    description='the three parts of a name such as "esp32:esp32:esp32", and any options',
)
_LIBRARY = Meta(pattern=r"^\w[\w .@+-]{0,99}\Z", description="a name from the Library Manager")
Libraries = Annotated[list[Annotated[str, _LIBRARY]], Meta(max_length=50)]


class BoardConfig(Config, frozen=True):
    type: BoardType = "uno"
    baud: Annotated[int, Meta(ge=9600, le=2_000_000)] = 115200
    rate_hz: Positive = 50
    fqbn: Annotated[str, _FQBN] | UnsetType = UNSET
    libraries: Libraries | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.type == "arduino" and not self.fqbn:
            raise ValueError("missing fqbn; find your board's with `arduino-cli board listall`")
        if self.type != "arduino" and (self.fqbn or self.libraries):
            raise ValueError('fqbn and libraries are for type = "arduino"; set that type')
        if self.rate_hz not in RATES_HZ:
            rates = ", ".join(map(str, RATES_HZ))
            raise ValueError(f"the board cannot tick at rate_hz = {self.rate_hz:g}; use {rates}")

    @property
    def period_ms(self) -> int:
        return round(1000 / self.rate_hz)


class LimitSwitches(Config, frozen=True):
    min: Pin
    max: Pin
    normally_closed: bool = False


class Joint(SensorKeys, frozen=True, kw_only=True):
    home: Literal["switch", "stop", "gravity", "here", "none", "absolute"]
    limit_switches: LimitSwitches | None = None
    travel_m: Annotated[float, Meta(ge=0.01, le=20)] | None = None
    travel_rad: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    margin_m: NonNegative | None = None
    margin_rad: NonNegative | None = None
    max_speed_m_s: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    max_speed_rad_s: Annotated[float, Meta(ge=0.1, le=2000)] | None = None
    stop_time_s: Annotated[float, Meta(ge=0, le=1)] | None = None
    reverse_brake_m_s: Positive | None = None
    reverse_brake_rad_s: Positive | None = None
    hangs_at_rad: Annotated[float, Meta(ge=-7, le=7)] = math.pi
    coupled: bool = True
    wheel_diameter_m: Annotated[float, Meta(ge=0.01, le=1)] | UnsetType = (
        UNSET  # it rolls on the floor
    )

    def __post_init__(self) -> None:
        if not (sensors := self.sensors):
            return  # a stepper may yet count for it, which the whole rig's check sees to
        if len(sensors) > 1:
            raise ValueError("give it only one sensor")
        sliding = ("travel_m", "margin_m", "max_speed_m_s", "reverse_brake_m_s")
        turning = ("travel_rad", "margin_rad", "max_speed_rad_s", "reverse_brake_rad_s")
        own, other = (sliding, turning) if self.slides else (turning, sliding)
        for right, wrong in zip(own, other, strict=True):
            if getattr(self, wrong) is not None:
                raise ValueError(f"{wrong} disagrees with the sensor's unit; use {right}")
        if not self.travel and (self.slides or self.swept):
            raise ValueError(f"missing {own[0]}; measure between the switches, or else the stops")
        if self.home == "switch" and self.limit_switches is None:
            raise ValueError('home = "switch" needs limit_switches; without them use "stop"')
        if self.home == "stop" and self.limit_switches is not None:
            raise ValueError('the limit switches keep it from the stops; use home = "switch"')
        if self.home in ("gravity", "none") and self.travel:
            raise ValueError(f'home = "{self.home}" is for a joint with no travel')
        if not self.duty and self.sensor.is_absolute != (self.home == "absolute"):
            raise ValueError(
                'home = "absolute" is for a servo, an IMU\'s pitch and a distance sensor'
            )
        if self.mpu6050 and (self.travel or self.home not in ("absolute", "none")):
            raise ValueError('an IMU\'s joint has no travel, and its heading has home = "none"')
        if self.wheel_diameter_m and (self.slides or self.home != "none"):
            raise ValueError('a wheel turns, and has home = "none"')
        if self.reverse_brake and not self.travel:
            raise ValueError(f"{own[3]} keeps a joint from its ends; give {own[0]}, or delete it")
        if self.travel and self.reach < self.travel / 10:
            raise ValueError(f"{own[1]} leaves almost no travel; make it smaller")

    @property
    def sensors(self) -> list[Sensor]:
        return [*filter(None, map(self.__getattribute__, SensorKeys.__struct_fields__))]

    @property
    def sensor(self) -> Sensor:
        return self.sensors[0]

    @property
    def slides(self) -> bool:
        return self.sensor.counts_per_m is not None

    @property
    def unit(self) -> Literal["m", "rad"]:
        return "m" if self.slides else "rad"

    @property
    def counts_per_unit(self) -> float:
        return self.sensor.counts_per_unit

    @property
    def travel(self) -> float:
        """From end to end, with zero in the middle; 0 for a joint that turns freely."""
        return self.travel_m or self.travel_rad or 0.0

    @property
    def hangs(self) -> bool:
        """It turns freely, and gravity gives it a place of rest."""
        return self.home == "gravity"

    @property
    def is_pitch(self) -> bool:
        """Of a body that stands on its wheels."""
        return bool(self.mpu6050 and self.mpu6050.is_pitch)

    @property
    def is_pole(self) -> bool:
        """It turns freely, and gravity turns it."""
        return self.hangs or self.is_pitch

    @property
    def distance_sensor(self) -> DistanceSensor | None:
        """That of a ball, which may rest on its stops, and so has no guard of travel."""
        return self.sharp_ir or self.hc_sr04 or None

    @property
    def swept(self) -> bool:
        """Its motor finds its zero, by visiting both ends."""
        return self.home in ("switch", "stop")

    @property
    def rest(self) -> float:
        return self.hangs_at_rad if self.hangs else 0.0

    @property
    def guarded_reach(self) -> float:
        """Where the board stops it. It is 0 for a joint with no ends, and for a ball or a servo."""
        if self.mpu6050 and self.is_pitch:
            return math.radians(self.mpu6050.falls_deg)
        return self.reach if self.travel and not (self.distance_sensor or self.duty) else 0.0

    @property
    def reach(self) -> float:
        """How far from zero the travel guard lets the joint come to rest."""
        margin = self.margin_m if self.slides else self.margin_rad
        share = BLIND_MARGIN_SHARE if self.steps and not self.swept else MARGIN_SHARE
        return self.travel / 2 - (share * self.travel if margin is None else margin)

    @property
    def max_speed(self) -> float:
        return self.max_speed_m_s or self.max_speed_rad_s or (2.0 if self.slides else 40.0)

    @property
    def reverse_brake(self) -> float:
        """The speed that is opposed with full duty; 0 if the motor is only shorted."""
        return self.reverse_brake_m_s or self.reverse_brake_rad_s or 0.0


class Safety(Config, frozen=True):
    estop_pin: Pin | None = None
    command_timeout_s: Annotated[float, Meta(ge=0.005, le=0.1)] = 0.1
    max_resets: Annotated[int, Meta(ge=0, le=10_000)] = 5
    start_pin: Pin | None = None
