"""A compensator as the graph of a policy: from features to readings, and from inputs to actions.

It balances only while every pole is near its goal. Elsewhere it follows the readings, and another
controller acts: a designed swing-up, or a learned policy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
import onnx

from firmware_protocol.onboard.program import COMPENSATION_RAMP
from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.policy.network import GAIN_CHANGES
from runtime.rig.board_setup import stop_time_s
from runtime.signals.actions import unrounded_duty
from runtime.signals.spec import PolicySpec
from runtime.util.arrays import Floats
from sim.physics.linearisation import speed_name
from trainer.designing.compensator import Compensator
from trainer.designing.expression import Expression, Tape
from trainer.designing.plant import DesignPlant
from trainer.designing.tuning import FRICTION_SHARE, Tuning

MOST_LEAN_RAD = 0.08  # that it asks of a pole, however far the rig is from its goal
LINEAR_RAD = 0.15  # beyond this lean the model would mislead a filter, so readings are used
STEP_S = 0.02  # the time for which a tuning gives its steps
USUAL_CHANGE, ROUGHEST = 0.031, 3.0  # RMS, in that time; and the most that counts, over that
FIRMING_PER_S, FIRMNESSES = 0.075, (-0.4, 0.42)
MOST_TICKS = 1000.0  # that are counted, so that the count stays exact


class Signals:
    """One tick's features, as a control law needs them. All are differences from the goal."""

    def __init__(self, plant: DesignPlant, spec: PolicySpec, on_errors: bool) -> None:
        self.tape, self._plant, self._spec = Tape(), plant, spec
        self.observation = Expression(self.tape, "obs")
        self._max_duty = np.array([output.max_duty for output in spec.outputs])
        self._bands = np.array([output.dead_band_duty for output in spec.outputs]).T
        self.spans = self._max_duty - self._bands.max(axis=0)  # of each input
        last = self._features("action", list(plant.settings.motors), ticks_ago=1)
        maths = cast(Any, self.tape)
        last_duty = unrounded_duty(maths, cast(Any, last), self._max_duty, *self._bands)
        self.last_duty = cast(Expression, last_duty) / FULL_DUTY
        self.readings = self.tape.join(*map(self._reading, plant.readings))
        self.steady_input: Any = plant.linear.equilibrium_input
        self.aims: tuple[Expression, Floats, Floats] | None = None  # unless they are in those two
        if goals := plant.task.goals:
            offsets = self._features("goal", list(goals)) - [g.default for g in goals.values()]
            if plant.catching_up.any():
                offsets += self._features("goal_error", list(goals)) * plant.catching_up
            moves = self.tape.join(offsets, self._features("goal_speed", list(goals)))
            states, inputs = np.vsplit(np.hstack(plant.steady_states()), [plant.size])
            if on_errors:
                self.readings -= moves @ (plant.rows(plant.readings) @ states).T
                self.steady_input = moves @ inputs.T + self.steady_input
            else:
                self.aims = moves, states, inputs

    def of(self, *names: str) -> Expression:
        return self.readings[[self._plant.readings.index(name) for name in names]]

    def band(self, duty: Expression) -> Expression:
        """The dead band on that side."""
        return self.tape.where(duty < 0.0, *self._bands)

    def action(self, duty: Expression) -> Expression:
        """That which the action map turns into this duty."""
        band = self.band(duty)
        span = self._max_duty - band
        knee = band + span * COMPENSATION_RAMP
        onset = self.tape.clip(duty / knee, -1.0, 1.0)
        return self.tape.clip(onset * COMPENSATION_RAMP + (duty - onset * knee) / span, -1.0, 1.0)

    def _features(self, kind: str, sources: list[str], ticks_ago: int = 0) -> Expression:
        known = [(each.kind, each.source, each.ticks_ago) for each in self._spec.features]
        return self.observation[[known.index(cast(Any, (kind, s, ticks_ago))) for s in sources]]

    def _reading(self, name: str) -> Expression:
        joints, plant = self._plant.settings.joints, self._plant
        if name not in joints:
            return self._features("speed", [name.removesuffix(speed_name(""))])
        place = plant.linear.equilibrium_state[plant.states.index(name)]
        if joints[name].travel or joints[name].is_pitch:
            return self._features("position", [name]) - place
        sin, cos = np.sin(place), np.cos(place)
        both = self.tape.join(self._features("sin", [name]), self._features("cos", [name]))
        turned = both @ [[cos, sin], [-sin, cos]]
        across, along, tape = turned[[0]], turned[[1]], self.tape  # ONNX has no atan2
        half_turn = tape.where(along < 0.0, tape.where(across < 0.0, -np.pi, np.pi), 0.0)
        return tape.apply("Atan", across / along) + half_turn


class Region(NamedTuple):
    lean_rad: float  # of every pole
    duty: float  # that the compensator asks for
    reach_share: float = np.inf  # for every joint with ends: where it would stop


class Catch(NamedTuple):
    """When the compensator takes over, and what acts until then."""

    # From the signals and what it remembers, to its actions and what it remembers next.
    other: Callable[[Signals, Expression], tuple[Expression, Expression]]
    remembered: int  # how many numbers
    enter: Region
    leave: Region
    after_ticks: int = 0


def law_graph(
    plant: DesignPlant,
    spec: PolicySpec,
    compensator: Compensator,
    tuning: Tuning,
    catch: Catch | None,
) -> onnx.ModelProto:
    signals, size, motors = (
        Signals(plant, spec, compensator.on_errors),
        len(compensator.f),
        plant.motors,
    )
    widths = size, len(plant.readings), motors, 1, catch.remembered if catch else 0
    tape, width = signals.tape, sum(widths)
    # The sum gives a state that was left out a row for each rig.
    state = Expression(tape, "state") + 0.0 * signals.observation[[0]]
    memory, last, firmness, ticks, others = state.split(*widths)
    placed = np.pad(plant.rows(plant.readings), ((0, 0), (0, size - plant.size)))

    # A position that jumps by more than its speed says has had a lost tick, or a new zero.
    of_now, of_last = _jumps(plant)
    memory += signals.readings @ (of_now @ placed) + last @ (of_last @ placed)

    # It is told what the motor got, so neither a limit nor another controller misleads it.
    wasted = tuning.wasted_share * signals.band(signals.last_duty)
    if plant.settings.imu:
        wasted += rolling_friction(plant)
    acted = signals.last_duty - tape.clip(signals.last_duty, 0.0 - wasted, wasted)
    pushed = (acted - signals.steady_input) @ compensator.h.T
    followed = memory @ compensator.f.T + signals.readings @ compensator.g.T + pushed
    fresh = signals.readings @ placed
    fresh += pushed * (1.0 * (np.arange(size) >= plant.size))
    was_near = ticks > 0.0  # and for so many ticks
    lean_rad = abs(signals.of(*plant.poles)).greatest() if plant.poles else ticks * 0.0
    memory = tape.where(was_near & (lean_rad < linear_rad(plant)), followed, fresh)

    limits = memory_limits(plant, compensator)
    errors, steady = tape.clip(memory, -limits, limits), signals.steady_input
    if signals.aims:
        moves, states, inputs = signals.aims
        errors -= moves @ aimed_memory(plant, compensator, states, inputs).T
        steady = moves @ inputs.T + steady
    wanted = _feedback(compensator, errors) + steady
    duty, firmness = _duty(plant, signals, tuning, wanted, firmness)
    action = signals.action(duty)
    ticks = tape.clip(ticks + 1.0, 0.0, MOST_TICKS)
    if catch:
        stops_at = abs(signals.readings @ _stopping_places(plant)).greatest()
        found = tape.join(lean_rad, abs(wanted).greatest(), stops_at)
        most = tape.where(was_near, catch.leave, catch.enter)
        ticks = tape.where((found - most).greatest() < 0.0, ticks, 0.0)
        other, others = catch.other(signals, others)
        action = tape.where(in_charge := ticks > catch.after_ticks, action, other)
        firmness = tape.where(in_charge, firmness, 0.0)
    state = tape.join(memory, signals.readings, firmness, ticks, others)
    outputs = {"action": (action, motors), "next_state": (state, width)}
    return tape.model({"obs": len(spec.features), "state": width}, outputs)


def aimed_memory(
    plant: DesignPlant, compensator: Compensator, states: Floats, inputs: Floats
) -> Floats:
    """The memory in such steady states. The inputs on their way follow the states."""
    aims = np.vstack([states, *[inputs] * ((len(plant.discrete.a) - plant.size) // plant.motors)])
    return np.pad(aims, ((0, len(compensator.f) - len(aims)), (0, 0)))


def rolling_friction(plant: DesignPlant) -> np.ndarray:
    """Wheels turn one way for long, so a filter would find their friction and make it up twice."""
    return FRICTION_SHARE * plant.linear.friction_duty * bool(plant.settings.imu)


def firming_per_s(plant: DesignPlant) -> float:
    return 0.0 if plant.settings.imu else FIRMING_PER_S


def linear_rad(plant: DesignPlant) -> float:
    """A rig on wheels has nothing else to hand over to, and may have no readings of its wheels."""
    return np.pi if plant.settings.imu else LINEAR_RAD


def _feedback(compensator: Compensator, memory: Expression) -> Expression:
    """-k z. An optional input changes the gains, so that they can be tuned on a running rig."""
    if not compensator.k_of:
        return memory @ -compensator.k.T
    tape, k_of, (motors, size) = memory.tape, compensator.k_of, compensator.k.shape
    units = np.eye(len(compensator.gains) * motors).reshape(-1, len(compensator.gains), motors)
    slopes = np.array([(k_of(0 * unit.T) - k_of(unit.T)).T.ravel() for unit in units])
    changed = tape.optional(GAIN_CHANGES, len(units)) @ slopes - compensator.k.T.ravel()
    return tape.apply("MatMul", memory, tape.apply("Reshape", changed, np.array([size, motors])))


def _duty(
    plant: DesignPlant, signals: Signals, tuning: Tuning, wanted: Expression, firmness: Expression
) -> tuple[Expression, Expression]:
    """Makes up for the dead band and friction, without throwing the duty from edge to edge.

    The more firmly it does, the stiller the rig, and the more the duty changes. So the firmness,
    which it gives too, creeps to where the duty changes by just as much as is allowed.
    """
    tape, steps = signals.tape, plant.linear.period_s / STEP_S
    extra = tuning.band_share * signals.band(wanted) + FRICTION_SHARE * plant.linear.friction_duty
    extra *= 1.0 + firmness
    duty = wanted + tape.clip(wanted / tuning.onset, 0.0 - extra, extra)
    most = (tuning.least_step + tuning.step_per_input * abs(wanted)) * steps
    change = tape.clip(duty - signals.last_duty, 0.0 - most, most)
    rough = tape.clip(change / (USUAL_CHANGE * steps), -ROUGHEST, ROUGHEST)
    firmness += firming_per_s(plant) * plant.linear.period_s * (1.0 - rough * rough)
    return signals.last_duty + change, tape.clip(firmness, *FIRMNESSES)


def _jumps(plant: DesignPlant) -> tuple[np.ndarray, np.ndarray]:
    """From this tick's readings, and from the last's, to the part that no speed accounts for."""
    of_now, of_last = np.zeros((2, len(plant.readings), len(plant.readings)))
    for name in filter(plant.readings.__contains__, plant.settings.joints):
        place, speed = map(plant.readings.index, (name, speed_name(name)))
        of_now[[place, speed], place], of_last[place, place] = (1, -plant.linear.period_s), -1
    return of_now, of_last


def _stopping_places(plant: DesignPlant) -> np.ndarray:
    """From the readings to where each joint would stop, as a share of its reach."""
    joints = plant.settings.joints
    matrix = np.zeros((len(plant.readings), len(joints)))
    for j, (name, joint) in enumerate(joints.items()):
        if joint.travel and not plant.balls:  # a ball may rest on its stop
            place, speed = plant.rows([name, speed_name(name)], plant.readings)
            matrix[:, j] = (place + stop_time_s(plant.settings, name) * speed) / joint.reach
    return matrix


def memory_limits(plant: DesignPlant, compensator: Compensator) -> np.ndarray:
    """On each entry of the memory. Far from its goal, a rig then sets out at a lean it can hold."""
    limits = np.full(len(compensator.f), np.inf)
    of_states = np.abs(compensator.k[:, : plant.size]).max(axis=0)
    leaning = MOST_LEAN_RAD * (plant.rows(plant.passive) @ of_states).max(initial=0)
    for j, name in enumerate(plant.states):
        if name in plant.settings.driven_joints and leaning and of_states[j]:
            limits[j] = leaning / of_states[j]
    return limits
