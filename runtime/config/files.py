"""TOML and JSON files that people write or mend, with errors that say how."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from runtime.config.tables import ConfigError, convert
from runtime.util import MIB, BadInput, one_line, read_text

MAX_SETTINGS_BYTES = 1 * MIB


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_SETTINGS_BYTES)
    # The parser's time grows with the square of a dotted key's length.
    if any(line.count(".") > 1000 for line in text.split("\n")):
        raise BadInput(f"{path} has a line with over 1,000 dots; is it the right file?")
    # Python refuses to print a very long number, as an error message would.
    if re.search(r"(?<![\w.])\d[\w.]{1000}", text):
        raise BadInput(f"{path} has a number that is over the limit of 1,000 digits; mend it.")
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise BadInput(f"{path} is nested too deeply; is it the right file?") from error
    except ValueError as error:
        raise BadInput(f"{path}: {one_line(error)}; {_syntax_hint(text, error)}") from error


def _syntax_hint(text: str, error: ValueError) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1].split("#")[0] if place else ""
    if re.search(r"\d,\d", line):
        return "write decimals with a point, and no separator between thousands."
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return 'use straight quotes (").'
    if ";" in line:
        return "separate values with commas, and start comments with #."
    return "each line is a [table], a key = value, or a # comment."


def checked(path: Path, data: Any, kind: Any, known_format: int) -> Any:
    """The keys that a format has added must have defaults, which hold for the earlier ones."""
    found = data.get("format") if isinstance(data, dict) else None
    if isinstance(found, int) and not 1 <= found <= known_format:
        remedy = "upgrade Poise" if found > known_format else f"write format = {known_format}"
        raise BadInput(f"{path} has format {found}, and Poise reads {known_format}; {remedy}.")
    try:
        return convert(data, kind)
    except ConfigError as error:
        raise BadInput(f"{path}: {error}") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, MAX_SETTINGS_BYTES))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON ({one_line(error)}); mend or delete it.") from error
