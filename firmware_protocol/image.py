"""Compiles the firmware for one wiring."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from firmware_protocol.chips import CHIPS, CLOCK_HZ
from firmware_protocol.onboard.program import Program
from firmware_protocol.onboard.routine import Routine
from firmware_protocol.sources import write_sources
from firmware_protocol.toolchain import ToolError, complaint, find_tool, run_tool
from firmware_protocol.wiring import Wiring

# Optimised as the Arduino IDE does it, so that a sketch built there keeps the same timing.
_FLAGS = ["-std=gnu99", "-Os", "-flto", "-Wl,--gc-sections", "-Wall", "-Wextra"]


@dataclass(frozen=True)
class Image:
    intel_hex: str
    flash_bytes: int
    ram_bytes: int  # without the stack
    warnings: str


def build_image(
    wiring: Wiring, program: Program | None = None, routine: Routine | None = None
) -> Image:
    with tempfile.TemporaryDirectory(prefix="poise-") as name:
        write_sources(wiring, Path(name), program, routine)
        return compile_sources(Path(name), wiring.board)


def compile_sources(folder: Path, board: str) -> Image:
    sources = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*.c"))
    target = [f"-mmcu={CHIPS[board].mcu}", f"-DF_CPU={CLOCK_HZ}UL"]
    warnings = _run("avr-gcc", [*target, *_FLAGS, *sources, "-o", "poise.elf"], folder)
    _run("avr-objcopy", ["-Oihex", "-j.text", "-j.data", "poise.elf", "poise.hex"], folder)
    sizes = _run("avr-size", ["poise.elf"], folder).splitlines()[1]
    code_bytes, data_bytes, zeroed_bytes = map(int, sizes.split()[:3])
    return Image(
        intel_hex=(folder / "poise.hex").read_text(encoding="ascii"),
        flash_bytes=code_bytes + data_bytes,
        ram_bytes=data_bytes + zeroed_bytes,
        warnings=warnings,
    )


def _run(name: str, arguments: list[str], folder: Path) -> str:
    tool = find_tool(name)
    done = run_tool(tool, arguments, folder)
    if done.returncode:
        raise ToolError(
            f"{tool} failed ({complaint(done.stderr)}); check that avr-libc is installed with it, "
            "or use `--sketch` and build in the Arduino IDE"
        )
    return done.stdout + done.stderr
