"""Skips a test that needs the AVR tools where they are missing, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.harness.emulator.bootloader import ARDUINO_HARDWARE

INSTALL_LINE = (
    "sudo apt install gcc g++ gcc-avr avr-libc arduino-core-avr arduino-builder avrdude "
    "libsimavr-dev libelf-dev"
)


def require_tools():
    programs = ("gcc", "g++", "avr-gcc", "avrdude", "arduino-builder")
    files = ("/usr/include/simavr/sim_avr.h", "/usr/include/libelf.h", ARDUINO_HARDWARE / "arduino")
    missing = [name for name in programs if not shutil.which(name)]
    missing += [str(path) for path in files if not Path(path).exists()]
    if missing:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"missing {', '.join(missing)}; run `{INSTALL_LINE}`")
