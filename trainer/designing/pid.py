"""A PID loop on each joint, with the loops' outputs added up.

A wheel has no position, so its loop is on its speed, and has no derivative term.
"""

import numpy as np
from scipy.linalg import block_diag

from runtime.util import BadInput
from runtime.util.arrays import Floats
from sim.physics.linearisation import held, speed_name
from trainer.designing.compensator import Compensator, first_robust
from trainer.designing.plant import DesignPlant
from trainer.designing.state_feedback import for_each_motor, lqr_gain, usual_weights
from trainer.designing.tuning import SOFTNESSES, Tuning
from trainer.designing.wishes import Wishes, flag

TERMS = ("kp", "ki", "kd")
INTEGRAL_PACE = 0.06  # of the rig's own rate
PLAIN_INTEGRAL_PACE = 0.5  # on a rig with no free pole


def design(plant: DesignPlant, wishes: Wishes, tuning: Tuning) -> Compensator:
    if others := [key for key in wishes.given if key != "gains"]:
        raise BadInput(f"A PID takes only {flag('gains')}; use {flag(others[0])} with lqr or lqg.")
    if unread := [name for name in plant.settings.joints if name not in plant.sensed]:
        raise BadInput(
            f"A PID has a loop on every joint, and no sensor reads {unread[0]}; use lqg."
        )
    if wishes.gains is not None:
        return _compensator(plant, wishes.checked("gains", for_each_motor(plant, _names(plant))))
    tried = (_usual_gains(plant, tuning.softened(share)) for share in SOFTNESSES)
    return first_robust(plant, (_compensator(plant, gains) for gains in tried))


def _names(plant: DesignPlant) -> list[str]:
    return [f"{term} of {joint}" for joint in plant.settings.joints for term in TERMS]


def _compensator(plant: DesignPlant, gains: Floats) -> Compensator:
    def terms(gains: Floats) -> Floats:
        return gains.reshape(plant.motors, -1, len(TERMS)).transpose(2, 0, 1)

    def k_of(gains: Floats) -> Floats:
        kp, ki, kd = terms(gains)
        return np.hstack([kp @ outputs + kd @ slopes, ki[:, used]])

    used = terms(gains)[1].any(axis=0)  # an integral that nothing reads would only grow
    outputs, slopes = plant.linear.c, _slopes(plant)
    read = plant.rows(plant.readings).T
    return Compensator(
        f=block_diag(np.zeros((plant.size, plant.size)), np.eye(used.sum())),
        g=np.vstack([read, plant.linear.period_s * outputs[used] @ read]),
        h=np.zeros((plant.size + used.sum(), plant.motors)),
        k=k_of(gains),
        k_of=k_of,
        gains=dict(zip(_names(plant), gains.reshape(plant.motors, -1).T.tolist(), strict=True)),
    )


def _slopes(plant: DesignPlant) -> Floats:
    """Picks each output's speed out of the states."""
    joints = list(plant.settings.joints)
    has_position = np.array([[name in plant.states] for name in joints])
    return plant.rows([speed_name(name) for name in joints]) * has_position


def _usual_gains(plant: DesignPlant, tuning: Tuning) -> Floats:
    """Those of an LQR that has an integral for each driven joint, and knows of no delay."""
    linear, settings = plant.linear, plant.settings
    driven = linear.c[settings.driven_indices]
    a, b = held(linear.a, linear.b, linear.period_s)
    a = block_diag(a, np.eye(plant.motors))
    a[plant.size :, : plant.size] = linear.period_s * driven
    q = usual_weights(plant, tuning)
    pace = (INTEGRAL_PACE if plant.passive else PLAIN_INTEGRAL_PACE) * plant.rate_per_s
    q = np.diag([*q, *(driven @ q * pace**2)])
    gain = lqr_gain(a, np.pad(b, ((0, plant.motors), (0, 0))), q, np.eye(plant.motors))
    of_states, of_integrals = np.hsplit(gain, [plant.size])
    ki = of_integrals @ driven @ linear.c.T
    return np.stack([of_states @ linear.c.T, ki, of_states @ _slopes(plant).T], axis=-1)
