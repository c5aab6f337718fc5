"""Reads a rig folder: rig.toml, its model, and any calibration.json and identified.json."""

import logging
import os
from pathlib import Path

from msgspec import UNSET

from firmware_protocol.protocol.wiring import WiringError
from runtime.config import ConfigError, checked, read_json, read_toml
from runtime.rig import identified
from runtime.rig.board_setup import check_board
from runtime.rig.calibration import CALIBRATION_FILE, CALIBRATION_FORMAT, Calibration, parts_of
from runtime.rig.identified import IDENTIFIED_FILE, IDENTIFIED_FORMAT, Identified
from runtime.rig.mjcf import MAX_MODEL_BYTES, check_model
from runtime.rig.schema.settings import RIG_FORMAT, Rig, Settings
from runtime.rig.templates import TEMPLATES, template_names
from runtime.util import MIB, BadInput, read_text


def load_rig(rig: str | os.PathLike[str] | Rig) -> Rig:
    """Loads a rig folder, or the template of that name. Raises BadInput if it is unsound."""
    return rig if isinstance(rig, Rig) else load_layers(rig, calibration=True, identification=True)


def folder_of(rig: str | os.PathLike[str] | Rig) -> str:
    """For work that reads or writes the rig's own files."""
    return (rig.folder or rig.name) if isinstance(rig, Rig) else os.fspath(rig)


def load_layers(rig: str | os.PathLike[str], *, calibration: bool, identification: bool) -> Rig:
    """A command that measures a rig leaves out the files that it is about to replace."""
    folder = _folder(Path(rig))
    path = folder / "rig.toml"
    settings = checked(path, read_toml(path), Settings, RIG_FORMAT)
    calibrated, virtual = False, False
    files = _real_measurements(folder) or _measurements(folder)  # the two kinds are never mixed
    if calibration and folder / CALIBRATION_FILE in files:
        measured = read_calibration(folder / CALIBRATION_FILE, settings)
        settings, calibrated = measured.over(settings), measured.covers(settings)
        virtual = measured.virtual
    try:
        check_board(settings)
    except WiringError as error:
        raise BadInput(f"{path}: {error}") from error
    model = folder / settings.model
    model_xml = read_text(model, MAX_MODEL_BYTES)
    check_model(model, model_xml, settings)
    home = folder.resolve()
    loaded = Rig(home.name, settings, model_xml, calibrated, str(home), virtual=virtual or UNSET)
    if identification and folder / IDENTIFIED_FILE in files:
        return with_identified(loaded, folder / IDENTIFIED_FILE)
    return loaded


def as_real(rig: Rig) -> Rig:
    """Without whatever was measured on a virtual rig."""
    if not rig.virtual:
        return rig
    if not rig.folder:
        raise BadInput(f"This {rig.name} was measured on a virtual rig; name the rig's folder.")
    return load_layers(rig.folder, calibration=False, identification=False)


def is_from_virtual(path: Path) -> bool:
    """Of a calibration or a fit. One that is unmarked or damaged may be real, so it counts so."""
    try:
        return read_json(path).get("virtual") is True
    except (BadInput, AttributeError):
        return False


def refuse_virtual_in(folder: Path) -> None:
    """Call it before measuring a virtual rig for this folder."""
    # A damaged file may yet be mended, unless nothing of it is left.
    if real := [path for path in _real_measurements(folder) if "{" in read_text(path, MIB)]:
        raise BadInput(
            f"{real[0]} is a real rig's, and a virtual rig's measurements never replace or join "
            "those.\nUse a copy of the folder, with only its rig.toml and its model."
        )


def _measurements(folder: Path) -> list[Path]:
    return [
        path for name in (CALIBRATION_FILE, IDENTIFIED_FILE) if (path := folder / name).exists()
    ]


def _real_measurements(folder: Path) -> list[Path]:
    return [path for path in _measurements(folder) if not is_from_virtual(path)]


def names_rig(name: str | os.PathLike[str]) -> bool:
    try:
        _folder(Path(name))
    except (BadInput, OSError, ValueError):
        return False
    return True


def _folder(path: Path) -> Path:
    if path.name == "rig.toml" and path.is_file():
        return path.parent
    if (path / "rig.toml").exists():
        return path
    if str(path).lower() in template_names():
        return TEMPLATES / str(path).lower()
    raise BadInput(
        f"{path} is neither a folder with a rig.toml nor a template "
        f"({', '.join(template_names())}); make a rig with `poise init`."
    )


def read_calibration(path: Path, settings: Settings) -> Calibration:
    """Raises BadInput unless it can lie over these settings."""
    calibration = checked(path, read_json(path), Calibration, CALIBRATION_FORMAT)
    if calibration.parts != (parts := parts_of(settings)):
        # No error, as the folder must still serve to flash and calibrate.
        logging.getLogger(__name__).warning(
            f"Warning: {path} is of other kinds of sensors or motors than rig.toml now has, and is "
            "ignored.\nRun `poise calibrate` again."
        )
        return Calibration(CALIBRATION_FORMAT, virtual=calibration.virtual, parts=parts)
    try:
        calibration.over(settings)
    except ConfigError as error:
        raise BadInput(f"{path}: {error}\nMend it, or run `poise calibrate` again.") from error
    return calibration


def with_identified(rig: Rig, path: Path) -> Rig:
    estimates = checked(path, read_json(path), Identified, IDENTIFIED_FORMAT)
    if changed := list(identified.changes_since(estimates, rig)):
        # No error, as the folder must still serve to calibrate and record again.
        logging.getLogger(__name__).warning(
            f"Warning: {path} is stale and is ignored, as {' and '.join(changed[:3])} changed "
            "after it was written.\nRun `poise record` and `poise identify` again, or delete it."
        )
        return rig
    try:
        return identified.with_estimates(rig, estimates)
    except ValueError as error:
        raise BadInput(f"{path}: {error}.\nRun `poise identify` again, or delete it.") from error
