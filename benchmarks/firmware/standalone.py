"""Policies from a bringup, run by an emulated board with nothing on its USB port.

Run from the repository's root: python -m benchmarks.firmware.standalone KIND BOARD RIG...

Each RIG is a folder that `benchmarks.rigs.bringup KIND` has kept, and BOARD is uno or nano. `poise
embed` makes the firmware, a hand centres the rig and presses the button, and the pole must stay up.
"""

import math
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.emulator.chip import Chip, flash_of
from benchmarks.harness.firmware.unattended import BUTTON
from benchmarks.harness.plants.rig import HardRig
from benchmarks.harness.rigs import last_json, poise
from benchmarks.harness.scoring import print_heading, print_row
from benchmarks.rigs.bringup import KINDS
from firmware_protocol.protocol.messages import START_BIT
from firmware_protocol.reference.board import Sample
from runtime import load_rig
from runtime.rig.board_setup import wiring_of

PRESSED_MS, RUN_MS, UPRIGHT_RAD = range(6000, 6200), 80_000, math.radians(15)


class ButtonRig(HardRig):
    def _sample(self) -> Sample:
        sample = super()._sample()
        return sample._replace(inputs=sample.inputs | START_BIT * (self.now_ms in PRESSED_MS))


def row(kind: str, board_type: str, kept: Path, folder: Path) -> list[object]:
    toml, image = shutil.copytree(kept / "rig", folder / "rig") / "rig.toml", folder / "rig.hex"
    for old, new in (BUTTON | {'"uno"': f'"{board_type}"'}).items():
        toml.write_text(toml.read_text().replace(old, new))
    made = last_json(poise("embed", kept / "run", "--rig", toml, "--hex", image, "--json").stdout)
    if made.get("error"):
        return [kept.name, made["error"]]
    chip, wiring = (
        Chip("atmega328p", flash_of(image.read_text())),
        wiring_of(load_rig(toml).settings),
    )
    truth, board = KINDS[kind][0](int(kept.name.removesuffix("-lqg"))), EmulatedBoard(wiring, chip)
    rig, upright_ms = ButtonRig(folder / "truth", truth, board=lambda wiring, boot: board), 0
    rig.operator.ask("slide", rig.plant.joints[0], "centre")
    for _ in range(RUN_MS):
        rig.step()
        rig.read()
        is_upright = abs(math.remainder(rig.plant.positions[0, 1], math.tau)) < UPRIGHT_RAD
        upright_ms = (upright_ms + 1) * is_upright
    spare_bytes = 2048 - made["ram_bytes"] - chip.counters.stack_bytes
    sizes = f"{made['flash_bytes']:,}", spare_bytes, f"{chip.counters.longest_step_cycles:,}"
    return [kept.name, f"{made['success_rate']:.1%}", *sizes, f"{upright_ms / 1000:.0f}"]


def main(kind: str, board_type: str, *rigs: str) -> None:
    sizes = "Flash, bytes", "Spare RAM, bytes", "Longest step, cycles"
    print_heading("Rig", "Success in integers", *sizes, f"Upright, of {RUN_MS // 1000} s")
    for kept in rigs:
        with tempfile.TemporaryDirectory() as folder:
            print_row(*row(kind, board_type, Path(kept), Path(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
