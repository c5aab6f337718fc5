"""The actuators of a batch of rigs, as the controls of its MuJoCo model."""

import numpy as np

from runtime.devices.actuator import Response, Variation, respond
from runtime.rig import Rig
from runtime.util import BadInput
from runtime.util.arrays import Floats, Integers
from sim.compiling import per_rig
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


def responses_of(rig: Rig, domain: DomainParameters) -> list[Response]:
    """By motor. A field is one number, or (rigs, 1)."""
    offsets = domain.dead_band_offset_duty.transpose(2, 0, 1)
    drawn = domain.motor_strength_scale, domain.motor_speed_scale, *offsets, domain.other_bridge
    motors = enumerate(rig.settings.motors.values())
    return [
        motor.response(Variation._make(each[:, m, None] for each in drawn)) for m, motor in motors
    ]


def actuator_controls(rig: Rig, domain: DomainParameters, duties: Integers | Floats) -> Floats:
    """Duties (rigs, ms, motors) to each one's force and damping, (rigs, ms, motors, 2)."""
    controls = np.empty((*duties.shape, 2))
    for m, response in enumerate(responses_of(rig, domain)):
        controls[..., m, 0], controls[..., m, 1] = respond(response, duties[..., m])
    return controls


def response_table(rig: Rig, domain: DomainParameters) -> Floats:
    """(rigs, motors, the fields of a Response). It holds until the domain is drawn again."""
    table = np.empty((*domain.other_bridge.shape, len(Response._fields)))
    for m, response in enumerate(responses_of(rig, domain)):
        for f, field in enumerate(response):
            table[:, m, f, None] = field
    return table


@per_rig
def add_controls(sums: Floats, table: Floats, duties: Floats) -> None:
    """Adds each millisecond's `actuator_controls` to its physics step's."""
    step_ms = duties.shape[1] // sums.shape[1]
    for r in range(len(table)):
        for m, row in enumerate(table[r]):
            response = Response(row[0], row[1], row[2], row[3], row[4], row[5])
            last, force, damping = np.nan, 0.0, 0.0
            for step in range(sums.shape[1]):
                for ms in range(step * step_ms, (step + 1) * step_ms):
                    if duties[r, ms, m] != last:
                        last = duties[r, ms, m]
                        force, damping = respond(response, last)
                    sums[r, step, m, 0] += force
                    sums[r, step, m, 1] += damping
