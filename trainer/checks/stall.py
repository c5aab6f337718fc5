"""Whether the board's stall guard would take an ordinary reversal for a jam.

Training asks the guards once a tick, and so can miss a halt that the board sees within one.
"""

import math
from collections.abc import Iterator

import numpy as np

from firmware_protocol.reference.guards import STALL_HASTE, STALL_MS, STALL_REST_MS
from runtime.devices.actuator import Actuator
from runtime.devices.dc_motor import DcMotor
from runtime.rig import Rig
from runtime.rig.board_setup import joint_configs, unstalling
from sim.physics.model import build_model

MAX_BREAKAWAY = 0.6  # the most that homing can push with
ALLOWANCE = 1.2  # for friction, the dead band and the slew


def safe_breakaways(rig: Rig) -> dict[str, float | None]:
    """For each motor that may trip it, the least breakaway duty that would not; None if none."""
    found = {}
    for m, (name, motor) in enumerate(rig.settings.motors.items()):
        is_guarded = m not in unstalling(rig.settings)
        if is_guarded and _trips(motor.breakaway, motor, ms := _still_ms(rig, motor)):
            higher = np.arange(motor.breakaway, MAX_BREAKAWAY, 0.01).tolist()
            found[name] = next((duty for duty in higher if not _trips(duty, motor, ms)), None)
    return found


def false_stalls(rig: Rig) -> Iterator[str]:
    for name, enough in safe_breakaways(rig).items():
        fix = f"Raise the breakaway_duty of {name} to {enough:.2f}, or use" if enough else "Use"
        yield (
            f"when {rig.settings.motors[name].joint} reverses, its count stands still for so long "
            f"that the board may trip `stall`. {fix} a finer encoder"
        )


def _still_ms(rig: Rig, motor: Actuator) -> float:
    """In a reversal under full duty, on the heaviest and weakest rig of the ranges."""
    settings, model, ranges = rig.settings, build_model(rig), rig.settings.randomise
    inertia = model.dof_M0[model.joint(motor.joint).dofadr[0]] * ranges.mass_scale[1]
    force = (motor.stall or math.inf) * ranges.motor_strength_scale[0]
    if isinstance(motor, DcMotor):
        force *= motor.supply_v / (motor.rated_v or motor.supply_v)
    count_s = math.sqrt(2 * inertia / force / settings.joints[motor.joint].counts_per_unit)
    # It runs on to the far edge of the band in which it counts as still, and back out of it.
    band = joint_configs(settings)[list(settings.joints).index(motor.joint)].still_counts
    return ALLOWANCE * 1000 * count_s * (math.sqrt(band + 1) + math.sqrt(2 * band + 1))


def _trips(breakaway: float, motor: Actuator, still_ms: float) -> bool:
    duties = np.linspace(min(breakaway, motor.max_duty), motor.max_duty, 20)
    haste = np.clip(2 * duties / breakaway - 1, 1, STALL_HASTE)
    return bool((still_ms / np.sqrt(duties) > STALL_REST_MS + STALL_MS / haste).any())
