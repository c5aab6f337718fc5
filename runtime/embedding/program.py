"""A quantised policy in one rig's counts, ticks and duties."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from firmware_protocol.onboard import program as onboard
from firmware_protocol.onboard.inference import ACTION_ONE, IntegerPolicy, duty_of
from firmware_protocol.onboard.program import GOAL_SOURCES, JOINT_SOURCES, SINE_ONE, Program
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.targets.budget import Budget, Shape
from firmware_protocol.targets.registry import target_of
from runtime.policy.quantised import FeatureRange, IntegerNetwork
from runtime.rig import Settings, Task
from runtime.rig.board_setup import edges_per_s, steps_per_s, wiring_of
from runtime.signals.probe import is_probed
from runtime.signals.ramp import GOAL_RAMP_S, goal_weights
from runtime.signals.spec import Feature, PolicySpec
from runtime.util import BadInput

MAX_SOURCE = 1 << 28  # so that no difference of two can overflow


def program_of(
    spec: PolicySpec, integers: IntegerNetwork, settings: Settings, original: int = 0
) -> Program:
    """Raises BadInput if the rig's numbers are too large for the chip's integers."""
    task, names = spec.task, list(settings.joints)
    ranges, layers = integers.ranges, integers.layers
    motors = tuple(
        onboard.MotorTerms(
            names.index(settings.motors[output.motor].joint),
            *(round(FULL_DUTY * duty) for duty in (output.max_duty, *output.dead_band_duty)),
        )
        for output in spec.reordered(settings).outputs
    )
    joints = tuple(
        onboard.JointTerms(0 if j.slides else round(2**32 / j.sensor.scale), int(is_probed(j)))
        for j in settings.joints.values()
    )
    keys = [(each.kind, each.source) for each in ranges]
    weights, biases = [layer.weights for layer in layers], [layer.biases for layer in layers]
    order = spec.order_for(settings)
    if integers.law:
        if order != sorted(order):
            raise BadInput("rig.toml lists its motors in another order now; design it again.")
        inputs = tuple(range(len(keys)))
    else:
        inputs = tuple(_age(f) * len(keys) + keys.index((f.kind, f.source)) for f in spec.features)
        # The last layer's neurons go in the rig's order of motors.
        last = np.arange(len(layers[-1].biases)).reshape(len(motors), -1)[order]
        weights[-1] = [weights[-1][neuron] for neuron in last.flat]
        biases[-1] = [biases[-1][neuron] for neuron in last.flat]
    return Program(
        fingerprint=fingerprint_of(original, settings),
        period_ms=settings.board.period_ms,
        delay_ms=integers.delay_ms,
        joints=joints,
        motors=motors,
        goals=tuple(_goal(task, name, settings) for name in task.goals),
        goal_step=round(onboard.GOAL_SPEED / settings.board.rate_hz / GOAL_RAMP_S),
        channels=tuple(_channel(each, task, settings) for each in ranges),
        inputs=inputs,
        weights=weights,
        biases=biases,
        repeat=task.action_repeat,
        levels=tuple(_levels(task, motor) for motor in motors) if task.duty_levels else (),
        rest_level=task.duty_levels.index(0) if task.stepped else None,
        law=integers.law or None,
    )


def fingerprint_of(original: int, settings: Settings) -> int:
    """Of the policy, and of all in the rig that is built into its program."""
    joints = settings.joints.items()
    built_in = [(name, float(joint.sensor.scale), is_probed(joint)) for name, joint in joints]
    return zlib.crc32(repr([original, built_in, list(settings.motors)]).encode())


def replayed(program: Program, counts: Sequence[Sequence[int]]) -> list[list[int]]:
    policy, wanted = IntegerPolicy(program), [goal.default for goal in program.goals]
    return [policy.step([row], [wanted])[0].tolist() for row in counts]


def budget_of(settings: Settings) -> Budget:
    rates = edges_per_s(settings), steps_per_s(settings)
    return target_of(wiring_of(settings)).budget(settings.board.period_ms, *rates)


def shape_of(spec: PolicySpec, hidden: Sequence[int], delay_ms: int = 0) -> Shape:
    features, outputs = spec.features, len(spec.outputs) * (spec.choices or 1)
    channels, depth = len({(f.kind, f.source) for f in features}), 1 + max(map(_age, features))
    widths, staged = (len(features), *hidden, outputs), delay_ms >= onboard.STAGED_DELAY_MS
    return Shape(widths, channels, depth, len(spec.task.goals), staged=staged)


def goal_scale(task: Task, name: str, settings: Settings) -> float:
    """The board's units in a metre or a radian of this goal."""
    return onboard.GOAL_SPEED * settings.board.rate_hz / task.goals[name].max_speed


def source_of(kind: str, name: str, task: Task, settings: Settings) -> tuple[int, float]:
    """A source's index, and its units in one of the feature's."""
    joints, goals, period_s = list(settings.joints), list(task.goals), 1 / settings.board.rate_hz
    first_goal = len(joints) * len(JOINT_SOURCES)
    if kind in JOINT_SOURCES:
        counts = settings.joints[name].counts_per_unit
        scales = counts, onboard.ANGLE_PER_RAD, SINE_ONE, SINE_ONE, counts * period_s
        which = JOINT_SOURCES.index(kind)
        return joints.index(name) * len(JOINT_SOURCES) + which, scales[which]
    if kind in GOAL_SOURCES:
        scale = goal_scale(task, name, settings) * (period_s if kind == "goal_speed" else 1)
        if kind == "goal_error" and task.goals[name].of_speed:
            scale /= period_s * 2**onboard.LAG_SHIFT
        return first_goal + goals.index(name) * len(GOAL_SOURCES) + GOAL_SOURCES.index(kind), scale
    first_action = first_goal + len(goals) * len(GOAL_SOURCES)
    return first_action + list(settings.motors).index(name), ACTION_ONE


def _age(feature: Feature) -> int:
    return feature.ticks_ago - (feature.kind == "action")


def _channel(each: FeatureRange, task: Task, settings: Settings) -> onboard.InputChannel:
    source, scale = source_of(each.kind, each.source, task, settings)
    low, high = each.low * scale, each.high * scale
    first, span = math.floor(low), math.ceil(high) - math.floor(low)
    # A source that is coarser than the whole range saturates at once, whatever the gain.
    gain = round((onboard.MAX_ACTIVATION << onboard.GAIN_SHIFT) / max(high - low, 1.0))
    if max(abs(low), abs(high)) >= MAX_SOURCE or gain < 32:
        raise _too_large(f"the {each.kind} of {each.source}")
    middle = (onboard.MAX_ACTIVATION + 1) << (onboard.GAIN_SHIFT - 1)
    bias = round(middle + (first - (low + high) / 2) * gain)
    return onboard.InputChannel(source, first, span, gain, bias)


def _goal(task: Task, name: str, settings: Settings) -> onboard.GoalTerms:
    goal, scale, joints = task.goals[name], goal_scale(task, name, settings), settings.joints
    shares = goal_weights(task, settings)[:, list(task.goals).index(name)]
    per_count = shares * scale / [joint.counts_per_unit for joint in joints.values()]
    furthest = scale * max(joints[j].travel or 2 * max(map(abs, goal.range)) for j in goal.joints)
    if goal.of_speed:  # which the moves of one tick follow
        per_count *= settings.board.rate_hz
        furthest = scale * float(shares @ [joint.max_speed for joint in joints.values()])
    shift = min(math.floor(math.log2(MAX_SOURCE / furthest)), 16)
    gains = tuple(round(gain * 2**shift) for gain in per_count.tolist()) if shift >= 0 else ()
    leash = round(goal.leash * scale * settings.board.rate_hz)
    if not 100 <= sum(gains) < MAX_SOURCE or leash >= MAX_SOURCE:
        raise _too_large(f"the goal {name}")
    low, high, default = (round(place * scale) for place in (*goal.range, goal.default))
    return onboard.GoalTerms(low, high, default, 2 * MAX_SOURCE // sum(gains), shift, gains, leash)


def _levels(task: Task, motor: onboard.MotorTerms) -> tuple[int, ...]:
    actions = np.arange(-ACTION_ONE, ACTION_ONE + 1)
    errors = np.abs(duty_of(actions, motor)[:, None] - FULL_DUTY * np.array(task.duty_levels))
    smallest_first = np.argsort(np.abs(actions), kind="stable")  # so that no duty is the action 0
    return tuple(actions[smallest_first][errors[smallest_first].argmin(axis=0)].tolist())


def _too_large(what: str) -> BadInput:
    return BadInput(
        f"On this rig {what} spans too many steps for the board's integers; "
        "run the policy from a host, without `embed`."
    )
