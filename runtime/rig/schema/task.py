"""A task of rig.toml: what to learn, what the policy sees and how it acts."""

import math
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType, field

from firmware_protocol.protocol.messages import MAX_JOINTS
from runtime.config import Config
from runtime.config.values import Degrees, Duty, Name, Positive
from runtime.devices.actuator import Actuator
from runtime.rig.schema.hardware import Joint
from runtime.rig.schema.terms import End, Reward, Success
from runtime.util import suggestion

MAX_TERMS = 64
MAX_GOALS = 8
MAX_TICKS_AGO = 64
MAX_LEVELS = 41
LEASH_S = 0.5  # at a goal's greatest speed
GOAL_KEYS = {
    "m": ("range_m", "max_speed_m_s", "default_m"),
    "rad": ("range_rad", "max_speed_rad_s", "default_rad"),
    "m/s": ("range_m_s", "max_acceleration_m_s2"),
    "rad/s": ("range_rad_s", "max_acceleration_rad_s2"),
}

Place = Annotated[float, Meta(ge=-1000, le=1000)]
Level = Annotated[float, Meta(ge=-1, le=1)]


class StartUpright(Config, frozen=True):
    joint: Name | Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_JOINTS)]
    within_deg: Degrees = 1.5

    @property
    def joints(self) -> tuple[str, ...]:
        return (self.joint,) if isinstance(self.joint, str) else self.joint


class Goal(Config, frozen=True):
    """Where the mean of some joints should be, or else how fast it should go.

    The user gives its setpoint; training draws it.
    """

    joints: tuple[Name, ...]
    range_m: tuple[Place, Place] | None = None
    range_rad: tuple[Place, Place] | None = None
    max_speed_m_s: Positive | None = None
    max_speed_rad_s: Positive | None = None
    default_m: Place | None = None
    default_rad: Place | None = None
    every_s: Annotated[float, Meta(ge=0.1, le=600)] = 2.0
    # Of a goal of speed, whose default is to stand still.
    range_m_s: tuple[Place, Place] | UnsetType = UNSET
    range_rad_s: tuple[Place, Place] | UnsetType = UNSET
    max_acceleration_m_s2: Positive | UnsetType = UNSET
    max_acceleration_rad_s2: Positive | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not self.joints:
            raise ValueError("name the joints that follow it")
        if sum(bool(getattr(self, keys[0])) for keys in GOAL_KEYS.values()) != 1:
            raise ValueError(
                "give range_m if its joints slide, or else range_rad; for a speed, range_m_s or "
                "range_rad_s"
            )
        for unit, keys in GOAL_KEYS.items():
            for key, right in zip_longest(keys[1:], self.keys[1:], fillvalue="none"):
                if unit != self.unit and getattr(self, key, None) not in (None, UNSET):
                    raise ValueError(f"{key} disagrees with the range; use {right}")
        if not self.max_speed:
            raise ValueError(f"missing {self.keys[1]}; add it")
        if self.range[0] >= self.range[1]:
            raise ValueError(f"{self.keys[0]} is [lowest, highest], and they must differ")
        if not self.range[0] <= self.default <= self.range[1]:
            raise ValueError(
                f"{'standing still' if self.of_speed else self.keys[2]} lies outside the range"
            )

    @property
    def unit(self) -> str:
        return next(unit for unit, keys in GOAL_KEYS.items() if getattr(self, keys[0]))

    @property
    def keys(self) -> tuple[str, ...]:
        return GOAL_KEYS[self.unit]

    @property
    def of_speed(self) -> bool:
        return bool(self.range_m_s or self.range_rad_s)

    @property
    def range(self) -> tuple[float, float]:
        return self.range_m or self.range_rad or self.range_m_s or self.range_rad_s or (0.0, 0.0)

    @property
    def max_speed(self) -> float:
        """At which its setpoint may move, which for a goal of speed is an acceleration."""
        return getattr(self, self.keys[1]) or 0.0

    @property
    def default(self) -> float:
        stated = 0.0 if self.of_speed else getattr(self, self.keys[2])
        return sum(self.range) / 2 if stated is None else stated

    @property
    def leash(self) -> float:
        """The most that a goal of speed makes up, of the way by which its joints have lagged."""
        return LEASH_S * max(map(abs, self.range)) * self.of_speed

    def weights(self, joints: Mapping[str, Joint]) -> dict[str, float]:
        """The sum of these times their joints' positions, or speeds, is what follows it."""
        radii = {name: (joints[name].wheel_diameter_m or 2) / 2 for name in self.joints}
        shares = {name: self.joints.count(name) / len(self.joints) for name in self.joints}
        return {
            name: share * (radii[name] if self.range_m_s else 1) for name, share in shares.items()
        }


class Grasp(Config, frozen=True):
    """The first finger closes as its position rises, and the second as its position falls."""

    fingers: tuple[Name, Name]
    object: Annotated[str, Meta(min_length=1, max_length=100)]  # a body of the model
    # How far the two have closed in all, from zero, with the widest object and the narrowest.
    closed_m: tuple[Positive, Positive]
    grip_duty: Duty
    max_grip_duty: Duty

    def __post_init__(self) -> None:
        if self.fingers[0] == self.fingers[1]:
            raise ValueError("name two different fingers")
        if self.closed_m[0] >= self.closed_m[1]:
            raise ValueError("closed_m is [lowest, highest], and they must differ")
        if self.grip_duty >= self.max_grip_duty:
            raise ValueError("grip_duty would overload it; keep it below max_grip_duty")


class Task(Config, frozen=True):
    success: Success | tuple[Success, ...]
    rewards: tuple[Reward, ...]
    episode_s: Annotated[float, Meta(ge=0.1, le=600)] = 10.0
    start_upright: StartUpright | None = None
    end: End | tuple[End, ...] | None = None
    mirror: bool = False
    solved_rms_duty: Duty = 1.0
    goals: dict[Name, Goal] = field(default_factory=dict)
    grasp: Grasp | None = None
    history: Annotated[int, Meta(ge=1, le=16)] = 1
    action_repeat: Annotated[int, Meta(ge=1, le=16)] = 1
    duty_levels: Annotated[tuple[Level, ...], Meta(max_length=MAX_LEVELS)] = ()
    stepped: bool = False

    def __post_init__(self) -> None:
        for key, terms in (("rewards", self.rewards), ("success", self.successes)):
            if not 0 < len(terms) <= MAX_TERMS:
                raise ValueError(f"give between 1 and {MAX_TERMS} terms in {key}")
        if len(self.ends) > MAX_TERMS or len(self.goals) > MAX_GOALS:
            raise ValueError(f"give at most {MAX_TERMS} terms in end, and {MAX_GOALS} goals")
        if max(success.from_s for success in self.successes) >= self.episode_s:
            raise ValueError("success.from_s must come before the end of episode_s")
        if self.history * self.action_repeat >= MAX_TICKS_AGO:
            raise ValueError(f"history times action_repeat must be under {MAX_TICKS_AGO}")
        if (start := self.start_upright) and any(
            end.joint in start.joints and start.within_deg >= (end.beyond_deg or math.inf)
            for end in self.ends
        ):
            raise ValueError("it would end as it starts; make end.beyond_deg the larger angle")
        if not self.grasp and any(reward.term == "grip" for reward in self.rewards):
            raise ValueError("the term 'grip' needs a grasp")
        self._check_levels()
        self._check_mirror()

    @property
    def successes(self) -> tuple[Success, ...]:
        return self.success if isinstance(self.success, tuple) else (self.success,)

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.end,) if isinstance(self.end, End) else self.end or ()

    @property
    def held(self) -> tuple[str, ...]:
        """The joints that a person holds upright as it starts."""
        return self.start_upright.joints if self.start_upright else ()

    @property
    def functions(self) -> list[str]:
        terms: tuple[Reward | Success | End, ...] = (*self.rewards, *self.successes, *self.ends)
        return sorted({term.function for term in terms if term.function})

    def _check_levels(self) -> None:
        levels = list(self.duty_levels)
        if self.stepped and not levels:
            raise ValueError("stepped needs duty_levels to step through")
        if len(levels) == 1 or levels != sorted(set(levels)):
            raise ValueError("duty_levels must be two or more different duties, lowest first")
        if self.stepped and 0 not in levels:
            raise ValueError("stepped duty_levels start from 0; add it")

    def _check_mirror(self) -> None:
        lopsided = {
            "a grasp": self.grasp is not None,
            "duty_levels": self.duty_levels != tuple(-level for level in self.duty_levels[::-1]),
            "a goal's range": any(sum(goal.range) for goal in self.goals.values()),
        }
        if self.mirror and (what := next((k for k, found in lopsided.items() if found), None)):
            raise ValueError(f"with {what} like this it is not alike both ways; leave out mirror")


def task_problems(
    task: Task, joints: Mapping[str, Joint], motors: Mapping[str, Actuator]
) -> Iterator[str]:
    """Where a task does not suit its rig. Only the first is sure to be sound."""
    terms: tuple[Reward | Success | End, ...] = (*task.rewards, *task.successes, *task.ends)
    named = [term.joint for term in terms if term.joint]
    named += [name for goal in task.goals.values() for name in goal.joints]
    named += task.held
    for name in (*named, *(task.grasp.fingers if task.grasp else ())):
        if name not in joints:
            yield f"there is no joint {name!r}; {suggestion(name, joints)}"
    for term in terms:
        if term.goal and term.goal not in task.goals:
            yield f"there is no goal {term.goal!r}; {suggestion(term.goal, task.goals)}"
        if term.goal and task.goals[term.goal].of_speed:
            yield from _speed_term_problems(term, task.goals[term.goal])
        elif term.joint or term.goal:
            name = term.joint or task.goals[term.goal or ""].joints[0]
            yield from _term_problems(term, name, joints[name])
    for name in (name for name in task.held if joints[name].slides):
        yield f"{name!r} slides, so it has no angle to judge"
    for name, goal in task.goals.items():
        yield from (f"goals.{name}: {problem}" for problem in _goal_problems(goal, joints))
    if task.grasp:
        yield from (f"grasp: {problem}" for problem in _grasp_problems(task.grasp, joints, motors))
    for name, motor in motors.items():
        if any(abs(level) > motor.max_duty for level in task.duty_levels):
            yield f"duty_levels go past the max_duty of {name}"


def _speed_term_problems(term: Reward | Success | End, goal: Goal) -> Iterator[str]:
    if isinstance(term, End):
        yield "a goal of speed cannot end an episode; give the limit to a joint"
    elif isinstance(term, Success) and f"{term.limit.unit}/s" * term.limit.of_speed != goal.unit:
        yield f"{term.goal!r} is a speed; for {term.limit.key}, use within_{goal.keys[0][6:]}"
    elif isinstance(term, Reward) and term.width:
        yield f"{term.goal!r} is a speed, so its terms take no width"


def _term_problems(term: Reward | Success | End, name: str, joint: Joint) -> Iterator[str]:
    if not isinstance(term, Reward):
        if term.goal and term.limit.of_speed:
            yield f"a goal of position takes no {term.limit.key}"
        if term.limit.unit != joint.unit:
            how, unit = ("slides, so it has no angle", "m") if joint.slides else ("turns", "deg")
            yield f"{name!r} {how}; for {term.limit.key}, use {term.limit.key.split('_')[0]}_{unit}"
        of_position = not term.limit.of_speed
        wraps = of_position and term.joint and not joint.travel
        if isinstance(term, End) and wraps and term.limit.value >= math.pi:
            yield f"{name!r} turns freely, so it is never beyond 180 degrees; use a function"
    else:
        if term.term in ("offset", "edge") and not joint.travel:
            yield f"the term {term.term!r} needs a joint with travel"
        if term.width_rad if joint.slides else term.width_m:
            yield f"the width of {term.term!r} disagrees with {name!r}; use width_{joint.unit}"
        of_position = term.term != "speed"
    if of_position and joint.home == "none":
        yield f'{name!r} has home = "none", so only its speed can be judged'


def _goal_problems(goal: Goal, joints: Mapping[str, Joint]) -> Iterator[str]:
    for name in goal.joints:
        joint = joints[name]
        if goal.of_speed:
            if goal.unit != f"{joint.unit}/s" and not joint.wheel_diameter_m:
                yield f"its unit disagrees with {name!r}; use range_{joint.unit}_s"
            if joint.home != "none":
                yield f'a goal of speed would take {name!r} to its end; it needs home = "none"'
            continue
        if joint.unit != goal.unit:
            yield f"its unit disagrees with {name!r}; use range_{joint.unit}"
        if joint.home == "none":
            yield f'{name!r} has home = "none", so it has no position to follow it'
        if joint.travel and max(map(abs, goal.range)) > joint.reach:
            yield f"its range passes the travel guard of {name!r}, at {joint.reach:.3g}; narrow it"
        if goal.max_speed > joint.max_speed:
            yield f"it is faster than the speed limit of {name!r}; slow it"


def _grasp_problems(
    grasp: Grasp, joints: Mapping[str, Joint], motors: Mapping[str, Actuator]
) -> Iterator[str]:
    for name in grasp.fingers:
        motor = next((motor for motor in motors.values() if motor.joint == name), None)
        if motor is None or not joints[name].slides:
            yield f"{name!r} is no finger; it must slide, and have a motor"
        elif grasp.max_grip_duty >= (motor.breakaway_duty or 0):
            yield (
                f"the stall guard would take a grip for a jam; give the motor of {name!r} "
                "a breakaway_duty above max_grip_duty"
            )
    if grasp.closed_m[1] >= sum(joints[name].reach for name in grasp.fingers):
        yield "the fingers cannot close as far as closed_m; check it, and their travel_m"
