"""Any board with an Arduino core as a target. What cannot be checked here, the board checks."""

from dataclasses import replace
from pathlib import Path

from firmware_protocol.protocol.wiring import PrintedPin, Wiring, WiringError
from firmware_protocol.targets.arduino import cores, own_code, toolchain
from firmware_protocol.targets.arduino.budget import PortOnAvrBudget, WideBudget
from firmware_protocol.targets.arduino.pins_header import pins_header, slots_per_ms
from firmware_protocol.targets.avr.chips import CHIPS
from firmware_protocol.targets.avr.target import AvrTarget, check_addresses
from firmware_protocol.targets.budget import Budget
from firmware_protocol.targets.target import Image, MissingTool, Target

_ESP32_NEVER = dict.fromkeys(range(6, 12), "serves the flash memory")
_ESP32_NEVER |= dict.fromkeys((1, 3), "carries the USB link")
_ESP32_NEVER |= {12: "stops the chip from booting if it is high"}
_ESP32_INPUTS = range(34, 40)
_ESP32_NOT_FOR_MOTORS = dict.fromkeys((0, 5, 14, 15), "rises or pulses at boot")
_ESP32_NOT_FOR_MOTORS |= dict.fromkeys(_ESP32_INPUTS, "is only an input")


class ArduinoTarget(Target):
    BOARDS, PORT = ("arduino",), "arduino"
    # Espressif, Raspberry Pi, ST, PJRC, Adafruit, Seeed, SparkFun, Pololu
    USB_VENDORS = (0x303A, 0x2E8A, 0x0483, 0x16C0, 0x239A, 0x2886, 0x1B4F, 0x1FFB)

    @property
    def _core(self) -> cores.Core:
        return cores.core_of(self.wiring.fqbn)

    @property
    def _on_known_avr(self) -> Wiring | None:
        """The same wiring for the AVR target, if that knows the board's pins."""
        board = cores.board_of(self.wiring.fqbn)
        known = self.wiring.fqbn.startswith("arduino:avr:") and board in CHIPS
        return replace(self.wiring, board=board) if known else None

    @property
    def max_rate_hz(self) -> int:
        return 500 if self._core == cores.AVR else 1000

    @property
    def native_usb(self) -> bool:
        return cores.has_native_usb(self.wiring.fqbn)

    @property
    def keeps_faults(self) -> bool:
        """The others write to flash, with their interrupts off for longer than a guard may wait."""
        return self._core == cores.AVR

    def check(self) -> None:
        check_addresses(self.wiring)
        for user, pin in self.wiring.uses():
            if pin.startswith("P") and self._core not in (cores.STM32, cores.UNKNOWN):
                raise WiringError(f"{user} is on {pin}, which is an STM32's name; give its number")
        if avr := self._on_known_avr:
            AvrTarget(avr).check()
            _check_interrupts(avr)
        elif cores.board_of(self.wiring.fqbn) in cores.CLASSIC_ESP32_BOARDS:
            _check_esp32(self.wiring)

    def edge_ceiling_per_s(self) -> int:
        steps = any(motor.driver.steps for motor in self.wiring.motors)
        slow = self._core == cores.AVR and cores.board_of(self.wiring.fqbn) not in ("uno", "nano")
        return self._core.edges_per_s // (3 if steps else 1) // (2 if slow else 1)

    def step_ceiling_per_s(self) -> int:
        return 1000 * (slots_per_ms(self.wiring) - 1)  # the spare slot makes up for a change of DIR

    def budget(self, period_ms: int, edges_per_s: float, steps_per_s: float) -> Budget:
        if self._core != cores.AVR:
            return WideBudget(self._core, self.wiring.title, period_ms)
        slots_per_s = 1000 * slots_per_ms(self.wiring)
        wiring = self._on_known_avr or replace(self.wiring, board="uno")  # the least of them
        return PortOnAvrBudget(wiring, period_ms, edges_per_s, slots_per_s)

    def own_files(self) -> dict[str, bytes]:
        return own_code.own_files(self.wiring)

    def pins_header(self) -> str:
        files = self.own_files()
        has_service = bool(self.wiring.custom) and own_code.mentions(files, "devices_loop")
        return pins_header(self.wiring, own_code.CORE_FILE in files, has_service)

    def compile(self, sources: Path) -> Image:
        return toolchain.compile_sketch(sources.parent, self.wiring)

    def upload(self, image: Image, port: str) -> None:
        if cli := toolchain.find_cli():
            toolchain.upload(cli, image, self.wiring.fqbn, port)
        elif avr := self._on_known_avr:
            AvrTarget(avr).upload(image, port)
        else:
            raise MissingTool(toolchain.NO_CLI)


def _check_interrupts(wiring: Wiring) -> None:
    """The AVR target would poll such a pin, which the port has no timer for."""
    chip, users = CHIPS[wiring.board], {pin: user for user, pin in wiring.uses()}
    for pin in (pin for pin in wiring.edge_pins if not chip.interrupts_on(pin)):
        usable = ", ".join(name for name in chip.pins if chip.interrupts_on(name) and name != "D13")
        raise WiringError(f"{users[pin]} is on {pin}, which has no interrupt; use one of {usable}")


def _check_esp32(wiring: Wiring) -> None:
    outputs = {pin for m in wiring.motors for driver in m.drivers for pin in driver.pins.values()}
    switches = {pin for _, pin, _ in wiring.switches()}
    for user, pin in wiring.uses():
        if isinstance(pin, PrintedPin) or not pin.startswith("D"):
            continue  # only the core knows its number
        number, reasons = int(pin[1:]), dict(_ESP32_NEVER)
        reasons |= _ESP32_NOT_FOR_MOTORS if pin in outputs else {}
        reasons |= dict.fromkeys(_ESP32_INPUTS, "has no pull-up") if pin in switches else {}
        if number >= _ESP32_INPUTS.stop or number in (20, 24, 28, 29, 30, 31):
            reasons[number] = "the chip lacks"
        if number in reasons:
            raise WiringError(
                f"{user} is on GPIO {number}, which {reasons[number]}; "
                "use one of 4, 13, 16 to 19, 21 to 23, 25 to 27, 32 and 33"
            )
