"""The actuators of a batch of rigs, as the controls of its MuJoCo model."""

import numpy as np

from runtime.devices.actuator import Variation
from runtime.rig import Rig
from runtime.util import BadInput
from runtime.util.arrays import Floats, Integers
from sim.physics.randomisation import DomainParameters

STALL_KEYS = {"m": "stall_force_n", "rad": "stall_torque_n_m"}


def check_strengths(rig: Rig) -> None:
    for name, motor in rig.settings.motors.items():
        has_speed = motor.free_speed or not motor.has_back_emf
        if not motor.imposes_motion and not (motor.stall and has_speed):
            unit = rig.settings.joints[motor.joint].unit
            keys = STALL_KEYS[unit] + f" and free_speed_{unit}_s" * motor.has_back_emf
            raise BadInput(
                f"The rig {rig.name} doesn't say how strong motors.{name} is; "
                f"to simulate it, add {keys} to its rig.toml."
            )


def actuator_controls(rig: Rig, domain: DomainParameters, duties: Integers | Floats) -> Floats:
    """Duties (rigs, ms, motors) to each one's force and damping, (rigs, ms, motors, 2)."""
    controls = np.empty((*duties.shape, 2))
    offsets = domain.dead_band_offset_duty.transpose(2, 0, 1)
    drawn = domain.motor_strength_scale, domain.motor_speed_scale, *offsets
    for m, motor in enumerate(rig.settings.motors.values()):
        variation = Variation._make(each[:, m, None] for each in (*drawn, domain.other_bridge))
        controls[..., m, 0], controls[..., m, 1] = motor.simulate(duties[..., m], variation)
    return controls
