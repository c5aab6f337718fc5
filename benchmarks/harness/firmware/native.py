"""The C core, compiled for the host under ASan and UBSan, as a twin of the Python board."""

import os
import struct
import subprocess
import tempfile
from itertools import zip_longest
from pathlib import Path

from benchmarks.harness.emulator.chip import Chip, flash_of
from firmware_protocol.reference.board import Board
from firmware_protocol.targets.build import write_sources

_FLAGS = ["-std=c99", "-pedantic", "-O1", "-Wall", "-Wextra", "-Werror"]
_FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
_AVR_FLAGS = ["-mmcu=atmega328p", "-std=gnu99", "-Os", "-flto", "-Wall", "-Wextra", "-Werror"]
WAITING_AT, WRITTEN_AT, HUNGRY_AT = 0x3E, 0x4A, 0x4B  # GPIOR0 to GPIOR2
INPUT_AT, OUTPUT_AT, PAGE = 0x600, 0x700, 255


class NativeTwin(Board):
    """A Python board that notes down each millisecond, so that the C core can be put through it."""

    def __init__(self, wiring, boot, program=None):
        super().__init__(wiring, boot, program)
        self._wiring, self._program = wiring, program
        self._script, self._transcript = bytearray(struct.pack("<H", boot)), bytearray()

    def exchange(self, sample, data):
        """One millisecond: a step, then these bytes. Gives what the board sent."""
        self.step(sample)
        self.receive(data)
        counts = list(sample.counts)
        for j in self._wiring.step_counted:  # which a port counts for the C core
            counts[j] = self._sample.counts[j]
        words = [*counts, *sample.encoder_errors, sample.inputs]
        self._script += struct.pack(f"<x{len(words)}H?", *(w & 0xFFFF for w in words), sample.imu)
        if imu := sample.imu:
            self._script += struct.pack("<6h2B", *imu.values, imu.fault, imu.identity)
        self._script += struct.pack("<H", len(data)) + data
        sent, outputs = self.transmit(), self.outputs
        self._transcript += sent + struct.pack(f"<{len(outputs)}i", *outputs) + bytes(self.holding)
        return sent

    def assert_c_agrees(self, on_avr=False):
        """With `on_avr`, also where an int has 16 bits."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_sources(self._wiring, folder, self._program)
            sources = [Path(__file__).with_suffix(".c"), *folder.glob("core/*.c")]
            arguments = ["-I", folder, *sources, *folder.glob("policy/*.c"), "-o", folder / "board"]
            for run in [_run_here, *[_run_on_avr] * on_avr]:
                pairs = enumerate(zip_longest(run(arguments, self._script), self._transcript))
                parting = next((at for at, (c, python) in pairs if c != python), None)
                assert parting is None, f"{run.__name__}: the transcripts part at byte {parting}"


def _run_here(arguments, script):
    subprocess.run(["gcc", *_FLAGS, *arguments], check=True)
    # The core allocates nothing, and the leak checker does not start in every container.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(arguments[-1:], input=script, capture_output=True, env=environment)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def _run_on_avr(arguments, script):
    subprocess.run(["avr-gcc", *_AVR_FLAGS, *arguments], check=True)
    subprocess.run(["avr-objcopy", "-Oihex", arguments[-1]], check=True)
    chip, said = Chip("atmega328p", flash_of(arguments[-1].read_text())), bytearray()
    memory, script = chip.registers, bytes(script)
    for _ in range(len(script)):
        chip.run(10_000)
        if not memory[WAITING_AT]:
            continue
        said += memory[OUTPUT_AT : OUTPUT_AT + memory[WRITTEN_AT]]
        if memory[HUNGRY_AT] and not script:
            break
        if memory[HUNGRY_AT]:
            page, script = script[:PAGE], script[PAGE:]
            memory[INPUT_AT : INPUT_AT + 1 + len(page)] = bytes([len(page)]) + page
        memory[WAITING_AT] = memory[HUNGRY_AT] = 0
    return said
