"""A program and a standalone board's configuration as C. All that reaches it is integers."""

from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from pathlib import Path
from textwrap import fill

import numpy as np
from msgspec.structs import astuple

from firmware_protocol.codegen.core_headers import constants_of, defines, header
from firmware_protocol.onboard import law as law_constants
from firmware_protocol.onboard import motion
from firmware_protocol.onboard import program as constants
from firmware_protocol.onboard.inference import SINES, IntegerPolicy
from firmware_protocol.onboard.law import Law
from firmware_protocol.onboard.program import ANGLE_PER_RAD, GOAL_SPEED, Program
from firmware_protocol.onboard.standalone import NO_MOTOR, Home, StandaloneConfig
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Message

CHECK_TICKS = 16
_POLICY = Path(__file__).parent.parent / "sketch/policy"

Nested = int | np.integer | Iterable["Nested"]


def shape_header(program: Program) -> str:
    """As much as the policy's callers need."""
    values = {
        "POISE_JOINTS": len(program.joints),
        "POISE_MOTORS": len(program.motors),
        "POISE_GOALS": len(program.goals),
        "POISE_PERIOD_MS": program.period_ms,
        "POISE_DELAY_MS": program.delay_ms,
        "POISE_STAGE_MS": constants.STAGE_MS * (program.delay_ms >= constants.STAGED_DELAY_MS),
        "POISE_GOAL_LAPSE_MS": constants.GOAL_LAPSE_MS,
        "POISE_FINGERPRINT": f"{program.fingerprint:#010x}UL",
    }
    return header("shape", defines(values))


def program_header(program: Program) -> str:
    weights = list(chain.from_iterable(chain.from_iterable(program.weights)))
    if program.law and program.law.swing:
        weights = list(chain.from_iterable(program.law.swing.table))
    counts, wanted = _check_inputs(program)
    policy = IntegerPolicy(program)
    duties = [policy.step([row], [wanted])[0] for row in counts]
    values = constants_of(constants, int)
    values |= {
        "DESIGNED": int(program.law is not None),
        "CHANNELS": len(program.channels),
        "DEPTH": program.depth,
        "INPUTS": len(program.inputs),
        "LAYERS": len(program.weights),
        "WIDEST": max(program.widths),
        "REPEAT": program.repeat,
        "LEVELS": len(program.levels[0]) if program.levels else 0,
        "STEPPED": int(program.rest_level is not None),
        "REST_LEVEL": program.rest_level or 0,
        "GOAL_STEP": program.goal_step,
        "CHECK_TICKS": CHECK_TICKS,
        "WEIGHTS_SUM": _checksum(weights),
    }
    tables: dict[str, Nested] = {
        "SINES": SINES,
        "JOINTS": program.joints,
        "MOTORS": program.motors,
        "GOALS": program.goals,
        "CHANNELS": program.channels,
        "INPUTS": program.inputs,
        "WIDTHS": program.widths,
        "WEIGHTS": weights,
        "BIASES": chain.from_iterable(program.biases),
        "LEVELS": program.levels,
        "CHECK_COUNTS": counts,
        "CHECK_DUTIES": duties,
    }
    lines = [*defines(values), *starmap(_table, tables.items())]
    return header("program", lines + (_law_lines(program.law) if program.law else []))


def _law_lines(law: Law) -> list[str]:
    values = constants_of(law_constants, int) | {"LAW_READINGS": len(law.readings)}
    values |= {"LAW_MEMORY": len(law.followed), "SWING_ROWS": 0}
    values |= {"LAW_LEAST_FIRMNESS": law.firmnesses[0], "LAW_MOST_FIRMNESS": law.firmnesses[1]}
    parts = {f"LAW_{key.upper()}": part for key, part in law._asdict().items() if key != "swing"}
    terms: list[tuple[int, int]] = []  # without the many weights that are zero
    for key in ("readings", "followed", "fresh", "wanted", "asking"):
        rows = parts[f"LAW_{key.upper()}"] = []
        for shift, bias, weights in getattr(law, key):
            own = [(register, weight) for register, weight in enumerate(weights) if weight]
            rows.append((shift, len(own), len(terms), bias))
            terms += own
    parts["LAW_TERMS"] = terms
    if swing := law.swing:
        values |= {"SWING_ROWS": len(swing.table), "SWING_ENTRIES": len(swing.entries)}
        values |= {"SWING_LEAST_PACE": swing.paces[0], "SWING_MOST_PACE": swing.paces[1]}
        parts |= {f"SWING_{key.upper()}": part for key, part in swing._asdict().items()}
        parts["SWING_ROWS"] = parts.pop("SWING_TABLE")
    values |= {name: part for name, part in parts.items() if isinstance(part, int)}
    tables = {name: part for name, part in parts.items() if not isinstance(part, int)}
    return [*defines(values), *starmap(_table, tables.items())]


def standalone_header(standalone: StandaloneConfig) -> str:
    values = dict(_in_integers(*constant) for constant in constants_of(motion).items())
    free = (each.home == Home.GRAVITY and each.motor == NO_MOTOR for each in standalone.mechanics)
    values |= {f"HOME_{home.name}": home.value for home in Home} | {
        "NO_MOTOR": NO_MOTOR,
        "ENDS": len(standalone.ends),
        "HELD": int(bool(standalone.upright)),
        "LINKS": int(sum(free) > 1),
        "MAX_RESETS": standalone.max_resets,
        "HOMING_MOVES": int(standalone.homing_moves),
        "ATTENDED": int(standalone.attended),
        "AUTOSTART": int(standalone.autostart),
    }
    tables: dict[str, Nested] = {
        "JOINT_CONFIGS": map(_fields, standalone.joints),
        "MOTOR_CONFIGS": map(_fields, standalone.motors),
        "GUARD_CONFIGS": map(_fields, standalone.guards),
        "SENSOR_CONFIGS": map(_fields, standalone.sensors),
        "STEPPER_CONFIGS": map(_fields, standalone.steppers),
        "IMU_CONFIG": _fields(standalone.imu) if standalone.imu else [],
        "RANGE_CONFIGS": map(_fields, standalone.ranges),
        "SERVO_CONFIGS": map(_fields, standalone.servos),
        "MECHANICS": standalone.mechanics,
        "ENDS": standalone.ends,
        "HELD": standalone.upright,
    }
    return header("standalone_config", [*defines(values), *starmap(_table, tables.items())])


def _in_integers(name: str, value: float) -> tuple[str, int]:
    if name.endswith(("_DUTY", "_DUTY_PER_S")):
        return name, round(FULL_DUTY * value)
    if name.endswith("_S"):
        return name.removesuffix("_S") + "_MS", round(1000 * value)
    if name.endswith("_RAD"):
        return name.removesuffix("_RAD") + "_ANGLE", round(ANGLE_PER_RAD * value)
    if name.endswith("_SHARE"):  # one part in so many
        return name.removesuffix("_SHARE") + "_PARTS", round(1 / value)
    return name, round(value)


def single_file(program: Program, notes: Sequence[str]) -> str:
    """The policy alone, for any C99 compiler. `notes` must hold none of a user's free text."""
    parts = [shape_header(program), (_POLICY / "policy.h").read_text(encoding="utf-8")]
    own, source = "law.h" if program.law else "network.h", (_POLICY / "policy.c").read_text("utf-8")
    source = source.replace(f'#include "{own}"', (_POLICY / own).read_text("utf-8"))
    parts += [program_header(program), source]
    lines = [line for part in parts for line in part.split("\n")]
    kept = [line for line in lines if not line.startswith(('#include "', "// Written by"))]
    return "\n".join([*(f"// {note}".rstrip() for note in notes), "", *kept])


def _check_inputs(program: Program) -> tuple[list[list[int]], list[int]]:
    """A growing sway, from where a policy is not saturated to where it is."""
    sources = len(constants.JOINT_SOURCES)
    spans = {channel.source: channel.span for channel in program.channels}
    strides = [spans.get(sources * j + sources - 1, GOAL_SPEED) for j in range(len(program.joints))]
    ticks = np.arange(CHECK_TICKS)[:, None]
    sway = (ticks / CHECK_TICKS) ** 3 * np.sin(0.4 * ticks * np.arange(1, len(strides) + 1))
    counts = np.rint(0.2 * np.array(strides) * sway + ticks % 2).astype(int).tolist()
    return counts, [goal.default for goal in program.goals]


def _checksum(weights: Iterable[int]) -> int:
    total = 0
    for weight in weights:
        total = (3 * total + weight) & 0xFFFF
    return total


def _fields(message: Message) -> list[Nested]:
    return [message.CODE, *astuple(message)]


def _table(name: str, values: Nested) -> str:
    text = fill(_braces(values), 98, initial_indent="    ", subsequent_indent="    ")
    return " \\\n".join([f"#define {name}_TABLE", *text.split("\n")])


def _braces(values: Nested) -> str:
    if isinstance(values, int | np.integer):
        return str(int(values))
    return "{" + ", ".join(map(_braces, values)) + "}"
