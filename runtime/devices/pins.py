"""Pins, as rig.toml gives them."""

import re
from typing import Annotated

from msgspec import Meta

from firmware_protocol.protocol.wiring import PrintedPin

_PIN = Meta(
    pattern=r"(?i)^(|A|D|GP|GPIO|IO|P[A-K])[0-9]{1,2}\Z",
    description='a pin, such as 7, "A0" or "PB6"',
)
Pin = Annotated[int, Meta(ge=0, le=99)] | Annotated[str, _PIN]


def pin_name(pin: int | str) -> str:
    """As printed on the board: "D7", "A0", "PB6"."""
    prefix, number = re.split(r"(\d+)", str(pin).upper())[:2]
    if prefix == "D":
        return PrintedPin(f"D{int(number)}")
    return f"{prefix if prefix.startswith(('A', 'P')) else 'D'}{int(number)}"
