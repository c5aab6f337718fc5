"""`poise flash`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.targets.build import SketchError, build_image, write_sketch
from firmware_protocol.targets.registry import target_of
from firmware_protocol.targets.target import Image, MissingTool, ToolError
from runtime.link.ports import SerialPort, is_virtual, only_board, refuse_lookalike
from runtime.rig.board_setup import encoder_warnings, wiring_of
from runtime.rig.loader import load_layers
from runtime.sinks import LOG, Sink
from runtime.util import BadInput, Failure
from runtime.util.files import cannot_write, write_atomically


@dataclass
class FlashResult:
    """Which facts it has depends on what was asked for."""

    facts: dict[str, Any]
    lines: list[str] = field(default_factory=list)

    def summary(self) -> str:
        return "\n".join(self.lines)


def flash(
    rig_name: str, port: str | None, hex_path: Path | None, sketch: Path | None, sink: Sink = LOG
) -> FlashResult:
    rig = load_layers(rig_name, calibration=True, identification=False)
    wiring = wiring_of(rig.settings, rig.folder)
    for warning in encoder_warnings(rig.settings):
        sink.on_warning(warning)
    if port and (hex_path or sketch):
        sink.on_warning(f"--hex and --sketch only write files, so nothing is uploaded to {port}.")
    port = None if hex_path or sketch else usable_port(port, wiring)
    result = FlashResult({"board": wiring.board, "port": port, "hex": hex_path, "sketch": sketch})
    if sketch:
        try:
            main_file = write_sketch(wiring, sketch)
        except (SketchError, ToolError) as error:
            raise BadInput(f"Cannot write the sketch: {error}.") from error
        except OSError as error:
            raise cannot_write(sketch, error) from error
        result.lines.append(f"Wrote {main_file}; open it in the Arduino IDE.")
    if hex_path or port:
        if wiring.fqbn:
            sink.on_message(f"Building for the {wiring.title}...")
        with using_toolchain():
            deliver(build_image(wiring), wiring, result, sink)
    return result


def deliver(image: Image, wiring: Wiring, result: FlashResult, sink: Sink) -> None:
    """Writes or uploads an image, to the file or port that the result names, and notes it there."""
    usage = f"{image.flash_bytes:,} bytes of flash and {image.ram_bytes:,} of RAM"
    result.facts |= {"flash_bytes": image.flash_bytes, "ram_bytes": image.ram_bytes}
    if hex_path := result.facts["hex"]:
        ending, content = image.as_file()
        if ending != ".hex":  # which would mislead an uploader
            hex_path = result.facts["hex"] = hex_path.with_suffix(ending)
        write_atomically(hex_path, content)
        result.lines.append(f"Wrote {hex_path} for the {wiring.title}: {usage}.")
    if port := result.facts["port"]:
        sink.on_message(f"Uploading to {port}...")
        target_of(wiring).upload(image, port)
        done = "Flashed" if wiring.fqbn else "Flashed and verified"  # not every uploader can
        result.lines.append(f"{done} the {wiring.title} on {port}: {usage}.")


@contextmanager
def using_toolchain() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        kind = BadInput if isinstance(error, MissingTool) else Failure
        raise kind(f"Cannot flash: {error}.") from error


def usable_port(name: str | None, wiring: Wiring) -> str:
    if name and (is_virtual(name) or "://" in name):
        raise BadInput(f"{name} has no bootloader to flash; name a device from `poise ports`.")
    name = name or only_board()
    if not wiring.fqbn:
        refuse_lookalike(name)
    SerialPort(name, wiring.baud).close()  # says better than avrdude why a port will not open
    return name
