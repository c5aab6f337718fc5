"""What the user may give in place of a design's defaults."""

import cmath
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from runtime.util import BadInput, spelled

MAX_LENGTH = 10_000
LARGEST = 1e12


@dataclass(frozen=True)
class Wishes:
    q: Sequence[complex] | None = None
    r: Sequence[complex] | None = None
    poles: Sequence[complex] | None = None
    gains: Sequence[complex] | None = None

    def __post_init__(self) -> None:
        if len(self.given) > 1 and self.given != ["q", "r"]:
            raise BadInput(f"{' and '.join(map(flag, self.given))} each set the gains; give one.")

    @property
    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def checked(self, key: str, names: Sequence[str]) -> np.ndarray:
        """One number for each of the names."""
        values = np.array(getattr(self, key), complex).ravel()
        if len(values) != len(names):
            raise BadInput(
                f"{flag(key)} has {len(values)} number{'s' * (len(values) != 1)}, but needs "
                f"{len(names)}: one for each of {', '.join(names)}."
            )
        if not (np.abs(values) < LARGEST).all():
            raise BadInput(f"{flag(key)} takes finite numbers, below {LARGEST:g}.")
        if key != "poles" and values.imag.any():
            raise BadInput(f"{flag(key)} takes real numbers.")
        return values if key == "poles" else values.real


def flag(key: str) -> str:
    return spelled(f"--{key}", key)


def parse_numbers(text: str, key: str) -> list[complex]:
    """As they are typed, or pasted from NumPy or MATLAB: 1,2 or [1 2] or -3+2i, -3-2i."""
    words = text.replace("\N{MINUS SIGN}", "-").lower()
    if len(words) > MAX_LENGTH:
        raise BadInput(f"{flag(key)} is over the limit of {MAX_LENGTH:,} characters.")
    words = re.sub(r"\s+", " ", words)
    words = re.sub(r" ?([-+]) ?(?=[\d.]+[ij]\b)", r"\1", words) if key == "poles" else words
    numbers = []
    for word in filter(None, re.split(r"[ ,;()\[\]]+", words)):
        try:
            numbers.append(complex(re.sub(r"i$", "j", word)))
        except ValueError:
            numbers.append(cmath.nan)
        if not cmath.isfinite(numbers[-1]):
            example = "-4,-5,-3+2j,-3-2j" if key == "poles" else "10,100,0.5,0"
            raise BadInput(f"Cannot read {word[:30]!r} in {flag(key)}; write it like {example}.")
    return numbers
