"""Sensors and actuators, one kind to a file. Each is named here, and nowhere else."""

from typing import Annotated

from msgspec import UNSET, UnsetType

from runtime.config import Config
from runtime.devices.absolute import As5600, Potentiometer
from runtime.devices.actuator import Actuator
from runtime.devices.custom import CustomMotor, CustomSensor
from runtime.devices.dc_motor import DcMotor
from runtime.devices.distance import HcSr04, SharpIr
from runtime.devices.encoder import Encoder
from runtime.devices.imu import Mpu6050
from runtime.devices.reckoning import DutyCount
from runtime.devices.servo import Servo
from runtime.devices.stepper import StepCount, Stepper

# A motor's table is of the kind whose `KEY` it holds.
AnyActuator = Annotated[Actuator, DcMotor, Stepper, Servo, CustomMotor]


class SensorKeys(Config, frozen=True, kw_only=True):
    """A joint's table holds one of these, each under its sensor's `KEY`.

    A new one is UNSET, and so not stored, which keeps the digests of the rigs that lack it.
    """

    encoder: Encoder | None = None
    as5600: As5600 | UnsetType = UNSET
    potentiometer: Potentiometer | UnsetType = UNSET
    custom: CustomSensor | UnsetType = UNSET
    mpu6050: Mpu6050 | UnsetType = UNSET
    sharp_ir: SharpIr | UnsetType = UNSET
    hc_sr04: HcSr04 | UnsetType = UNSET
    steps: StepCount | UnsetType = UNSET
    duty: DutyCount | UnsetType = UNSET
