"""The board families. Each is named here, and nowhere else."""

from firmware_protocol.protocol.wiring import Wiring, WiringError
from firmware_protocol.targets.arduino.target import ArduinoTarget
from firmware_protocol.targets.avr.target import AvrTarget
from firmware_protocol.targets.target import Target

TARGETS: tuple[type[Target], ...] = (AvrTarget, ArduinoTarget)
BOARDS = {board: target for target in TARGETS for board in target.BOARDS}
# Boards that look like an Uno or a Nano, and have another chip: each one's name and fqbn, by its
# USB vendor and product.
LOOKALIKES = {
    (0x2341, product): (name, f"arduino:{board}")
    for name, board, products in (
        ("Uno R4 Minima", "renesas_uno:minima", (0x0069, 0x0369)),
        ("Uno R4 WiFi", "renesas_uno:unor4wifi", (0x1002, 0x006D)),
        ("Nano R4", "renesas_uno:nanor4", (0x0074, 0x0374)),
        ("Nano Every", "megaavr:nona4809", (0x0058,)),
        ("Leonardo", "avr:leonardo", (0x0036, 0x8036)),
        ("Micro", "avr:micro", (0x0037, 0x8037, 0x0237, 0x8237)),
    )
    for product in products
} | {(0x03EB, 0x2145): ("Uno WiFi Rev2", "arduino:megaavr:uno2018")}


def target_of(wiring: Wiring) -> Target:
    if wiring.board not in BOARDS:
        raise WiringError(f"there is no firmware for {wiring.board!r}; use {', '.join(BOARDS)}")
    return BOARDS[wiring.board](wiring)


def check_wiring(wiring: Wiring) -> None:
    """Raises WiringError, with the cause and the remedy, unless the board can be wired so."""
    wiring.check()
    target_of(wiring).check()
