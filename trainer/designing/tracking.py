"""A time-varying LQR along a trajectory, as a table with a row for each tick.

Three things make it robust. The pace at which the table is read is one more input, so a swing that
is only early or late costs no duty. And it keeps two estimates, which the gains allow for: how much
more briskly the pole swings than the model's, and how much more each motor gives than it should.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from runtime.util.arrays import Floats
from sim.physics.linearisation import Linearisation, discretise, speed_name
from trainer.designing.plant import DesignPlant
from trainer.designing.state_feedback import lqr_gain
from trainer.designing.trajectory import Collocation, Trajectory

# Relative to the rig's sizes, and beside 1 for the duty.
DRIVEN_WEIGHTS, POLE_WEIGHTS, WHEEL_WEIGHT = (1.0, 2.0), (1.0, 0.5), 0.02  # position, speed
PACE_WEIGHT = 0.04
LINGER_S = 1.0  # for which the last gain goes on, if the pole has not been caught
FORCE_S, FORCE_LASTS_S = 0.08, 0.3  # over which that is estimated, and for which it is trusted
PRIOR_RAD = 0.4  # the model counts for as much as one radian of time at this lean


class Table(NamedTuple):
    """The first row is for the hanging rig. An error is a state less the one that is planned."""

    state: Floats  # the readings, the last inputs, and 0 for each estimate
    duty: Floats
    gain: Floats  # a matrix, from the error to each input and the pace
    # Each estimate moves by its surprise: what is measured, less what is expected with that error.
    measure: Floats  # a matrix, from the change of the readings over a tick
    expected: Floats
    per_error: Floats  # a matrix


def tracking_table(
    plant: DesignPlant, hanging: Linearisation, collocation: Collocation, trajectory: Trajectory
) -> Table:
    linear, size, motors = plant.linear, plant.size, plant.motors
    period_s, past = linear.period_s, (len(plant.discrete.a) - size) // motors
    ticks = np.arange(-1, (trajectory.seconds + LINGER_S) / period_s)

    def planned(later_s: float) -> Floats:
        """The first input acts one delay after its tick, which is when the trajectory begins."""
        times_s = trajectory.step_s * np.arange(len(trajectory.points))
        at_s = period_s * ticks + later_s - linear.delay_s
        return np.column_stack([np.interp(at_s, times_s, each) for each in trajectory.points.T])

    def inputs(ticks_ago: int) -> Floats:
        return planned(linear.delay_s + period_s * (0.5 - ticks_ago))[:, -motors:]

    # A speed is read as its mean over the tick before.
    is_speed = np.array([name.endswith(speed_name("")) for name in plant.states])
    now, earlier = (planned(later_s)[:, linear.columns] for later_s in (0.0, -period_s / 2))
    readings = np.where(is_speed, earlier, now) - linear.equilibrium_state
    last_inputs = map(inputs, range(1, past + 2))
    states = np.hstack([readings, *last_inputs, np.zeros((len(ticks), 1 + motors))])
    strides = np.diff(states, axis=0, append=states[-1:])

    before = collocation.state_slopes(planned(-period_s))
    changes = np.diff(readings, axis=0, prepend=readings[:1])
    measure, per_error, own = _estimator(plant, before, changes, states.shape[1])
    slopes = collocation.state_slopes(planned(period_s / 2))
    gains = _gains(plant, hanging, slopes, strides, np.roll(own, -1))
    for gain, slope in zip(gains, slopes, strict=True):
        as_read = np.eye(gain.shape[1])
        as_read[:size, : size + motors] -= period_s / 2 * slope * is_speed[:, None]
        gain[:] = gain @ np.linalg.inv(as_read)
    expected = np.einsum("tes,ts->te", measure, changes)
    columns = states, inputs(0), gains, measure, expected, per_error
    return Table(*(column.reshape(len(ticks), -1) for column in columns))


def _estimator(plant: DesignPlant, slopes: Floats, changes: Floats, width: int) -> list[Floats]:
    """The table's `measure` and `per_error`, and the pole's own change of speed in each tick.

    That is what is left without the motor's part. Only a lone free pole with one motor has it.
    """
    period_s, size, motors = plant.linear.period_s, plant.size, plant.motors
    a, b = slopes[..., :size], slopes[..., size:]
    driven = plant.rows([speed_name(name) for name in plant.settings.driven_joints])
    of_motors = np.linalg.inv(period_s * driven @ b) @ driven
    of_pole = np.zeros((len(slopes), 1, size))
    if len(plant.passive) == motors == 1:
        spin = plant.rows([speed_name(plant.passive[0])])
        of_pole = spin - period_s * spin @ b @ of_motors
    own = (of_pole @ changes[..., None])[:, 0, 0]

    measure = np.hstack([of_pole, of_motors])
    per_error = np.zeros((len(slopes), 1 + motors, width))
    per_error[..., :size], per_error[:, 0, -1 - motors] = period_s * measure @ a, own
    age = min(round(plant.linear.delay_s / period_s + 0.5), (width - size - 1) // motors - 2)
    acting = slice(size + age * motors, size + (age + 1) * motors)
    per_error[:, 1:, acting] = per_error[:, 1:, -motors:] = np.eye(motors)

    # The briskness is by least squares over the swing so far, and the force by a running mean.
    trust = np.full((len(slopes), 1 + motors, 1), period_s / FORCE_S)
    prior = PRIOR_RAD**2 * plant.rate_per_s**3 * period_s
    trust[:, 0, 0], trust[0] = own / (prior + np.cumsum(own**2)), 0.0
    return [trust * measure, trust * per_error, own]


def _gains(
    plant: DesignPlant, hanging: Linearisation, slopes: Floats, strides: Floats, own: Floats
) -> Floats:
    """By the Riccati recursion, backwards from the goal."""
    q, r, linear, motors = _weights(plant), np.eye(plant.motors), plant.linear, plant.motors
    more = strides.shape[1] - len(q)  # one older input, and the estimates
    calming = np.pad(lqr_gain(*hanging.discrete()[:2], q, r), ((0, 1), (0, more)))
    cost, gains = np.pad(solve_discrete_are(*plant.discrete[:2], q, r), (0, more)), []
    q, r = np.pad(q, (0, more)), block_diag(r, PACE_WEIGHT)
    lasting = np.diag([0.0] * motors + [1.0] + [1 - linear.period_s / FORCE_LASTS_S] * motors)
    spin = plant.rows([speed_name(name) for name in plant.passive[:1]]).sum(axis=0)
    for k in range(len(slopes) - 1, 0, -1):
        a, b = np.hsplit(slopes[k], [plant.size])
        a, b = discretise(a, b, linear.period_s, linear.delay_s)
        a, b = (
            block_diag(a, lasting),
            np.column_stack([np.pad(b, ((0, more), (0, 0))), -strides[k]]),
        )
        a[: plant.size, -1 - motors] = own[k] * spin
        a[: plant.size, -motors:] = linear.period_s * slopes[k, :, plant.size :]
        # What cancels a force costs nothing.
        cancelling = np.pad(np.eye(motors), ((0, 1), (len(a) - motors, 0)))
        a -= b @ cancelling
        gain = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)
        cost = q + a.T @ cost @ (a - b @ gain)
        gains.append(gain + cancelling)
    return np.array([calming, *gains[::-1]])


def _weights(plant: DesignPlant) -> Floats:
    weights = dict.fromkeys(plant.states, 0.0)
    for name, joint in plant.settings.joints.items():
        if name in weights:
            weights[name], weights[speed_name(name)] = (
                POLE_WEIGHTS if joint.hangs else DRIVEN_WEIGHTS
            )
        else:
            weights[speed_name(name)] = WHEEL_WEIGHT
    relative = np.array(list(weights.values())) / plant.sizes**2
    return np.diag(np.pad(relative, (0, len(plant.discrete.a) - plant.size)))
