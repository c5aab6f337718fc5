"""The gain K of u = -K x: from weights, from poles, or as the user gives it.

The state is the discrete one, which ends with the inputs that are still on their way.
"""

import numpy as np
from scipy.linalg import solve_discrete_are

from runtime.util import BadInput
from runtime.util.arrays import Floats
from sim.physics.linearisation import speed_name
from trainer.designing.plant import DesignPlant
from trainer.designing.tuning import Tuning
from trainer.designing.wishes import Wishes, flag

WHEEL_SHARE = 0.02  # of the weight on a speed, for a wheel, which is there to take up speed


def feedback_gain(plant: DesignPlant, wishes: Wishes, tuning: Tuning) -> Floats:
    past = len(plant.discrete.a) - plant.size
    if wishes.gains is not None:
        gains = wishes.checked("gains", for_each_motor(plant, plant.states))
        return np.pad(gains.reshape(plant.motors, -1), ((0, 0), (0, past)))
    if wishes.poles is not None:
        return _placed(plant, wishes.checked("poles", plant.states))
    q, r, change = usual_weights(plant, tuning), np.ones(plant.motors), 0.0
    if wishes.q is not None:
        q = wishes.checked("q", plant.states)
    if wishes.r is not None:
        r = wishes.checked("r", list(plant.linear.inputs))
    if q.min() < 0 or r.min() <= 0:
        raise BadInput(f"{flag('q')} takes no negative weight, and {flag('r')} only positive ones.")
    if not wishes.given:
        change = tuning.change / (plant.rate_per_s * plant.linear.period_s) ** 2
    last = np.eye(plant.motors, plant.size + past, plant.size)  # picks the input of the last tick
    weights = np.diag(np.pad(q, (0, past))) + change * last.T @ last
    return lqr_gain(*plant.discrete[:2], weights, np.diag(r + change), -change * last.T)


def usual_weights(plant: DesignPlant, tuning: Tuning) -> Floats:
    weights = dict.fromkeys(plant.states, 0.0) | dict.fromkeys(
        plant.passive + plant.balls, tuning.lean
    )
    for name in plant.settings.driven_joints:
        if name in weights:
            weights[name], weights[speed_name(name)] = tuning.place, tuning.speed
        else:
            rolls = plant.settings.joints[name].wheel_diameter_m
            weights[speed_name(name)] = tuning.speed * (1 if rolls else WHEEL_SHARE)
    return np.array(list(weights.values())) / plant.sizes**2


def lqr_gain(a: Floats, b: Floats, q: Floats, r: Floats, cross: Floats | None = None) -> Floats:
    """It minimises the sum over all ticks of x'Qx + u'Ru + 2 x'Nu, where N is `cross`."""
    cross = np.zeros(b.shape) if cross is None else cross
    try:
        cost = solve_discrete_are(a, b, q, r, s=cross)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise BadInput(
            "No gain is best for these weights. Give every position a weight above 0, and keep "
            "the weights within a factor of a billion of each other."
        ) from error
    return np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a + cross.T)


def named_gains(plant: DesignPlant, gain: Floats) -> dict[str, list[float]]:
    names = plant.linear.discrete_states()
    return dict(zip(names, gain.T.tolist(), strict=True))


def for_each_motor(plant: DesignPlant, names: list[str]) -> list[str]:
    motors = plant.linear.inputs
    return [f"{n} for {motor}" for motor in motors for n in names] if len(motors) > 1 else names


def _placed(plant: DesignPlant, poles: np.ndarray) -> Floats:
    """The inputs on their way get poles at zero, so the delay is made up for exactly."""
    is_paired = np.allclose(np.sort_complex(poles), np.sort_complex(poles.conj()))
    if poles.real.max() >= 0 or not is_paired:
        raise BadInput(
            f"{flag('poles')} takes poles in 1/s with negative real parts, and complex ones in "
            "pairs, such as -3+2j,-3-2j."
        )
    a, b, _, _ = plant.discrete
    wanted = np.pad(np.exp(poles * plant.linear.period_s), (0, len(a) - plant.size))
    try:
        if plant.motors > 1:
            from scipy.signal import place_poles  # a slow import

            wanted[plant.size :] = 1e-3 * np.arange(len(a) - plant.size)  # it needs them distinct
            return np.asarray(place_poles(a, b, wanted).gain_matrix)
        # Ackermann's formula, which unlike SciPy's method allows a pole to repeat.
        powers = np.array([np.linalg.matrix_power(a, n) for n in range(len(a) + 1)])
        polynomial = np.tensordot(np.poly(wanted).real[::-1], powers, 1)
        return np.linalg.solve(np.hstack(powers[:-1] @ b), polynomial)[-1:]
    except (np.linalg.LinAlgError, ValueError) as error:
        raise BadInput(
            f"These poles cannot be placed ({error}); give distinct ones, or use {flag('q')}."
        ) from error
