"""What Poise needs of a family of boards."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.targets.budget import Budget

DRIVER_REMEDY = (
    "Plug the board in again. If its USB chip is a CH340, install version 3.5 of that chip's "
    "driver, since later ones fail with many clones"
)


class ToolError(RuntimeError):
    """A tool has failed. The message gives the cause and the remedy."""


class MissingTool(ToolError):
    """A tool is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Image:
    intel_hex: str  # empty if its toolchain makes none
    flash_bytes: int
    ram_bytes: int  # without the stack
    warnings: str
    files: Mapping[str, bytes] = field(default_factory=dict)  # all that an uploader may want

    def as_file(self) -> tuple[str, bytes]:
        """The whole program in one file, with the ending that says its format."""
        if self.intel_hex:
            return ".hex", self.intel_hex.encode("ascii")
        for ending in (".uf2", ".merged.bin", ".ino.bin"):
            for name in (name for name in self.files if name.endswith(ending)):
                return Path(name).suffix, self.files[name]
        raise ToolError("this board's core makes no single file; use `--sketch`, or upload it")


@dataclass(frozen=True)
class Target(ABC):
    """One board of the family, wired in one way."""

    BOARDS: ClassVar[tuple[str, ...]]  # as board.type names them
    USB_VENDORS: ClassVar[tuple[int, ...]]  # by which `poise ports` knows them
    PORT: ClassVar[str]  # the folder of sketch/ that joins the portable core to these chips

    wiring: Wiring

    @property
    def max_rate_hz(self) -> int:
        return 500

    @property
    def native_usb(self) -> bool:
        """The chip itself is on USB, so that baud means nothing. False if that is not known."""
        return False

    @property
    def keeps_faults(self) -> bool:
        """Whether a fault outlasts the power, as it must on a board that starts by itself."""
        return True

    def own_files(self) -> dict[str, bytes]:
        """The user's code, by file name. Raises ToolError if some is missing."""
        return {}

    @abstractmethod
    def check(self) -> None:
        """Raises WiringError, with the cause and the remedy, unless the board can be wired so."""

    @abstractmethod
    def edge_ceiling_per_s(self) -> int:
        """How many encoder edges a second, over all joints together, the board keeps up with."""

    @abstractmethod
    def step_ceiling_per_s(self) -> int:
        """How many pulses a second the board can give each of its steppers."""

    @abstractmethod
    def budget(self, period_ms: int, edges_per_s: float, steps_per_s: float) -> Budget:
        """What an embedded policy may cost."""

    @abstractmethod
    def pins_header(self) -> str:
        """The wiring, as its port's C sees it."""

    @abstractmethod
    def compile(self, sources: Path) -> Image:
        """`sources` is a sketch's `src` folder. Raises ToolError."""

    @abstractmethod
    def upload(self, image: Image, port: str) -> None:
        """Writes and verifies it. Raises ToolError."""
