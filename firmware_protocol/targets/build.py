"""The firmware for one wiring: as source files, as an image, or as an Arduino IDE sketch."""

import re
import shutil
import tempfile
from pathlib import Path

from firmware_protocol.codegen.core_headers import header, protocol_header, wiring_header
from firmware_protocol.codegen.policy_headers import program_header, shape_header, standalone_header
from firmware_protocol.onboard.program import Program
from firmware_protocol.onboard.standalone import StandaloneConfig
from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.targets.registry import check_wiring, target_of
from firmware_protocol.targets.target import Image

_SKETCH = Path(__file__).parents[1] / "sketch"


class SketchError(ValueError):
    """A sketch cannot be written to this folder."""


def write_sources(
    wiring: Wiring,
    folder: Path,
    program: Program | None = None,
    standalone: StandaloneConfig | None = None,
) -> None:
    """Fills a folder with the core, the target's port, the generated headers, any policy, and
    the user's own code."""
    check_wiring(wiring)
    target = target_of(wiring)
    parts = ["core", target.PORT, *["policy"] * bool(program), *["standalone"] * bool(standalone)]
    files = {
        path.relative_to(_SKETCH).as_posix(): path.read_text(encoding="utf-8")
        for part in parts
        for path in (_SKETCH / part).rglob("*.[ch]*")
    }
    for kind, devices in (("sensor", wiring.joints), ("actuator", wiring.motors)):
        headers = sorted({device.driver.header for device in devices} - {""})
        includes = [f'#include "../{target.PORT}/drivers/{name}"' for name in headers]
        files[f"generated/{kind}_drivers.h"] = header(f"{kind}_drivers", includes)
    files["generated/protocol.h"] = protocol_header()
    files["generated/wiring.h"] = wiring_header(wiring, bool(program), bool(standalone))
    files["generated/pins.h"] = target.pins_header()
    if program:
        files["generated/shape.h"] = shape_header(program)
        files["generated/program.h"] = program_header(program)
    if standalone:
        files["generated/standalone_config.h"] = standalone_header(standalone)
    contents = {name: text.encode() for name, text in files.items()}
    contents |= {f"rig/{name}": content for name, content in target.own_files().items()}
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def build_image(
    wiring: Wiring, program: Program | None = None, standalone: StandaloneConfig | None = None
) -> Image:
    with tempfile.TemporaryDirectory(prefix="poise-") as name:
        sources = Path(name, "poise/src")
        write_sources(wiring, sources, program, standalone)
        shutil.copyfile(_SKETCH / "sketch.ino", sources.with_name("poise.ino"))
        return target_of(wiring).compile(sources)


def write_sketch(wiring: Wiring, folder: Path) -> Path:
    """Writes or refreshes a folder that the Arduino IDE opens, and gives the file to open."""
    folder = folder.resolve()
    if not re.fullmatch(r"\w[\w.-]{0,62}", folder.name, re.ASCII):
        raise SketchError(
            f"the Arduino IDE does not open a sketch named {folder.name!r}; "
            "name the folder with letters, digits and underscores"
        )
    source, main_file = folder / "src", folder / f"{folder.name}.ino"
    is_ours = (source / "generated/pins.h").is_file()
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise SketchError(f"{folder} exists and is not a Poise sketch; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    # Moved into place whole, so that no sketch ever mixes two wirings.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        staging = Path(name)
        write_sources(wiring, staging / "new")
        (staging / "main").write_bytes((_SKETCH / "sketch.ino").read_bytes())
        if is_ours:
            source.rename(staging / "old")
        (staging / "new").rename(source)
        (staging / "main").replace(main_file)
    return main_file
