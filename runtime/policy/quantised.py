"""The part of a policy file that `poise quantise` adds. Its SI units suit any encoder."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from firmware_protocol.onboard.law import Law
from runtime.config import Config
from runtime.config.values import Name, Share

Bound = Annotated[float, Meta(ge=-1e9, le=1e9)]


class FeatureRange(Config, frozen=True):
    """Of a feature, at any age: the values that become the inputs 0 and MAX_ACTIVATION."""

    kind: str
    source: Name
    low: Bound
    high: Bound

    def __post_init__(self) -> None:
        if self.low >= self.high:
            raise ValueError("a range is empty")


class IntegerLayer(Config, frozen=True):
    weights: list[list[int]]  # by neuron
    biases: list[int]


class IntegerNetwork(Config, frozen=True):
    ranges: tuple[FeatureRange, ...]
    layers: tuple[IntegerLayer, ...]
    delay_ms: Annotated[int, Meta(ge=0, le=49)]  # that the board waits, in place of a link
    law: Law | UnsetType = UNSET  # of a designed controller, whose inputs are the ranges in turn


class Quantised(Config, frozen=True):
    integers: IntegerNetwork
    original: int  # the CRC-32 of the file that it was made from
    distilled: bool
    duties: list[list[int]]  # that the integers give for the replay's counts
    # In closed loop, with the board's own delay, and on the same rigs.
    episodes: int
    success_rate: Share
    float_success_rate: Share
