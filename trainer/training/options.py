"""What the user asks of a run: a TOML file, with flags or arguments over it."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from runtime.config import Config, ConfigError, convert, read_toml
from runtime.util import BadInput
from trainer.algorithms import AlgorithmName

SETTINGS_FORMAT = 1
MAX_ASSIGNMENT_LENGTH = 2000
Keys = dict[str, Any]
C = TypeVar("C", bound=Config)


class TrainOptions(Config, frozen=True):
    """The keys of the run itself. Those of its algorithm and environment stand beside them."""

    format: int = SETTINGS_FORMAT
    algo: AlgorithmName = "ppo"
    task: str | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    adaptive: bool = False
    hold_return: float | None = None
    hand_over: bool = False  # true for a new run on a rig; false for one that is older than it
    # These may change when a run is resumed.
    steps: Annotated[int, Meta(ge=1)] | None = None
    stop_at_return: float | None = None
    stop_episodes: Annotated[int, Meta(ge=2, le=10_000)] = 100
    processes: Annotated[int, Meta(ge=1, le=256)] = 1

    def __post_init__(self) -> None:
        if self.format != SETTINGS_FORMAT:
            raise ValueError(f"format is {self.format}, not {SETTINGS_FORMAT}; upgrade Poise")
        if self.hold_return == 0:
            raise ValueError("hold_return must not be zero, as shortfalls are shares of it")


def keys_of(settings: str | os.PathLike[str] | Mapping[str, Any] | None) -> Keys:
    found = read_toml(Path(settings)) if isinstance(settings, str | os.PathLike) else settings or {}
    keys = {str(key).lower(): value for key, value in found.items()}
    if len(keys) < len(found):
        raise BadInput("A setting is given twice, in different letter cases; keep one.")
    return keys


def given_keys(flags: Keys) -> Keys:
    """Without the flags that were left out."""
    keys = {k: v for k, v in flags.items() if v is not None and v is not False}
    if not 0 <= keys.get("seed", 0) < 2**32 or keys.get("steps", 1) < 1:
        raise BadInput("The seed must be from 0 to 2**32 - 1, and the steps 1 or more.")
    return keys | {name: int(keys[name]) for name in ("seed", "steps") if name in keys}


def picked(keys: Keys, kind: type[C]) -> C:
    """From those of the keys that are its own."""
    try:
        return convert({key: keys[key] for key in kind.__struct_fields__ if key in keys}, kind)
    except ConfigError as error:
        raise BadInput(f"In the settings, {error}") from error


def assigned(assignments: Iterable[str]) -> Keys:
    """Each is a line of TOML, in which a single word needs no quotes."""
    keys: Keys = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if value.lower() in ("true", "false"):
            value = value.lower()
        elif re.fullmatch(r"(?![\d_]+(e\d+)?$)\w+", value):
            value = f'"{value}"'
        try:
            if not equals or len(assignment) > MAX_ASSIGNMENT_LENGTH:
                raise ValueError
            keys = merged(keys, keys_of(tomllib.loads(f"{key} = {value}")))
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"Cannot read --set {assignment[:60]!r}; write it as in TOML, such as "
                'learning_rate=0.001 or "actor_hidden=[64, 64]".'
            ) from error
    return keys


def merged(under: Keys, over: Keys) -> Keys:
    """Tables are joined key by key. None stands for a flag that was not given."""
    result = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        if value is not None:
            result[key] = merged(under[key], value) if both_tables else value
    return result
