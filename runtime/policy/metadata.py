"""The policy file's one metadata entry: all that is needed to run the network on a rig."""

import json
from typing import Annotated, Any

import msgspec

from firmware_protocol.onboard.law import check_law
from firmware_protocol.onboard.program import JOINT_SOURCES, check_network
from runtime.config import Config, convert
from runtime.config.values import Name
from runtime.policy.drift_model import DriftModel, check_drift_models
from runtime.policy.quantised import IntegerNetwork, Quantised
from runtime.rig import Randomise, Rig
from runtime.signals.spec import GOAL_KINDS, Feature, Output, PolicySpec
from runtime.util import one_line

METADATA_KEY = "poise"
POLICY_FORMAT = 1
MAX_REPLAY_TICKS = 1000


class SelfCheck(Config, frozen=True):
    """Counts, tick by tick, and the duties that they gave, with each goal at its default."""

    counts: list[list[int]]
    duties: list[list[int]]


class PolicyMetadata(Config, frozen=True):
    format: int
    task: Name
    rate_hz: float
    features: tuple[Feature, ...]
    outputs: tuple[Output, ...]
    rig: Rig  # with the ranges of delay and physics that it was trained for
    replay: SelfCheck
    evaluation: dict[str, Any]
    provenance: dict[str, Any]
    widened: Randomise | None = None  # the ranges that adaptive randomisation reached
    quantised: Quantised | None = None
    motion: dict[Name, DriftModel] | None = None  # of each joint in training
    designed: IntegerNetwork | msgspec.UnsetType = msgspec.UNSET  # the controller, in integers

    @property
    def spec(self) -> PolicySpec:
        return PolicySpec(self.features, self.outputs, self.rig.settings.tasks[self.task])

    @property
    def longest_delay_s(self) -> float:
        return (self.widened or self.rig.settings.randomise).delay_s[1]

    def __post_init__(self) -> None:
        settings = self.rig.settings
        if self.task not in settings.tasks or self.rate_hz != settings.board.rate_hz:
            raise ValueError("its task or rate is not its rig's")
        if [output.motor for output in self.outputs] != list(settings.motors):
            raise ValueError("its outputs are not its rig's motors")
        if not self.features:
            raise ValueError("it has no features")
        for feature in self.features:
            if feature.kind == "action":
                known = feature.source in settings.motors and feature.ticks_ago > 0
            else:
                of_goal = feature.kind in GOAL_KINDS
                known = feature.source in (self.spec.task.goals if of_goal else settings.joints)
            if not known:
                raise ValueError(f"its rig cannot give {feature}")
        counts, duties = self.replay.counts, self.replay.duties
        if not (
            len(counts) == len(duties) <= MAX_REPLAY_TICKS
            and {len(row) for row in counts} == {len(settings.joints)}
            and {len(row) for row in duties} == {len(settings.motors)}
            and all(abs(value) < 2**31 for row in counts + duties for value in row)
        ):
            raise ValueError("its replay does not fit its rig")
        if self.motion:
            check_drift_models(self.motion, settings)
        for stored in (self.quantised.integers if self.quantised else None, self.designed):
            if stored:
                (self._check_law if stored.law else self._check_integers)(stored)

    def _check_law(self, stored: IntegerNetwork) -> None:
        assert stored.law
        check_law(stored.law, len(stored.ranges), len(self.outputs))
        known = {(kind, name) for kind in JOINT_SOURCES for name in self.rig.settings.joints}
        known |= {(kind, name) for kind in GOAL_KINDS for name in self.spec.task.goals}
        sources = {(each.kind, each.source) for each in stored.ranges}
        if not sources <= known or stored.layers or stored.delay_ms >= 1000 / self.rate_hz:
            raise ValueError("its integers do not fit its rig")

    def _check_integers(self, stored: IntegerNetwork) -> None:
        layers, choices = stored.layers, self.spec.choices or 1
        check_network(len(self.features), [x.weights for x in layers], [x.biases for x in layers])
        ranged = sorted((each.kind, each.source) for each in stored.ranges)
        if ranged != sorted({(feature.kind, feature.source) for feature in self.features}):
            raise ValueError("its integers do not fit its features")
        heads, period_ms = len(self.outputs) * choices, 1000 / self.rate_hz
        if len(layers[-1].biases) != heads or stored.delay_ms >= period_ms:
            raise ValueError("its integers do not fit its outputs and rate")


class GymMetadata(Config, frozen=True):
    """That of a policy for a Gymnasium environment, which no board could feed."""

    format: int
    gymnasium_ids: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    environment: dict[str, Any]  # how the trainer makes it
    evaluation: dict[str, Any]
    provenance: dict[str, Any]


def metadata_from_json(text: str) -> PolicyMetadata | GymMetadata:
    """Raises ValueError, with the cause and the remedy."""
    try:
        data = json.loads(text)
        found = data.get("format") if isinstance(data, dict) else None
        if found == POLICY_FORMAT:
            kind: Any = GymMetadata if "gymnasium_ids" in data else PolicyMetadata
            return convert(data, kind)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its metadata is damaged ({one_line(error)}); train it again") from error
    raise ValueError(f"it has format {found!r}, and Poise reads {POLICY_FORMAT}; upgrade Poise")
