"""`poise flash` with a stand-in for arduino-cli, and with Debian's real arduino-builder."""

import json
import os
import sys

import pytest

from benchmarks.harness.emulator.bootloader import BootloaderPty, blank_chip
from benchmarks.harness.firmware.port import CUSTOM, DEVICES_CPP
from benchmarks.harness.firmware.wirings import board_keys
from benchmarks.harness.rigs import rig_folder
from firmware_protocol.targets.arduino import toolchain
from runtime.cli import main

PICO = "rp2040:rp2040:rpipico"
STAND_IN = """
import json, pathlib, sys
home, words = pathlib.Path(__file__).parent, sys.argv[1:]
flags = dict(word[2:].split("=", 1) for word in words if word.startswith("--") and "=" in word)
with (home / "calls").open("a") as calls:
    print(json.dumps(words), file=calls)
if words[0] == "lib":
    (home / "error").unlink()
elif (home / "error").exists():
    sys.exit((home / "error").read_text())
elif words[0] == "compile":
    assert pathlib.Path(words[-1], "src/arduino/main.cpp").is_file()
    pathlib.Path(flags["build-path"], "poise.ino.uf2").write_bytes(b"UF2")
    print("Der Sketch verwendet 61234 Bytes (2%) des Programmspeicherplatzes. Das Maximum: 2093056")
    print("Globale Variablen verwenden 9876 Bytes (3%) des dynamischen Speichers")
else:
    assert pathlib.Path(flags["input-dir"], "poise.ino.uf2").read_bytes() == b"UF2"
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Inside an IDE in the home folder. Gives its own folder."""
    folder = tmp_path / "arduino-ide_2.3.6_Linux_64bit/resources/app/lib/backend/resources"
    folder.mkdir(parents=True)
    (folder / "arduino-cli").write_text(f"#!{sys.executable} -S\n{STAND_IN}")
    (folder / "arduino-cli").chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    return folder


@pytest.fixture
def no_cli(avr_tools, monkeypatch):
    monkeypatch.setattr(toolchain, "find_cli", lambda: None)


def flash(folder, fqbn, *arguments, edits=None, code=None):
    rig_folder(folder / "rig", {'type = "uno"': board_keys(fqbn)} | (edits or {}))
    if code:
        (folder / "rig/devices.cpp").write_text(code, encoding="utf-8-sig", newline="\r\n")
    return main(["flash", str(folder / "rig"), *map(str, arguments)])


def calls(cli):
    return [json.loads(line) for line in (cli / "calls").read_text().splitlines()]


def test_the_ides_own_cli_builds_and_uploads(cli, tmp_path, capsys):
    controller, device = os.openpty()
    assert flash(tmp_path, PICO, "--port", port := os.ttyname(device), "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["flash_bytes"], result["ram_bytes"]) == (61234, 9876)
    assert calls(cli)[1][:3] == ["upload", f"--fqbn={PICO}", f"--port={port}"]
    os.close(controller), os.close(device)


def test_a_file_takes_the_ending_of_its_format(cli, tmp_path, capsys):
    assert flash(tmp_path, PICO, "--hex", tmp_path / "rig.hex") == 0
    assert (tmp_path / "rig.uf2").read_bytes() == b"UF2"
    assert "rig.uf2 for the rp2040" in capsys.readouterr().out


def test_missing_libraries_are_installed(cli, tmp_path):
    (cli / "error").write_text("devices.cpp:1:10: fatal error: SimpleFOC.h: No such file")
    edits = {"baud": 'libraries = ["Simple FOC"]\nbaud'}
    assert flash(tmp_path, PICO, "--hex", tmp_path / "rig.uf2", edits=edits) == 0
    assert calls(cli)[1] == ["lib", "install", "--no-overwrite", "Simple FOC"]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("Error during build: Platform 'rp2040:rp2040' not found: platform not installed",
         "arduino-cli core install rp2040:rp2040"),
        ("Invalid FQBN: board rp2040:rp2040:rpipico not found", "board listall"),
        ("a.cpp:1:10: fatal error: Foo.h: No such file or directory", "no library has Foo.h"),
        ("pins.h:9:7: error: 'D25' was not declared in this scope", "has no pin D25"),
    ],
)  # fmt: skip
def test_a_failed_build_says_what_is_missing(cli, tmp_path, capsys, error, message):
    (cli / "error").write_text(error)
    assert flash(tmp_path, PICO, "--hex", tmp_path / "rig.uf2") == 2
    assert message in capsys.readouterr().err


def test_a_sketch_needs_no_tool_and_holds_the_users_code(cli, tmp_path):
    sketch = tmp_path / "mine"
    assert flash(tmp_path, PICO, "--sketch", sketch, edits=CUSTOM, code=DEVICES_CPP) == 0
    assert "pole_read" in (sketch / "src/rig/devices.cpp").read_text(encoding="ascii")
    assert not (cli / "calls").exists()


def test_with_only_debians_tools_an_uno_is_flashed(no_cli, tmp_path, capsys):
    with BootloaderPty(blank_chip("optiboot")) as pty:
        assert flash(tmp_path, "arduino:avr:uno", "--port", pty.port) == 0
    assert "Flashed the arduino:avr:uno" in capsys.readouterr().out


def test_a_mistake_in_devices_is_given_with_its_line(no_cli, tmp_path, capsys):
    code, out = "\nint x = y;\n" + DEVICES_CPP, tmp_path / "rig.hex"
    assert flash(tmp_path, "arduino:avr:leonardo", "--hex", out, edits=CUSTOM, code=code) == 1
    assert "(devices.cpp:2:9: error: " in capsys.readouterr().err


def test_a_core_that_debian_lacks_needs_the_cli(no_cli, tmp_path, capsys):
    assert flash(tmp_path, PICO, "--hex", tmp_path / "rig.hex") == 2
    assert "arduino-cli is neither on PATH" in capsys.readouterr().err
