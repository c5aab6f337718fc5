"""Numbers, times and headings, as people and programs spell them."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "-nan", "none", "null"}
LARGEST = 1e20  # a number beyond it is damage
# As a sketch prints one after a number.
UNIT = r"(?i:(?:[mc]?m|rad|deg(?:rees)?|°|v|%|[mu]?s|counts|ticks|rpm)(?:/s)?(?![\w:=]))"

_HEADING = re.compile(r"(.+?)\s*(?:\((.*)\)|\[(.*)\]|[_/ ]([^_/ ]+))")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?")
    for mark, other in (",.", ".,")
}
_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")  # a typeset minus, and full-width ones
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))")
_UNIT_AFTER = re.compile(rf"(?<=\d) ?({UNIT})\Z")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d)(?:[.,:](\d*))?(?: ?([AP])M)?", re.I)


def plain(heading: str) -> str:
    return " ".join(heading.casefold().split())


def split_unit(heading: str) -> tuple[str, str]:
    """`x (mm)`, `x [mm]` and `x_mm` all give x and mm."""
    match = _HEADING.fullmatch(plain(heading)[:200])
    return (match[1], match[2] or match[3] or match[4] or "") if match else (plain(heading), "")


def unit_after(text: str) -> str:
    return match[1] if (match := _UNIT_AFTER.search(text)) else ""


def number(text: str, thousands: str = "") -> float:
    """`thousands` is a mark known to group digits. Otherwise a lone comma is a decimal one."""
    text = text.replace(thousands, "") if thousands else text
    try:
        value = float(text)
    except ValueError:
        text = _digits(text)
        for mark, grouped in _GROUPED.items():
            if text.count(",") + text.count(".") > 1 and grouped.fullmatch(text):
                text = text.replace(mark, "")
        value = float(text.replace(",", "."))
    if not math.isfinite(value) or abs(value) > LARGEST:
        raise ValueError(text)
    return value


def is_number(text: str) -> bool:
    try:
        number(text)
    except ValueError:
        return False
    return True


def may_be_grouped(text: str, mark: str) -> bool:
    return bool(_GROUPED[mark].fullmatch(_digits(text)))


def decimal_marks(column: Iterable[str]) -> set[str]:
    """Those shown by numbers that can be read in only one way: 0.5 or 1,234,567, but not 1,234."""
    marks, texts = set(), [_digits(text) for text in column if is_number(text)]
    # Beside 999, 1,234 is the next thousand. So is 1.230, as what wrote 999 would drop its 0.
    has_whole = any(re.fullmatch(r"[-+]?[1-9]\d\d", text) for text in texts)
    grouping = set()
    for text in texts:
        if not (used := re.findall("[,.]", text)):
            continue
        other = "." if used[0] == "," else ","
        if len(used) > 1:
            marks.add(other)
        elif not may_be_grouped(text, used[0]):
            marks.add(used[0])
        elif has_whole and (used[0] == "," or text.endswith("0")):
            grouping.add(other)
    return marks or grouping


def clock_s(text: str) -> float:
    if match := _CLOCK.fullmatch(text):
        hours = int(match[1] or 0)
        hours = hours % 12 + 12 * (match[5].upper() == "P") if match[5] else hours
        return 3600 * hours + 60 * int(match[2]) + float(f"{match[3]}.{match[4] or 0}")
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:  # whichever way round the date is, the time of day is enough
        if match := _CLOCK.search(text):
            return clock_s(match[0])
        raise
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _digits(text: str) -> str:
    text = text.strip().translate(_SIGNS)
    return _SPACED.sub("", _UNIT_AFTER.sub("", text))
