"""Which keys give which action. A key goes by pygame's name for it, such as `left` or `x`."""

import itertools
from collections.abc import Mapping, Set
from typing import Any

from gymnasium.spaces import Box, Discrete, Space

from runtime.util import BadInput

KeyMap = dict[frozenset[str], Any]
AXIS_KEYS = (("left", "right"), ("down", "up"), ("a", "d"), ("s", "w"))
CHOICE_KEYS = "1234567890qwertyuiopasdfghjklzxcvbnm"
_NAMES = {" ": "space", "\r": "return", "\t": "tab"}


def key_map(space: Space[Any], own: Mapping[Any, Any] | None) -> KeyMap:
    """`own` is what the environment's get_keys_to_action gives, if it has one."""
    if own:
        named = {
            frozenset(map(_name, k if isinstance(k, tuple) else [k])): a for k, a in own.items()
        }
        if named.get(frozenset("e")) == 0:  # Atari's key for doing nothing
            named[frozenset()] = named.pop(frozenset("e"))
        return named
    if isinstance(space, Discrete) and space.n <= len(CHOICE_KEYS):
        keys = AXIS_KEYS[0] if space.n == 2 else CHOICE_KEYS[: space.n]
        return {frozenset([key]): int(space.start) + n for n, key in enumerate(keys)}
    if isinstance(space, Box) and space.is_bounded() and space.low.size <= len(AXIS_KEYS):
        actions = {}
        for sides in itertools.product((None, 0, 1), repeat=space.low.size):
            pressed = {axis: side for axis, side in enumerate(sides) if side is not None}
            action = (space.low / 2 + space.high / 2).astype(space.dtype)
            for axis, side in pressed.items():
                action.flat[axis] = (space.low, space.high)[side].flat[axis]
            actions[frozenset(AXIS_KEYS[axis][side] for axis, side in pressed.items())] = action
        return actions
    raise BadInput(
        f"A keyboard is too small for the actions {str(space)[:80]}; add --random, or choose a "
        "few of them with a --wrapper."
    )


def action_for(held: Set[str], actions: KeyMap) -> Any:
    """That of the largest set of keys that are all held. None if there is no such set."""
    return actions.get(max((keys for keys in actions if keys <= held), key=len, default=None))  # type: ignore[arg-type]


def _name(key: int | str) -> str:
    key = key if isinstance(key, str) else chr(key)
    return _NAMES.get(key, key.lower())
