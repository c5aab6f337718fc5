"""Whether an embedded policy fits a board, worked out with no compiler."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from firmware_protocol.onboard.law import Law
from firmware_protocol.onboard.program import STAGED_DELAY_MS, Program


class Shape(NamedTuple):
    """All that a program's cost depends on, beside the wiring."""

    widths: Sequence[int]  # the inputs, then each layer
    channels: int
    depth: int
    goals: int
    law: Law | None = None  # in place of the layers
    staged: bool = False

    @classmethod
    def of(cls, program: Program) -> "Shape":
        sizes = len(program.channels), program.depth, len(program.goals)
        return cls(program.widths, *sizes, program.law, program.delay_ms >= STAGED_DELAY_MS)

    @property
    def weights(self) -> int:
        """Or as many as would cost what its law does."""
        if self.law:
            return sum(self.law.costs_in_weights)
        return sum(inputs * outputs for inputs, outputs in pairwise(self.widths))


class Budget(ABC):
    @abstractmethod
    def step_ms(self, shape: Shape) -> float:
        """At worst, of the step or of its longest stage."""

    @abstractmethod
    def problems(self, shape: Shape) -> Iterator[str]:
        """Each way in which a policy of this shape does not fit."""

    @abstractmethod
    def overflows(self, flash_bytes: int, ram_bytes: int) -> Iterator[str]:
        """Likewise by the compiler's own figures, which `problems` should have foreseen."""

    def largest_hidden(self, shape: Shape) -> tuple[int, int] | None:
        """The widest two hidden layers that fit between this shape's inputs and outputs."""
        for width in range(64, 5, -1):
            hidden = width, 2 * width // 3
            widths = shape.widths[0], *hidden, shape.widths[-1]
            if not any(self.problems(shape._replace(widths=widths))):
                return hidden
        return None
