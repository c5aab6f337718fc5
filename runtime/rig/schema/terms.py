"""The terms from which a task is put together: what it pays, when it is won, and when it ends."""

import math
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import force_setattr

from runtime.config import Config
from runtime.config.values import Name, NonNegative, Positive

USUAL_DEG = 15.0
PLAIN_TERMS = ("failure", "alive", "success", "duty", "duty_change", "grip")
GOAL_TERMS = ("goal_error", "at_goal")
WIDE_TERMS = ("balanced", "at_goal")

# A bare file name, so that a task can run nothing from outside its rig's folder.
_FUNCTION = Meta(
    pattern=r"^[A-Za-z0-9_-]{1,64}\.py:[A-Za-z_][A-Za-z0-9_]{0,63}\Z",
    description='a file of the rig\'s folder and a function in it, such as "task.py:reward"',
)
Function = Annotated[str, _FUNCTION]
Weight = Annotated[float, Meta(ge=-1e4, le=1e4)]
Seconds = Annotated[float, Meta(ge=0, le=600)]


class Reward(Config, frozen=True, kw_only=True):
    term: (
        Literal[
            "failure", "alive", "success", "upright", "balanced", "offset", "edge", "speed",
            "duty", "duty_change", "goal_error", "at_goal", "grip",
        ]
        | None
    ) = None  # fmt: skip
    weight: Weight
    joint: Name | None = None
    identified_weight: Weight | None = None
    goal: Name | None = None
    function: Function | None = None
    width_m: Positive | None = None
    width_rad: Positive | None = None

    def __post_init__(self) -> None:
        if (self.term is None) == (self.function is None):
            raise ValueError("give a term, or else a function")
        name = f"the term {self.term!r}" if self.term else "a function"
        of_goal = self.term in GOAL_TERMS
        of_joint = bool(self.term) and not of_goal and self.term not in PLAIN_TERMS
        for what, takes, given in (("joint", of_joint, self.joint), ("goal", of_goal, self.goal)):
            if takes != bool(given):
                raise ValueError(f"{name} takes {'a' if takes else 'no'} {what}")
        if self.width and self.term not in WIDE_TERMS:
            raise ValueError(f"{name} takes no width")

    @property
    def width(self) -> float | None:
        return self.width_m or self.width_rad


class Limit(NamedTuple):
    key: str
    value: float  # in SI units
    unit: str  # of the joint that it suits
    of_speed: bool


class Condition(Config, frozen=True, kw_only=True):
    """A limit on a joint's distance from zero, on its speed or on a goal's error; or a function."""

    joint: Name | None = None
    goal: Name | None = None
    function: Function | None = None

    def _limits(self, prefix: str) -> list[Limit]:
        limits = []
        for suffix, unit in (("deg", "rad"), ("m", "m"), ("rad_s", "rad"), ("m_s", "m")):
            if (value := getattr(self, key := f"{prefix}_{suffix}")) is not None:
                value = math.radians(value) if suffix == "deg" else value
                limits.append(Limit(key, value, unit, suffix.endswith("_s")))
        return limits

    def _check(self, prefix: str) -> None:
        if [self.joint, self.goal, self.function].count(None) != 2:
            raise ValueError("give one of joint, goal and function")
        limits = self._limits(prefix)
        if limits and self.function:
            raise ValueError(f"a function takes no {limits[0].key}")
        if len(limits) > 1:
            raise ValueError(f"give {limits[1].key} a term of its own, in a list")
        if not limits and not self.function:
            force_setattr(self, f"{prefix}_deg", USUAL_DEG)


class Success(Condition, frozen=True, kw_only=True):
    within_deg: Positive | None = None
    within_m: Positive | None = None
    within_rad_s: Positive | None = None
    within_m_s: Positive | None = None
    from_s: NonNegative = 0.0

    def __post_init__(self) -> None:
        self._check("within")

    @property
    def limit(self) -> Limit:
        return self._limits("within")[0]


class End(Condition, frozen=True, kw_only=True):
    beyond_deg: Positive | None = None
    beyond_m: Positive | None = None
    beyond_rad_s: Positive | None = None
    beyond_m_s: Positive | None = None
    for_s: Seconds = 0.0

    def __post_init__(self) -> None:
        self._check("beyond")

    @property
    def limit(self) -> Limit:
        return self._limits("beyond")[0]
