"""Checks on a public function's arguments, which at the command line click has made."""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from runtime.util.errors import BadInput, suggestion

AnyPath = str | os.PathLike[str]


def as_paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """One path stands for a list of one."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def one_of(name: str, word: str, choices: Iterable[str]) -> str:
    if (lowered := str(word).lower()) not in choices:
        raise BadInput(f"`{name}` cannot be {word!r}; {suggestion(lowered, choices)}")
    return lowered


def whole(name: str, number: int, least: int, most: int) -> int:
    if not isinstance(number, Integral) or not least <= number <= most:
        raise BadInput(f"`{name}` must be a whole number from {least} to {most:,}.")
    return int(number)
