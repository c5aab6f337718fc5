"""The C++ that a user keeps in the rig's folder: devices.cpp, core.h and any headers."""

import codecs
import re

from firmware_protocol.protocol.wiring import JointWiring, MotorWiring, Wiring
from firmware_protocol.targets.target import MissingTool

DEVICES_FILE, CORE_FILE = "devices.cpp", "core.h"
MAX_FILE_BYTES = 1 << 22


def own_files(wiring: Wiring) -> dict[str, bytes]:
    """Raises MissingTool if a custom device lacks a function."""
    paths = [*wiring.folder.glob("*.h")] if wiring.folder else []
    if wiring.custom and wiring.folder and (wiring.folder / DEVICES_FILE).is_file():
        paths.append(wiring.folder / DEVICES_FILE)
    files = {}
    for path in paths:
        try:
            with path.open("rb") as file:
                code = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise MissingTool(f"{path} cannot be read ({error.strerror})") from error
        if len(code) > MAX_FILE_BYTES or b"\0" in code:
            raise MissingTool(f"{path} is not a text of up to 4 MiB; save it as UTF-8")
        # A sketch's own files get Arduino.h unasked, and users expect that.
        files[path.name] = b"#include <Arduino.h>\n#line 1\n" + code.removeprefix(codecs.BOM_UTF8)
    wanted = [signature for device in wiring.custom for signature in _signatures(device)]
    if missing := [each for each in wanted if not mentions(files, re.split("[ (]", each)[1])]:
        lack = "lacks" if DEVICES_FILE in files else "is not in the rig's folder; write it, with"
        raise MissingTool(f"{DEVICES_FILE} {lack} {', '.join(f'`{each}`' for each in missing)}")
    return files


def mentions(files: dict[str, bytes], function: str) -> bool:
    code = re.sub(rb"//[^\n]*|/\*.*?(\*/|\Z)", b"", b"\n".join(files.values()), flags=re.DOTALL)
    return bool(re.search(rf"\b{function}\s*\(".encode(), code))


def _signatures(device: JointWiring | MotorWiring) -> list[str]:
    rest = ["read(int32_t &counts)"]
    if isinstance(device, MotorWiring):
        rest = ["write(int16_t duty)", "make_safe()"]
    return [f"bool {device.name}_{each}" for each in ("begin()", *rest)]
