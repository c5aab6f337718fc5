"""What can be checked of a model without MuJoCo, which the lab laptop lacks."""

import hashlib
import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from runtime.rig.schema.settings import Settings
from runtime.rig.urdf import skeleton
from runtime.util import MIB, BadInput, read_text, suggestion

MAX_MODEL_BYTES = 8 * MIB
MAX_ELEMENTS, MAX_DEPTH = 20_000, 200
MAX_COPIES = 2_000  # MuJoCo's time for them grows with their square
MAX_NUMBERS = 100_000_000
# Attributes whose product is a number of values that MuJoCo sets aside.
SIZES = {"texture": ("width", "height"), "hfield": ("nrow", "ncol"), "numeric": ("size",)}
SIZES |= {"size": ("nkey", "nuserdata", "nuser_body", "nuser_jnt", "nuser_geom", "nuser_site")}
COPYING = ("replicate", "composite", "flexcomp")


def check_model(path: Path, xml: str, settings: Settings) -> None:
    if (names := joint_names(check_size(path, xml))) is None:
        return
    for name in settings.joints:
        if name not in names:
            hint = suggestion(name, filter(None, names))
            raise BadInput(f"{path} has no joint {name!r}, which rig.toml names; {hint}")


def check_size(path: Path, xml: str) -> Element:
    """With the files that it includes and the copies that it asks for. Returns it parsed."""
    root = parse_model(path, xml)
    if root.tag != "mujoco":
        raise BadInput(f"{path} is neither MJCF nor URDF, which begin with <mujoco> and <robot>.")
    _Count(path).elements(root, path.parent, 0)
    return root


def joint_names(root: Element) -> list[str] | None:
    """None if only MuJoCo can tell which there are."""
    if any(root.find(f".//{tag}") is not None for tag in ("include", "attach", "replicate")):
        return None
    worlds = root.findall("worldbody")
    return [joint.get("name", "") for world in worlds for joint in world.iter("joint")]


def model_digest(path: Path, xml: str) -> str:
    """Changes with the model, but not with its comments, layout or colours."""
    elements = [
        (element.tag, sorted((k, v.split()) for k, v in element.items() if k != "rgba"))
        for element in _parsed(path, xml).iter()
    ]
    return hashlib.sha256(repr(elements).encode()).hexdigest()[:16]


def is_urdf(path: Path, xml: str) -> bool:
    return _parsed(path, xml).tag == "robot"


def parse_model(path: Path, xml: str) -> Element:
    """As MJCF. Of a URDF it has only the frames, joints and masses."""
    root = _parsed(path, xml)
    if root.tag != "robot":
        return root
    if "${" in xml or any(element.tag.startswith("xacro") for element in root.iter()):
        raise BadInput(f"{path} has xacro's macros; expand them with `xacro FILE > model.urdf`.")
    return skeleton(root)


def _parsed(path: Path, xml: str) -> Element:
    # MuJoCo allows "--" in comments, and blank lines before the declaration. Line numbers are kept.
    xml = re.sub(
        r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", lambda m: "\n" * m[0].count("\n"), xml, flags=re.S
    )
    if "<!ENTITY" in xml:
        raise BadInput(f"{path} declares XML entities, which MJCF doesn't have; remove them.")
    if xml.count("<") - xml.count("</") > MAX_ELEMENTS:
        raise _over(path, f"{MAX_ELEMENTS:,} elements")
    if re.match(r"\s*<robot", xml):  # MuJoCo knows no namespaces, so URDFs are lax with them
        xml = xml.replace("xmlns", "ns").replace(":", "_")
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise BadInput(f"{path} is not well-formed XML: {error}; mend it there.") from error


class _Count:
    def __init__(self, path: Path) -> None:
        self._path, self._written, self._copies, self._numbers = path, 0, 0.0, 0.0
        self._attachable = 0.0  # the elements of the largest model among the assets
        self._bytes = 0

    def elements(self, element: Element, folder: Path, depth: int) -> float:
        """How many it stands for. It raises as soon as a limit is passed."""
        self._written += 1
        self._numbers += _product(element, *SIZES.get(element.tag, ()))
        self._check(depth)
        size = 1.0
        if element.tag in ("include", "model"):
            size += self._included(element.get("file", ""), folder, depth)
        # Assets first, as the bodies attach them.
        for child in sorted(element, key=lambda child: child.tag == "worldbody"):
            size += self.elements(child, folder, depth + 1)
        whole = size * _product(element, "count") if element.tag in COPYING else size
        if element.tag == "model":
            self._attachable = max(self._attachable, size)
        elif element.tag == "attach":
            whole += self._attachable
        self._copies += whole - size
        self._check(depth)
        return whole

    def _included(self, name: str, folder: Path, depth: int) -> float:
        for path in (self._path.parent / name, folder / name):
            if name.lower().endswith((".xml", ".urdf", ".mjcf")) and path.is_file():
                xml = read_text(path, MAX_MODEL_BYTES)
                self._bytes += len(xml)
                return self.elements(parse_model(path, xml), path.parent, depth + 1)
        return 0  # the lab laptop can do without it, and MuJoCo will name it

    def _check(self, depth: int) -> None:
        for count, most, what in (
            (depth, MAX_DEPTH, "levels of nesting"),
            (self._written, MAX_ELEMENTS, "elements"),
            (self._copies, MAX_COPIES, "elements made by replicate, composite or attach"),
            (self._numbers, MAX_NUMBERS, "values in textures, height fields and user data"),
            (self._bytes, MAX_MODEL_BYTES, "bytes of included files"),
        ):
            if count > most:
                raise _over(self._path, f"{most:,} {what}")


def _product(element: Element, *keys: str) -> float:
    words = [word for key in keys for word in re.findall(r"\d+", element.get(key, ""))[:3]]
    return math.prod(min(max(float(word), 1.0), 1e18) for word in words)


def _over(path: Path, limit: str) -> BadInput:
    return BadInput(f"{path} is over the limit of {limit}; keep only the rig's own parts in it.")
