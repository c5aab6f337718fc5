"""Two-wheeled balancers as hobbyists build them."""

import math
import random
from dataclasses import dataclass

from benchmarks.harness.plants.balancer_drives import GearMotor, WheelStepper
from benchmarks.harness.plants.imu import ImuTruth, random_imu
from benchmarks.harness.plants.motor import GRAVITY

DRIVES = ("encoders", "encoders", "encoders", "plain", "steppers")


@dataclass(frozen=True)
class BalancerTruth:
    template = "balancer"

    drive: str
    mass_kg: float
    centre_m: float  # of mass, from the axle
    gyration_m: float  # in pitch, about that centre
    top_m: float  # from the axle
    balance_rad: float  # by which the frame leans forward when it balances
    lying_rad: tuple[float, float]  # the pitch on its back, and on its front
    wheel_diameter_m: float
    wheel_kg_m2: float
    track_m: float
    grip: float
    tyre_n_m: float  # stiffness along the desk
    rolling: float  # resistance, over the load
    motors: tuple[GearMotor | WheelStepper, ...]  # on the true left and right
    counts_per_turn: int | None
    steps_per_turn: int | None
    supply_v: float
    sag: float  # the share of that which is lost with both motors stalled
    l298n: bool
    motors_reversed: tuple[bool, bool]  # by name, as is the next
    encoders_reversed: tuple[bool, bool]
    swapped: bool  # the motor and the encoder called left are on the right
    cable_n: float  # the USB cable's pull along x, where the rig starts
    cable_n_m: float  # and its stiffness
    imu: ImuTruth
    delay_ms: int


def _gear_motors(rng, weight_n_m, radius_m, l298n):
    """People choose motors that can skid the tyres, and reach 0.7 m/s or more."""
    stall_n_m = weight_n_m * rng.uniform(1.0 if l298n else 0.7, 1.8)
    slowest_rad_s = max(150 * math.tau / 60, (0.85 if l298n else 0.7) / radius_m)
    free_rad_s = rng.uniform(slowest_rad_s, 450 * math.tau / 60)
    rotor_kg_m2 = stall_n_m / free_rad_s * rng.uniform(0.015, 0.04)
    ratio, friction = rng.uniform(6000, 11000) * math.tau / 60 / free_rad_s, rng.uniform(0.03, 0.08)
    play_deg, vibration_g = rng.uniform(0.6, 2.2), rng.uniform(0.1, 0.4)
    band = rng.uniform(0.04, 0.09) if l298n else rng.uniform(0.01, 0.04)
    return tuple(
        GearMotor(
            stall_n_m=stall_n_m * rng.uniform(0.953, 1.047),
            free_rad_s=free_rad_s * rng.uniform(0.953, 1.047),
            rotor_kg_m2=rotor_kg_m2,
            ratio=ratio,
            play_rad=math.radians(play_deg * rng.uniform(0.87, 1.13)),
            friction_n_m=stall_n_m * friction * rng.uniform(0.85, 1.15),
            stiction=rng.uniform(1.2, 1.6),
            loss=rng.uniform(0.08, 0.18),
            dead_bands=(band * rng.uniform(0.8, 1.2), band * rng.uniform(0.8, 1.2)),
            vibration_g=vibration_g * rng.uniform(0.7, 1.3),
        )
        for _ in range(2)
    )


def _steppers(rng, weight_n_m):
    torque_n_m, corner_rad_s = max(rng.uniform(0.2, 0.4), 0.55 * weight_n_m), rng.uniform(30, 60)
    return tuple(
        WheelStepper(
            torque_n_m=torque_n_m * rng.uniform(0.953, 1.047),
            corner_rad_s=corner_rad_s,
            friction_n_m=rng.uniform(0.005, 0.012),
            vibration_g=rng.uniform(0.05, 0.2),
        )
        for _ in range(2)
    )


def random_balancer(seed):
    rng = random.Random(f"balancer {seed}")
    drive, l298n = DRIVES[seed % 5], seed % 10 == 2
    stepped = drive == "steppers"
    mass_kg, centre_m = rng.uniform(0.8 if stepped else 0.3, 1.5), rng.uniform(0.03, 0.12)
    top_m = 0.04 + centre_m * rng.uniform(1.5, 2)
    radius_m = rng.randint(60, 100) / 2000
    weight_n_m = mass_kg * GRAVITY * radius_m
    wheel_kg = rng.uniform(0.02, 0.035) * (radius_m / 0.033) ** 1.3
    supplies_v = (11.1, 12.0) if stepped or l298n or mass_kg > 0.8 else (6.0, 7.4)
    return BalancerTruth(
        drive=drive,
        mass_kg=mass_kg,
        centre_m=centre_m,
        gyration_m=top_m * rng.uniform(0.3, 0.4),
        top_m=top_m,
        balance_rad=math.radians(rng.uniform(-5, 5)),
        lying_rad=(-math.radians(rng.uniform(70, 95)), math.radians(rng.uniform(70, 95))),
        wheel_diameter_m=2 * radius_m,
        wheel_kg_m2=0.65 * wheel_kg * radius_m**2 + 5e-6 * stepped,
        track_m=rng.randint(120, 220) / 1000,
        grip=rng.uniform(0.6, 1.0),
        tyre_n_m=mass_kg * rng.uniform(5_000, 10_000),
        rolling=rng.uniform(0.005, 0.02),
        motors=(
            _steppers(rng, weight_n_m)
            if stepped
            else _gear_motors(rng, weight_n_m, radius_m, l298n)
        ),
        counts_per_turn=4 * rng.randint(150, 750) if drive == "encoders" else None,
        steps_per_turn=200 * rng.choice([8, 16]) if stepped else None,
        supply_v=rng.choice(supplies_v),
        sag=rng.uniform(0.05, 0.2),
        l298n=l298n,
        motors_reversed=(rng.random() < 0.5, rng.random() < 0.5),
        encoders_reversed=(rng.random() < 0.5, rng.random() < 0.5),
        swapped=rng.random() < 0.5,
        cable_n=rng.choice([-1, 1]) * rng.uniform(0.004, 0.015),
        cable_n_m=rng.uniform(0.02, 0.06),
        imu=random_imu(seed, top_m),
        delay_ms=rng.randint(1, 12),
    )
