"""The tables of rig.toml that say what to learn."""

from typing import Annotated, Literal

from msgspec import Meta

from runtime.rig.values import Degrees, Duty, Name, NonNegative
from runtime.tables import Table

JOINTLESS_TERMS = ("failure", "duty", "duty_change")


class Reward(Table, frozen=True):
    term: Literal[
        "failure", "upright", "balanced", "offset", "edge", "speed", "duty", "duty_change"
    ]
    weight: Annotated[float, Meta(ge=-1e4, le=1e4)]
    joint: Name | None = None
    identified_weight: Annotated[float, Meta(ge=-1e4, le=1e4)] | None = None

    def __post_init__(self) -> None:
        if (self.term in JOINTLESS_TERMS) != (self.joint is None):
            raise ValueError(f"the term {self.term!r} takes {'no' if self.joint else 'a'} joint")


class Success(Table, frozen=True):
    joint: Name
    within_deg: Degrees = 15.0
    from_s: NonNegative = 0.0


class StartUpright(Table, frozen=True):
    joint: Name
    within_deg: Degrees = 1.5


class End(Table, frozen=True):
    joint: Name
    beyond_deg: Degrees = 15.0


class Task(Table, frozen=True):
    success: Success
    rewards: tuple[Reward, ...]
    episode_s: Annotated[float, Meta(ge=0.1, le=600)] = 10.0
    start_upright: StartUpright | None = None
    end: End | None = None
    mirror: bool = False
    solved_rms_duty: Duty = 1.0

    def __post_init__(self) -> None:
        if not 0 < len(self.rewards) <= 64:
            raise ValueError("give between 1 and 64 rewards")
        if self.success.from_s >= self.episode_s:
            raise ValueError("success.from_s must come before the end of episode_s")
        start, end = self.start_upright, self.end
        if start and end and start.joint == end.joint and start.within_deg >= end.beyond_deg:
            raise ValueError("it would end as it starts; make end.beyond_deg the larger angle")
