"""The portable core's constants and message layouts, generated so that C cannot drift."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from types import ModuleType
from typing import Any

from firmware_protocol.protocol import framing, integers, messages
from firmware_protocol.protocol.codec import layout
from firmware_protocol.protocol.messages import EVERY_KIND, TO_BOARD, TO_HOST, Message, Request
from firmware_protocol.protocol.wiring import Estimate, Reading, Wiring
from firmware_protocol.reference import (
    angles,
    attitude,
    board,
    braking,
    dither,
    guards,
    ranging,
    reckoning,
    stepping,
)

_C_TYPES = {"b": "int8_t", "h": "int16_t", "i": "int32_t"}
_C_TYPES |= {code.upper(): f"u{name}" for code, name in _C_TYPES.items()}


def header(name: str, lines: list[str]) -> str:
    guard = f"POISE_{name.upper()}_H"
    opening = ["// Written by Poise. Do not edit.", f"#ifndef {guard}", f"#define {guard}"]
    return "\n".join([*opening, "", *lines, "", "#endif", ""])


def defines(values: Mapping[str, object]) -> list[str]:
    return [f"#define {name} {value}" for name, value in values.items()]


def each(name: str, arguments: Iterable[str]) -> str:
    """A macro that applies another to each of these lists of arguments."""
    return " \\\n    ".join([f"#define EACH_{name}(X)", *(f"X({a})" for a in arguments)])


def constants_of(module: ModuleType, kind: type = object) -> dict[str, Any]:
    return {name: v for name, v in vars(module).items() if name.isupper() and isinstance(v, kind)}


def wiring_header(wiring: Wiring, embedded: bool, standalone: bool) -> str:
    """As much of the wiring as the core needs to know."""
    driven = ", ".join(str(motor.joint) for motor in wiring.motors)
    readings = [joint.driver.reading for joint in wiring.joints]
    lines = [
        f"#define JOINTS {len(wiring.joints)}",
        f"#define MOTORS {len(wiring.motors)}",
        f"#define DRIVEN_JOINTS {{{driven}}}",
        "// A bit for each joint or motor of the kind.",
        f"#define ABSOLUTE_JOINTS {_mask(map(bool, readings))}",
        f"#define GAPPED_JOINTS {_mask(each == Reading.WIPER for each in readings)}",
        f"#define STEPPERS {_mask(motor.driver.steps for motor in wiring.motors)}",
        f"#define SERVOS {_mask(motor.driver.servo for motor in wiring.motors)}",
        *(
            f"#define {each.name}_JOINTS {sum(1 << j for j in wiring.estimated(each))}"
            for each in Estimate
            if each
        ),
        f"#define WIRING_FINGERPRINT {wiring.fingerprint:#010x}UL",
        f"#define SELF_TESTS {bool(wiring.fqbn):d}",
        f"#define EMBEDDED {embedded:d}",
        f"#define STANDALONE {standalone:d}",
    ]
    return header("wiring", lines)


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << bit for bit, flag in enumerate(flags))


def protocol_header() -> str:
    lines = ["#include <stdbool.h>", "#include <stdint.h>", "", '#include "wiring.h"', ""]
    lines += defines(_constants())
    for enum in (messages.Status, messages.Mode, messages.Fault, messages.Result):
        lines += _enum(enum)
    for kind in (Request, *EVERY_KIND):
        lines += _struct(kind)
    lines += _union("ToBoard", (Request, *TO_BOARD, messages.SelfTest))
    lines += _union("ToHost", (*TO_HOST, messages.Timing))
    lines += ["", "static inline uint8_t to_board_size(uint8_t code) {"]
    lines += [f"    if (code == {_code(k)}) return sizeof({k.__name__});" for k in TO_BOARD]
    lines += ["    if (SELF_TESTS && code == CODE_SELF_TEST) return sizeof(SelfTest);"]
    return header("protocol", [*lines, "    return 0;", "}"])


def _constants() -> dict[str, int]:
    constants: dict[str, int] = {}
    of_devices = angles, stepping, attitude, ranging, reckoning
    for module in (messages, framing, integers, guards, braking, dither, *of_devices, board):
        constants |= constants_of(module, int)
    return constants | {
        "SPEED_FILTER_SHIFT": integers.SpeedFilter.SHIFT,
        "SPEED_FILTER_MAX_STEP": integers.SpeedFilter.MAX_STEP,
        **{_code(kind): kind.CODE for kind in EVERY_KIND},
    }


def _enum(enum: type[IntEnum]) -> Iterator[str]:
    yield f"\ntypedef uint8_t {enum.__name__};"
    yield from (f"#define {enum.__name__.upper()}_{item.name} {item.value}" for item in enum)


def _struct(kind: type[Message]) -> Iterator[str]:
    yield "\ntypedef struct __attribute__((packed)) {\n    uint8_t code;"
    for field in layout(kind):
        length = f"[{field.per.upper()}]" if field.per else ""
        yield f"    {_C_TYPES[field.code]} {field.name}{length};"
    yield f"}} {kind.__name__};"


def _union(name: str, kinds: tuple[type[Message], ...]) -> Iterator[str]:
    yield "\ntypedef union {\n    uint8_t code;"
    yield from (f"    {kind.__name__} {_snake_case(kind)};" for kind in kinds)
    yield f"}} {name};"


def _code(kind: type[Message]) -> str:
    return f"CODE_{_snake_case(kind).upper()}"


def _snake_case(kind: type[Message]) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", kind.__name__).lower()
