"""What a policy takes in and gives out. It is worked out from a task, and then stored with it."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from runtime.config import Config
from runtime.config.values import DeadBand, Duty, Name
from runtime.rig import Settings
from runtime.rig.schema.task import MAX_TICKS_AGO, Task

JOINT_KINDS = ("position", "sin", "cos", "speed")
GOAL_KINDS = ("goal", "goal_speed", "goal_error")
STEPS = 3  # down, stay and up


class Feature(Config, frozen=True):
    kind: Literal["position", "sin", "cos", "speed", "goal", "goal_speed", "goal_error", "action"]
    source: Name  # a joint, a goal or a motor, by its kind
    unit: str
    ticks_ago: Annotated[int, Meta(ge=0, le=MAX_TICKS_AGO)] = 0

    @property
    def name(self) -> str:
        """Such as `cart`, `pole.sin` and `drive.action[k-1]`."""
        kind, ago = "" if self.kind == "position" else f".{self.kind}", f"[k-{self.ticks_ago}]"
        return f"{self.source}{kind}{ago if self.ticks_ago else ''}"

    def __str__(self) -> str:
        ago = f", {self.ticks_ago} ticks ago" if self.ticks_ago else ""
        return f"the {self.kind} of {self.source}{ago}"


class Output(Config, frozen=True):
    motor: Name
    max_duty: Duty
    dead_band_duty: tuple[DeadBand, DeadBand]  # backwards, forwards


class PolicySpec(NamedTuple):
    features: tuple[Feature, ...]
    outputs: tuple[Output, ...]
    task: Task  # for its goals, action_repeat and duty levels

    @property
    def choices(self) -> int:
        """How many a motor has; 0 if its action is a real number."""
        return STEPS if self.task.stepped else len(self.task.duty_levels)

    @property
    def mirror_signs(self) -> list[float]:
        """What reversing every joint and motor does to each feature."""
        return [1.0 if feature.kind == "cos" else -1.0 for feature in self.features]

    def order_for(self, settings: Settings) -> list[int]:
        """Which output drives each motor, as a rig may list them in another order."""
        return [[output.motor for output in self.outputs].index(name) for name in settings.motors]

    def reordered(self, settings: Settings) -> "PolicySpec":
        return self._replace(outputs=tuple(self.outputs[i] for i in self.order_for(settings)))


def spec_of(settings: Settings, task: Task) -> PolicySpec:
    outputs = (Output(name, m.max_duty, m.dead_bands) for name, m in settings.motors.items())
    ages = [step * task.action_repeat for step in range(task.history + 1)]
    features = [replace(f, ticks_ago=age) for age in ages[:-1] for f in _of_joints(settings)]
    for name, goal in task.goals.items():
        features.append(Feature("goal", name, goal.unit))
        features.append(Feature("goal_speed", name, f"{goal.unit}/s".replace("/s/s", "/s^2")))
        features.append(Feature("goal_error", name, goal.unit.removesuffix("/s")))
    # Recent actions are still on their way to the motor, so the joints don't show them yet.
    features += [Feature("action", name, "1", age + 1) for name in settings.motors for age in ages]
    return PolicySpec(tuple(features), tuple(outputs), task)


def _of_joints(settings: Settings) -> list[Feature]:
    features = []
    for name, joint in settings.joints.items():
        if joint.travel or joint.is_pitch:
            features.append(Feature("position", name, joint.unit))
        elif joint.home != "none":  # a wheel's angle means nothing
            features += [Feature("sin", name, "1"), Feature("cos", name, "1")]
        features.append(Feature("speed", name, f"{joint.unit}/s"))
    return features
