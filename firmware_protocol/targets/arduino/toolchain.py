"""Builds and uploads a sketch with arduino-cli. Debian's older arduino-builder can also build."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.targets.avr.toolchain import complaint, run_tool
from firmware_protocol.targets.target import Image, MissingTool, ToolError

BUILD_S, UPLOAD_S = 900, 300  # an ESP32's first build takes minutes
DEBIAN_HARDWARE = ("/usr/share/arduino/hardware", "/usr/share/arduino-builder")
NO_CLI = (
    "arduino-cli is neither on PATH nor in an Arduino IDE 2; install either, or use `--sketch` "
    "and upload from the IDE that you have"
)


def find_cli() -> Path | None:
    folders = os.pathsep.join(map(str, _ide_folders()))
    found = shutil.which("arduino-cli") or shutil.which("arduino-cli", path=folders)
    return Path(found) if found else None


def compile_sketch(sketch: Path, wiring: Wiring) -> Image:
    build, own = sketch.with_name("build"), wiring.folder and wiring.folder / "libraries"
    libraries = [str(own.absolute())] if own and own.is_dir() else []
    build.mkdir(exist_ok=True)
    if cli := find_cli():
        done = _with_cli(cli, sketch, build, libraries, wiring)
    elif builder := shutil.which("arduino-builder"):
        done = _with_builder(Path(builder), sketch, build, libraries, wiring.fqbn)
    else:
        raise MissingTool(NO_CLI)
    output = done.stdout + done.stderr
    if done.returncode:
        raise _failure(output, wiring, has_cli=bool(cli))
    files = {path.name: path.read_bytes() for path in build.iterdir() if path.is_file()}
    # Their wording depends on the user's language, and a Teensy has a report of its own.
    sizes = re.findall(r"(\d+) [^\d(]*\(\d+ ?%\)", output)
    sizes = sizes or re.findall(r"(?:FLASH: code|RAM1: variables):(\d+)", output)
    flash_bytes, ram_bytes, *_ = (*map(int, sizes), 0, 0)
    ours = [line for line in output.splitlines() if re.search(r"sketch[/\\]src.*warning:", line)]
    intel_hex = files.get(f"{sketch.name}.ino.hex", b"").decode("ascii")
    return Image(intel_hex, flash_bytes, ram_bytes, "\n".join(ours), files)


def upload(cli: Path, image: Image, fqbn: str, port: str) -> None:
    device = os.path.realpath(port) if Path(port).is_symlink() else port
    with tempfile.TemporaryDirectory(prefix="poise-") as name:
        for file_name, content in image.files.items():
            Path(name, file_name).write_bytes(content)
        arguments = ["upload", f"--fqbn={fqbn}", f"--port={device}", f"--input-dir={name}"]
        done = run_tool(cli, [*arguments, "--verify"], Path(name), UPLOAD_S)
    if done.returncode:
        raise ToolError(
            f"arduino-cli could not flash {port} ({complaint(done.stdout + done.stderr)}); check "
            "board.fqbn and the cable, or put the board into its bootloader by hand"
        )


def _with_cli(
    cli: Path, sketch: Path, build: Path, libraries: list[str], wiring: Wiring
) -> subprocess.CompletedProcess[str]:
    """It installs the rig's libraries only if a header is missing, and so works offline."""
    arguments = ["compile", f"--fqbn={wiring.fqbn}", f"--build-path={build}", "--no-color"]
    arguments += [*(f"--libraries={folder}" for folder in libraries), str(sketch)]
    done = run_tool(cli, arguments, sketch, BUILD_S)
    if done.returncode and wiring.libraries and _missing_header(done.stdout + done.stderr):
        install = run_tool(
            cli, ["lib", "install", "--no-overwrite", *wiring.libraries], sketch, BUILD_S
        )
        if install.returncode:
            raise MissingTool(
                f"arduino-cli could not install board.libraries ({complaint(install.stderr)}); "
                "check their names in the IDE's Library Manager, and the network"
            )
        done = run_tool(cli, arguments, sketch, BUILD_S)
    return done


def _with_builder(
    builder: Path, sketch: Path, build: Path, libraries: list[str], fqbn: str
) -> subprocess.CompletedProcess[str]:
    sketchbook = Path.home() / "Arduino"
    if fqbn in ("arduino:avr:nano", "arduino:avr:mega"):  # it does not take a menu's default
        fqbn += ":cpu=atmega328" if fqbn.endswith("nano") else ":cpu=atmega2560"
    arguments = ["-compile", "-fqbn", fqbn, "-build-path", str(build), "-warnings", "all"]
    for flag, folders in (
        ("-hardware", [*DEBIAN_HARDWARE, sketchbook / "hardware"]),
        ("-libraries", [sketchbook / "libraries", *libraries]),
        ("-tools", [builder.parent]),
    ):
        arguments += [word for f in map(str, folders) if Path(f).is_dir() for word in (flag, f)]
    # Debian's Arduino core does not compile without this, whatever the sketch.
    arguments += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]
    return run_tool(builder, [*arguments, str(sketch / f"{sketch.name}.ino")], sketch, BUILD_S)


def _missing_header(output: str) -> str | None:
    found = re.search(r"fatal error: (\S+): No such file", output)
    return found and found[1]


def _failure(output: str, wiring: Wiring, has_cli: bool) -> ToolError:
    platform = ":".join(wiring.fqbn.split(":")[:2])
    if re.search(r"platform not installed|Unknown (package|platform)|is unknown", output, re.I):
        if not has_cli:
            return MissingTool(f"arduino-builder has no {wiring.title}, and {NO_CLI}")
        return MissingTool(
            f"the core {platform} is not installed; add it in the IDE's Boards Manager, or run "
            f"`arduino-cli core install {platform}`"
        )
    if re.search(r"Invalid FQBN|Unknown FQBN|resolving FQBN", output, re.I):
        return MissingTool(f"{complaint(output)}; find board.fqbn with `arduino-cli board listall`")
    if header := _missing_header(output):
        remedy = "name its library in board.libraries, or " * has_cli
        return MissingTool(
            f"no library has {header}; {remedy}put the library in the rig's `libraries` folder"
        )
    if pin := re.search(r"error: .([DA]\d+|P[A-K]\d+). was not declared", output):
        return MissingTool(f"the {wiring.title} has no pin {pin[1]}; give the pin's number")
    errors = re.findall(r"[^/\\\s]*(?:: error: |: undefined reference|: multiple def).*", output)
    return ToolError(f"the firmware does not build ({'; '.join(errors[:3]) or complaint(output)})")


def _ide_folders() -> Iterator[Path]:
    home, inner = Path.home(), "app/lib/backend/resources"
    programs = Path(os.environ.get("LOCALAPPDATA", home / "AppData/Local"), "Programs")
    flatpak = "flatpak/app/cc.arduino.IDE2/current/active/files"
    for folder in (
        programs, Path(os.environ.get("PROGRAMFILES", programs)), home, home / "Downloads",
        Path("/opt"), Path("/var/lib", flatpak), home / ".local/share" / flatpak,
    ):  # fmt: skip
        yield from sorted(folder.glob(f"[Aa]rduino*/resources/{inner}"), reverse=True)
    for folder in (home / "Applications", Path("/Applications")):
        yield from folder.glob(f"Arduino*.app/Contents/Resources/{inner}")
