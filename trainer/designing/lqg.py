"""Linear-quadratic-Gaussian control: state feedback on the estimates of a Kalman filter.

The filter also estimates a force at each motor, and how far each free pole's zero is out. The
first is cancelled and the second ignored, so neither moves the rig off its goal.
"""

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from runtime.util import BadInput
from sim.physics.linearisation import held, speed_name
from trainer.designing.compensator import Compensator
from trainer.designing.plant import USUAL_LEAN_RAD, DesignPlant
from trainer.designing.state_feedback import feedback_gain, named_gains
from trainer.designing.tuning import Tuning
from trainer.designing.wishes import Wishes

FORGETTING_S = 2.0


def design(plant: DesignPlant, wishes: Wishes, tuning: Tuning) -> Compensator:
    linear, (a, b, c, _) = plant.linear, plant.discrete
    size, motors, zeros, outputs = len(a), plant.motors, len(plant.offset), list(linear.outputs)
    push = np.pad(held(linear.a, linear.b, linear.period_s)[1], ((0, size - plant.size), (0, 0)))
    a = block_diag(a, np.eye(motors + zeros))
    a[:size, size : size + motors] = push
    if any(joint.duty for joint in plant.settings.joints.values()):  # a force is then like a zero
        a[size : size + motors] *= np.exp(-linear.period_s / FORGETTING_S)
    b = np.pad(b, ((0, motors + zeros), (0, 0)))
    c = np.hstack([c, np.zeros((len(c), motors)), plant.rows(plant.offset, outputs).T])

    process, sensors = _covariances(plant, tuning, push)
    try:
        spread = solve_discrete_are(a.T, c.T, process, sensors)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise BadInput(
            f"The sensors of {plant.rig.name} cannot tell a force from a wrong zero, so it has no "
            "Kalman filter; use lqr or pid."
        ) from error
    correction = spread @ c.T @ np.linalg.inv(c @ spread @ c.T + sensors)
    kept = np.eye(len(a)) - correction @ c

    def k_of(gain: np.ndarray) -> np.ndarray:
        # An input that cancels the force must not count among those on their way.
        cancelling = np.eye(motors) + gain[:, plant.size :].reshape(motors, -1, motors).sum(axis=1)
        return np.hstack([gain, cancelling, np.zeros((motors, zeros))])

    gain = feedback_gain(plant, wishes, tuning)
    g = correction @ plant.rows(outputs, plant.readings)
    # A filter on errors takes each move of a goal for a push, which these sensors are slow to undo.
    on_errors = not (plant.balls or plant.settings.imu)
    return Compensator(kept @ a, g, kept @ b, k_of(gain), named_gains(plant, gain), k_of, on_errors)


def _covariances(plant: DesignPlant, tuning: Tuning, push: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of what changes the filter's states in one tick, and of the outputs' noise."""
    period_s, rate_per_s, duty = plant.linear.period_s, plant.rate_per_s, plant.usual_duty
    free = plant.passive + plant.balls
    shoves = period_s * plant.rows([speed_name(name) for name in free])
    shoves += period_s**2 / 2 * plant.rows(free)
    shoves = np.pad(shoves.T, ((0, len(push) - plant.size), (0, 0)))
    kicks = np.hstack(
        [tuning.force_noise * duty * push, tuning.pole_noise * rate_per_s**2 * shoves]
    )
    drifts = [tuning.force_drift * duty] * plant.motors + [tuning.zero_drift] * len(plant.offset)
    process = block_diag(kicks @ kicks.T, np.diag(np.square(drifts)) * rate_per_s * period_s)

    sizes = plant.linear.c @ np.nan_to_num(plant.sizes, posinf=0.0) * duty / USUAL_LEAN_RAD
    driven = [name in plant.settings.driven_joints for name in plant.sensed]
    return process, np.diag(plant.reading_noise**2 + (tuning.play * sizes * driven) ** 2)
