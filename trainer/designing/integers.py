"""A designed controller in a board's integers, each value scaled by the range that it can have."""

import math

import numpy as np

from firmware_protocol.onboard import law as onboard
from firmware_protocol.onboard.law import HALF_TURN, LARGEST, Affine, Channel, Drive, Entry, Law
from firmware_protocol.onboard.program import STAGED_DELAY_MS
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.targets.budget import Shape
from runtime.embedding.program import budget_of
from runtime.policy.quantised import FeatureRange, IntegerNetwork
from runtime.util.arrays import Floats
from sim.physics.linearisation import speed_name
from trainer.designing import law, swing_up
from trainer.designing.compensator import Compensator
from trainer.designing.plant import DesignPlant
from trainer.designing.swing_up import SwingUp
from trainer.designing.tracking import LINGER_S, Table
from trainer.designing.tuning import FRICTION_SHARE, Tuning

DUTY = 1 / (FULL_DUTY << onboard.DUTY_SHIFT)  # the unit of a duty, and of a swing's estimates
ANGLE_RAD = math.pi / HALF_TURN
FINER = 4  # the unit of an estimated state, than that of its reading
GAIN, MOST_SHIFT = 1 << onboard.GAIN_BITS, 24
SWING_ROWS = 72  # which an Uno's flash can hold beside the rest of the firmware


def integers_of(
    plant: DesignPlant,
    compensator: Compensator,
    tuning: Tuning,
    swing: tuple[SwingUp, Table] | None,
) -> IntegerNetwork | None:
    """None if its gains are too great for them."""
    ranges, size, motors = _ranges(plant), len(plant.readings), plant.motors
    input_units = np.array([each.high / HALF_TURN for each in ranges])
    reading_units = input_units[:size]
    memory_units = DUTY / np.maximum(np.abs(compensator.k).max(axis=0), 1)
    of_readings = plant.rows(plant.readings)
    # A state that no sensor reads has the coarsest unit of those that one does.
    memory_units[: plant.size] = (
        np.where(of_readings.any(axis=0), reading_units @ of_readings, reading_units.max()) / FINER
    )
    units = np.concatenate([input_units, np.full(motors, DUTY), reading_units, memory_units])

    # Each of these picks its part out of the registers, which a 1 follows.
    edges = np.cumsum([size, len(ranges) - size, motors, size, len(memory_units)])
    measured, goals, acted, readings, memory, one = np.vsplit(np.eye(len(units) + 1), edges)
    defaults = [goal.default for goal in plant.task.goals.values()]
    goals, lags = np.vsplit(goals, [2 * len(defaults)])
    moves = goals - np.outer(np.pad(defaults, (0, len(defaults))), one)
    moves[np.flatnonzero(plant.catching_up)] += (
        plant.catching_up[plant.catching_up > 0, None] * lags
    )
    states, inputs = np.vsplit(np.hstack(plant.steady_states()), [plant.size])
    ahead = 0.0  # what the goals add to the duty, unless they are taken from the readings
    if not compensator.on_errors:
        ahead = (
            inputs + compensator.k @ law.aimed_memory(plant, compensator, states, inputs)
        ) @ moves
        moves = 0 * moves
    steady = np.outer(plant.linear.equilibrium_input, one) + inputs @ moves
    aims = of_readings @ (np.outer(plant.linear.equilibrium_state, one) + states @ moves)
    pushed = compensator.h @ (acted - steady)
    fresh = pushed.copy()
    fresh[: plant.size] = of_readings.T @ readings

    def rows(
        matrix: Floats, own_units: Floats | float, rounding: float = 0.5
    ) -> tuple[Affine, ...]:
        scaled = matrix * np.append(units, 1) / np.reshape(own_units, (-1, 1))
        return tuple(_affine(row[:-1], row[-1] + rounding) for row in scaled)

    found = Law(
        channels=_channels(plant, reading_units, swing[0] if swing else None),
        drives=_drives(plant, tuning),
        readings=rows(measured - aims, reading_units),
        followed=rows(compensator.f @ memory + compensator.g @ readings + pushed, memory_units, 0),
        fresh=rows(fresh, memory_units),
        wanted=rows(ahead + steady - compensator.k @ memory, DUTY),
        asking=rows(steady - compensator.k @ fresh, DUTY),
        limits=_whole(law.memory_limits(plant, compensator) / memory_units),
        firming=round(law.firming_per_s(plant) * plant.linear.period_s * 2**onboard.FIRMNESS_SHIFT),
        firmnesses=_pair(np.multiply(law.FIRMNESSES, 2**onboard.FIRMNESS_SHIFT), np.inf),
        linear=round(law.linear_rad(plant) / ANGLE_RAD),
        caught=round(swing_up.CAUGHT_RAD / ANGLE_RAD),
        fallen=round(swing_up.FALLEN.lean_rad / ANGLE_RAD),
        caught_duty=_whole(swing_up.CAUGHT_DUTIES * plant.usual_duty / DUTY)[0],
        swing=_swing(plant, swing[1], reading_units) if swing else None,
    )
    try:
        onboard.check_law(found, len(ranges), motors)
    except ValueError:
        return None
    delay_ms, latest_ms = round(1000 * plant.linear.delay_s), plant.settings.board.period_ms - 1
    shape = Shape([len(ranges)], len(ranges), 1, len(defaults), found)
    if any(budget_of(plant.settings).problems(shape)):  # in stages it may fit
        delay_ms = max(delay_ms, STAGED_DELAY_MS)
    return IntegerNetwork(ranges, (), min(delay_ms, latest_ms), found)


def _ranges(plant: DesignPlant) -> tuple[FeatureRange, ...]:
    """Of the readings, each goal's place and speed, and each lag behind a goal of speed."""
    joints, goals, found = plant.settings.joints, plant.task.goals.items(), {}
    for name, joint in joints.items():
        turns = ("angle", name, math.pi)
        found[name] = ("position", name, 0.6 * joint.travel) if joint.travel else turns
        found[speed_name(name)] = "speed", name, joint.max_speed
    sources = [found[name] for name in plant.readings]
    sources += [("goal", name, 1.1 * max(map(abs, goal.range))) for name, goal in goals]
    sources += [("goal_speed", name, 1.1 * goal.max_speed) for name, goal in goals]
    sources += [("goal_error", name, goal.leash) for name, goal in goals if goal.of_speed]
    return tuple(FeatureRange(kind, name, -most, most) for kind, name, most in sources)


def _channels(plant: DesignPlant, units: Floats, swing: SwingUp | None) -> tuple[Channel, ...]:
    of_readings = plant.rows(plant.readings)
    bounds = [swing.calm, swing.calming] if swing else np.zeros((2, plant.size))
    calm, calming = (
        _whole(each[: plant.size][of_readings.argmax(axis=1)] / units) for each in bounds
    )
    turned = (
        {speed_name(name): 1 + plant.readings.index(name) for name in swing.turning}
        if swing
        else {}
    )
    return tuple(
        Channel(int(name in plant.poles), calm[r], calming[r], turned.get(name, 0))
        for r, name in enumerate(plant.readings)
    )


def _drives(plant: DesignPlant, tuning: Tuning) -> tuple[Drive, ...]:
    steps, drives = plant.linear.period_s / law.STEP_S, []
    frictions = plant.linear.friction_duty, law.rolling_friction(plant)
    for motor, friction, rolling in zip(plant.settings.motors.values(), *frictions, strict=True):
        bands = np.array(motor.dead_bands) / DUTY
        extra = tuning.band_share * bands + FRICTION_SHARE * friction / DUTY
        gains = (
            1 / tuning.onset,
            tuning.step_per_input * steps,
            GAIN * DUTY / (law.USUAL_CHANGE * steps),
        )
        plain = (
            motor.max_duty / DUTY - bands.max(),
            *np.multiply(GAIN, gains),
            tuning.least_step * steps / DUTY,
        )
        pairs = _pair(tuning.wasted_share * bands + rolling / DUTY), _pair(extra), _pair(bands)
        drives.append(Drive(*pairs, *_whole(plain)))
    return tuple(drives)


def _swing(plant: DesignPlant, table: Table, reading_units: Floats) -> onboard.Swing:
    """With fewer rows. Those in which it only lingers at the top are one."""
    ticks, size, motors = len(table.state), plant.size, plant.motors
    moving = ticks - math.floor(LINGER_S / plant.linear.period_s)
    places = np.append(0, np.linspace(1, 1 + moving, min(SWING_ROWS - 1, moving + 1)))
    state, duty, gain, measure, expected, per_error = (
        np.column_stack([np.interp(places, np.arange(ticks), each) for each in part.T])
        for part in table
    )
    width, count = state.shape[1], len(places)
    inputs = width - size - 1 - motors
    read = [*map(plant.states.index, plant.readings)]
    kept = [*read, *range(size, width)]
    feedback = np.pad(gain.reshape(count, -1, width)[..., kept], ((0, 0), (0, 0), (0, len(read))))
    surprises = (
        -per_error.reshape(count, -1, width)[..., kept],
        measure.reshape(count, -1, size)[..., read],
    )
    term_units = np.concatenate([reading_units, np.full(width - size, DUTY), reading_units])
    sum_units = np.array([DUTY] * motors + [2.0**-onboard.PACE_SHIFT] + [DUTY] * (1 + motors))
    matrices = (
        np.hstack([feedback, np.concatenate(surprises, axis=2)]) * term_units / sum_units[:, None]
    )
    shifts = [_shift(2 * row) for row in np.abs(matrices).max(axis=0)]
    factors = np.rint(matrices * 2.0 ** np.array(shifts)[:, None])
    used = np.abs(factors).max(axis=0) > 0
    planned = (
        state[:, read] / reading_units,
        *(p / DUTY for p in (state[:, size : size + inputs], duty, expected)),
    )
    rows_per_tick = 2**onboard.PLACE_SHIFT * (count - 2) / moving
    return onboard.Swing(
        table=tuple(map(_whole, np.hstack([*planned, factors[:, used]]))),
        entries=tuple(Entry(*each) for each in np.argwhere(used).tolist()),
        shifts=tuple(shifts),
        inputs=inputs,
        stride=round(rows_per_tick),
        last_place=round(2**onboard.PLACE_SHIFT + rows_per_tick * (ticks - 2)),
        paces=_pair(np.multiply(swing_up.PACES, 2**onboard.PACE_SHIFT)),
        most_estimate=round(swing_up.MOST_ESTIMATE / DUTY),
        astray=round(swing_up.ASTRAY_RAD / ANGLE_RAD),
        onset_gain=round(GAIN / swing_up.ONSET),
    )


def _shift(weights: Floats, bias: float = 0.0) -> int:
    """The greatest with which no weight, and no sum, can overflow."""
    sizes = np.abs(weights)
    most = max(sizes.max() / LARGEST, (LARGEST * sizes.sum() + abs(bias) + 1) / 2**31)
    return min(math.floor(-math.log2(1.01 * most)), MOST_SHIFT)


def _affine(weights: Floats, bias: float) -> Affine:
    shift = _shift(weights, bias)
    return Affine(shift, round(bias * 2.0**shift), _whole(weights * 2.0**shift))


def _whole(values: Floats | tuple[float, ...] | float, most: float = LARGEST) -> tuple[int, ...]:
    return tuple(np.rint(np.clip(np.ravel(values), -most, most)).astype(int).tolist())


def _pair(values: Floats, most: float = LARGEST) -> tuple[int, int]:
    first, second = _whole(values, most)
    return first, second
