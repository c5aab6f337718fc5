"""Which column of another program's log is which, and what the user has said of their units."""

from collections.abc import Collection, Mapping

import numpy as np

from runtime.recording.cells import plain, split_unit
from runtime.recording.table import Table
from runtime.rig import Settings
from runtime.util import BadInput, suggestion
from runtime.util.arrays import Floats

TIME, NONE = "time", "none"
DIRECTION, REVERSE, ZERO = ".direction", ".reverse", ".zero"  # after a motor's name
TIME_HEADINGS = (TIME, "t", "timestamp", "seconds", "millis", "micros")
DIRECTION_HEADINGS = ("dir", "direction")


def parse_pairs(text: str, flag: str) -> dict[str, str]:
    """As given to --columns or --units."""
    pairs = {}
    for pair in filter(str.strip, text.split(",")):
        name, _, value = map(str.strip, pair.partition("="))
        if not name or not value:
            form = f"NAME={'UNIT' if flag == '--units' else 'HEADING'}"
            raise BadInput(f"Cannot read {pair!r} in {flag}; write {form},{form}.")
        if name in pairs:
            raise BadInput(f"{flag} gives {name} twice; keep one.")
        pairs[name] = value
    return pairs


def checked_names(
    pairs: Mapping[str, str], flag: str, settings: Settings, endings: Collection[str]
) -> dict[str, str]:
    """With the names spelled as in rig.toml. A motor's may have one of the endings."""
    names = [TIME, *settings.joints, *settings.motors]
    names += [motor + ending for motor in settings.motors for ending in endings]
    spelled = {name.lower(): name for name in names}
    for name in pairs:
        if name.lower() not in spelled:
            raise BadInput(f"{flag}: the rig has no {name!r}; {suggestion(name, names)}")
    return {spelled[name.lower()]: str(value) for name, value in pairs.items()}


def find_columns(table: Table, settings: Settings, given: Mapping[str, str]) -> dict[str, int]:
    """By name, for whatever has one."""
    usual: dict[str, Collection[str]] = {TIME: TIME_HEADINGS}
    usual |= {name: [name] for name in (*settings.joints, *settings.motors)}
    for motor in settings.motors:
        own = [f"{motor}{gap}{word}" for gap in "_ " for word in DIRECTION_HEADINGS]
        usual[motor + DIRECTION] = [*own, *DIRECTION_HEADINGS * (len(settings.motors) == 1)]
        usual[motor + REVERSE] = []
    found: dict[str, int] = {}
    for name, headings in usual.items():
        column = _named(table, name, given[name]) if name in given else _find(table, name, headings)
        if column in found.values() and name in given:
            raise BadInput("--columns gives one column for two things; give each its own.")
        if column is not None and column not in found.values():
            found[name] = column
    # Where nothing was said, a joint's column more likely has another name than is missing.
    missing = [name for name in settings.joints if name not in found]
    unsaid = given.keys().isdisjoint(settings.joints) and len(found) < table.width
    if missing and (unsaid or len(missing) == len(settings.joints)):
        name = missing[0]
        absent = f", or {name}={NONE} if it has none" * (len(settings.joints) > 1)
        raise no_column(table, name, f"name it with --columns {name}=HEADING{absent}.")
    return found


def command_of(table: Table, motor: str, found: dict[str, int], given: Mapping[str, str]) -> Floats:
    """With its sign. A column of directions that turns out not to be one leaves `found`."""
    values = table.numbers(found[motor])
    if motor + REVERSE in found:
        values = values - table.numbers(found[motor + REVERSE])
    if (name := motor + DIRECTION) not in found:
        return values
    if name not in given and (values < 0).any():
        del found[name]
        return values
    ways = table.levels(found[name])
    levels = np.unique(ways[np.isfinite(ways) & (np.abs(values) > 0)])
    if not (levels < 0).any():
        if len(levels) > 2:
            raise BadInput(
                f"{table.path}: column {table.heading(found[name])!r} has over two directions; "
                f"name another with --columns {name}=HEADING, or give {name}={NONE}."
            )
        ways = ways - (levels.mean() if len(levels) == 2 else -1)  # the fit finds which is which
    return np.where(values == 0, 0.0, np.abs(values) * np.sign(ways))


def no_column(table: Table, name: str, remedy: str) -> BadInput:
    shown = ", ".join(table.heading(column) for column in range(min(table.width, 20)))
    listed = "" if remedy.startswith("choose") else f"\nIts columns are {shown}."
    return BadInput(f"{table.path} has no column {name!r}; {remedy}{listed}")


def _named(table: Table, name: str, given: str) -> int | None:
    if (column := _find(table, name, [given])) is not None or plain(given) == NONE:
        return column
    if given.isascii() and given.isdigit() and len(given) < 9 and 0 < int(given) <= table.width:
        return int(given) - 1
    close = suggestion(given, [heading[:40] for heading in table.names[:20]])
    raise no_column(table, given, close if table.names else f"give a number up to {table.width}.")


def _find(table: Table, name: str, headings: Collection[str]) -> int | None:
    stems = [
        "" if unit in DIRECTION_HEADINGS else stem for stem, unit in map(split_unit, table.names)
    ]
    for wanted in map(plain, headings):
        for names in (table.names, stems):
            matches = [column for column, heading in enumerate(names) if heading == wanted]
            if len(matches) > 1:
                raise BadInput(
                    f"{table.path}: columns {matches[0] + 1} and {matches[1] + 1} could both be "
                    f"{name}; choose one, as in --columns {name}={matches[0] + 1}."
                )
            if matches:
                return matches[0]
    return None
