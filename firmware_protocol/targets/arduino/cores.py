"""What Poise knows of each Arduino core, beside its header in sketch/arduino/cores."""

from typing import NamedTuple


class Core(NamedTuple):
    """Of its slowest common board. Only the AVR's figures are measured; the rest are cautious."""

    name: str
    clock_hz: int

    slots_per_ms: int  # of the timer, when it makes step pulses
    edges_per_s: int


AVR = Core("avr", 16_000_000, 20, 70_000)  # an Uno begins to lose edges at 86,000 a second
ESP32 = Core("esp32", 160_000_000, 40, 100_000)
RP2040 = Core("rp2040", 125_000_000, 25, 100_000)
STM32 = Core("stm32", 64_000_000, 25, 100_000)
TEENSY = Core("teensy", 72_000_000, 50, 200_000)
TEENSY_4 = TEENSY._replace(clock_hz=600_000_000, edges_per_s=1_000_000)
RENESAS = Core("renesas", 48_000_000, 20, 60_000)
SAMD = Core("samd", 48_000_000, 20, 60_000)
UNKNOWN = Core("", 48_000_000, 20, 60_000)

_BY_ARCHITECTURE = {core.name: core for core in (AVR, ESP32, RP2040, STM32, SAMD)}
_BY_ARCHITECTURE |= {"renesas_uno": RENESAS, "renesas_portenta": RENESAS}
# Of cores that also have boards with a USB bridge
_NATIVE_USB_BOARDS = ("leonardo", "micro", "a-star32u4", "minima", "nanor4", "nano_nora")
# Those with the original ESP32. Its header checks the pins of any that is not named here.
CLASSIC_ESP32_BOARDS = (
    "esp32", "esp32da", "esp32wrover", "esp32doit-devkit-v1", "nodemcu-32s", "lolin32",
    "d1_mini32", "featheresp32", "pico32",
)  # fmt: skip


def board_of(fqbn: str) -> str:
    return fqbn.split(":")[2].lower()


def core_of(fqbn: str) -> Core:
    vendor, architecture = fqbn.lower().split(":")[:2]
    if vendor == "teensy":  # which calls all its boards avr
        return TEENSY_4 if board_of(fqbn).startswith(("teensy4", "teensymm")) else TEENSY
    return _BY_ARCHITECTURE.get(architecture, UNKNOWN)


def has_native_usb(fqbn: str) -> bool:
    """Whether `Serial` is surely the chip's own USB."""
    core, board = core_of(fqbn), board_of(fqbn)
    always = core.name in ("rp2040", "teensy") or (core == SAMD and "zero_" not in board)
    chosen = any(option in fqbn for option in ("CDCOnBoot=cdc", "usb=CDCgen"))
    return always or chosen or board in _NATIVE_USB_BOARDS
