"""The lines of a text log as cells, without whatever a terminal has put before them."""

import csv
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from runtime.recording.cells import UNIT, is_number
from runtime.util import MIB, BadInput, read_text

MAX_LOG_BYTES = 128 * MIB
MAX_LINES = 2_000_000
MAX_CELLS = 30_000_000
MAX_COLUMNS = 2_000
MAX_LINE_CHARACTERS = 100_000
SAMPLED_LINES, SAMPLED_CELLS = 300, 40
DELIMITERS = "\t,;| "
USUAL_SHARE = 0.1  # of the commonest shape of line; a rarer shape is a message, or damage
NUL = "\0"  # no text holds it, so it can stand between cells
JUNK = "\N{REPLACEMENT CHARACTER}"

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_TIME = r"(?>(?:[\d/.-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?(?: [AP]M)?)"
# In brackets, or as Python prints the bytes that it read.
_WRAPPED = re.compile(r"^(?:[<(\[]|b')([^<>()\[\]'\\]*)(?:[>)\]]|(?:\\[rn])*')\Z")
_LABELLED = re.compile(
    r"(?<![^\s,;|>{])\"?([^\W\d][^,;|:=\t\"]{0,40}?)\"? {0,9}[:=]\s*"
    rf"\"?((?:[^\s,;|\"}}]|(?<=\d),(?=\d))+(?: {UNIT})?)"
)


class Lines(NamedTuple):
    rows: list[str]  # one for each line, with NUL between its cells
    stamps: list[str]  # a terminal's, likewise; none if it wrote none
    labels: list[str]  # the headings, if each value bears its own


def read_lines(path: Path, max_lines: int) -> Lines:
    text = read_text(path, MAX_LOG_BYTES).rstrip("\0\x1a")  # a power cut leaves zeros
    if text.count("\n") > max_lines or max(map(text.count, DELIMITERS)) > MAX_CELLS:
        raise too_large(path, max_lines)
    rows = [line.strip(NUL).replace(NUL, JUNK) for line in _COLOUR.sub("", text).split("\n")]
    del text
    if len(longest := max(rows, key=len)) > MAX_LINE_CHARACTERS:
        raise BadInput(
            f"{path}, line {rows.index(longest) + 1}: it is over the limit of "
            f"{MAX_LINE_CHARACTERS:,} characters; a log has a line for each sample."
        )
    some = sampled([line for line in rows if line])
    if 2 * sum(JUNK in line for line in some) > len(some):
        raise BadInput(f"{path} is not a text file; check the baud rate, or save the log as CSV.")
    if 2 * sum(bool(_WRAPPED.fullmatch(line)) for line in some) > len(some):
        rows, some = ([_WRAPPED.sub(r"\1", line) for line in each] for each in (rows, some))
    some = [line[:1000] for line in some]
    # A space must do clearly better, as it also stands inside dates and grouped numbers.
    delimiter = max(DELIMITERS, key=lambda each: _merit(some, each) * (0.6 if each == " " else 1))
    labels = _labels([_prefix(NUL).sub("", line) for line in some], delimiter)
    prefix, stamps = _prefix(NUL if labels else delimiter), []
    if 2 * sum(bool(prefix.match(line)) for line in some) > len(some):
        for index, line in enumerate(rows):
            match = prefix.match(line)
            stamps.append(match["stamp"] or "" if match else "")
            rows[index] = match["quote"] + line[match.end() :] if match else line
    if len(labels) * len(rows) > MAX_CELLS:
        raise too_large(path, max_lines)
    for index, line in enumerate(rows):
        rows[index] = _labelled_row(line, labels) if labels else _row(line, delimiter)
    if delimiter == "\t" and not labels and _is_lined_up(rows):
        rows = [NUL.join(filter(str.strip, row.split(NUL))) for row in rows]
    return Lines(rows, [s.strip("[]") for s in stamps] if any(stamps) else [], labels)


def sampled(rows: list[str]) -> list[str]:
    return rows[:: len(rows) // SAMPLED_LINES + 1 | 1]  # odd, as two kinds of row may alternate


def too_large(path: Path, max_lines: int = MAX_LINES) -> BadInput:
    limit = f"{max_lines:,} lines, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
    return BadInput(f"{path} is over the limit of {limit}; keep a part of it.")


def _prefix(delimiter: str) -> re.Pattern[str]:
    """A time that the delimiter follows is a column. Any other is a terminal's stamp."""
    apart = rf"(?: *-?>|:(?= )|(?! *{re.escape(delimiter)})(?=\s))"
    stamp = rf"(?P<stamp>\[[^\]]{{0,40}}\d\](?!{re.escape(delimiter.strip() or NUL)})|{_TIME})"
    tags = [r"[A-Za-z]\w{0,20}: *", r"[A-Za-z][\w ()]{0,30}: +"]  # as in `DATA: 1,2,3`
    tags += [r"\d+\.\d+\t"] * (delimiter in ",;|")  # the seconds since the capture began
    tag = "" if delimiter == NUL else f"(?:{'|'.join(tags)})?"
    return re.compile(rf"^(?P<quote>\"?)(?:{stamp}(?:(?<=\]):?|{apart})\s?)?{tag}(?<=[^\"])")


def _merit(lines: list[str], delimiter: str) -> float:
    """The right delimiter yields the most numbers, and among equals the least else."""
    prefix = _prefix(delimiter)
    rows = (_row(prefix.sub(r"\g<quote>", line), delimiter) for line in lines)
    cells = [cell for row in rows for cell in row.split(NUL)[:SAMPLED_CELLS]]
    return sum(1 if is_number(cell) else -0.01 for cell in cells if cell.strip())


def _row(line: str, delimiter: str) -> str:
    """A line at a time, so that a stray quote cannot swallow those after it."""
    if delimiter == " ":
        line = " ".join(re.sub(r"^\s*([#%])\s+", r"\1", line).split())
    if '"' not in line:
        return line.replace(delimiter, NUL)
    return NUL.join(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))


def _is_lined_up(rows: list[str]) -> bool:
    """Whether extra tabs stand between the cells: the lines agree in width only without them."""
    shapes: dict[bool, Counter[tuple[int, int]]] = {False: Counter(), True: Counter()}
    for row in (*rows[:SAMPLED_LINES], *sampled(rows)):
        filled = list(filter(str.strip, row.split(NUL)))
        shapes[any(map(is_number, filled[:3]))][len(filled), row.count(NUL)] += bool(filled)
    headers, numeric = shapes[False], shapes[True]
    usual = max(numeric, key=numeric.__getitem__, default=(0, 0))[0]
    alike = {shape: n for shape, n in numeric.items() if shape[0] == usual}
    widths = {shape for shape in (*headers, *alike) if shape[0] == usual}
    agree = sum(alike.values()) > (1 - USUAL_SHARE) * numeric.total()
    return agree and len(widths) > 1 and any(filled == usual for filled, _ in headers)


def _labels(lines: list[str], delimiter: str) -> list[str]:
    """The usual ones, if most of the numbers are written as `name:value` or `name=value`."""
    pairs = [_pairs(line) for line in lines]
    counts = Counter(label for found in pairs for label in found)
    labelled = sum(is_number(value) for found in pairs for value in found.values())
    others = [
        _LABELLED.sub("", line) if len(found) > 1 else line
        for line, found in zip(lines, pairs, strict=True)
    ]
    if not labelled or labelled < _merit(others, delimiter) / 1.5:
        return []
    return [label for label, n in counts.items() if n >= USUAL_SHARE * max(counts.values())]


def _pairs(line: str) -> dict[str, str]:
    """What stands before the first label, such as a bare time, has the label 1."""
    pairs = _LABELLED.findall(line := line.lower())
    bare = line[: line.find(pairs[0][0])].strip(" \t,;|") if pairs else ""
    found = dict([("1", bare), *pairs] if is_number(bare) else pairs)
    return found if len(found) >= len(pairs) else {}  # two rows have run together


def _labelled_row(line: str, labels: list[str]) -> str:
    found = _pairs(line)
    if found.keys().isdisjoint(labels):
        return line
    return NUL.join(found.get(label, "") for label in labels)
