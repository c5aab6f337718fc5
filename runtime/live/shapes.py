"""A model's bodies and their simple shapes, read without MuJoCo, which the lab laptop lacks.

A body with no such shape, as one that is a mesh or comes from a URDF, is drawn as rods.
"""

import math
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from runtime.rig import Rig
from runtime.rig.mjcf import parse_model
from runtime.util.arrays import Floats

MAX_BODIES, MAX_SHAPES = 64, 16  # the second of each body
SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}  # how many numbers
ROD_SHARE = 0.03  # its radius, over its length
GREY = [0.5, 0.5, 0.5]

Keys = dict[str, str]


def bodies_of(rig: Rig) -> list[dict[str, Any]]:
    """The world first, and each after its parent. There are none if the model cannot be read."""
    root = parse_model(rig.model_path, rig.model_xml)
    try:
        return _Reader(root, list(rig.settings.joints)).bodies
    except (ValueError, LookupError, ZeroDivisionError):  # MuJoCo will say what is wrong
        return []


class _Reader:
    def __init__(self, root: Element, measured: list[str]) -> None:
        compiler = {key: value for each in root.iter("compiler") for key, value in each.items()}
        self._per_angle = 1.0 if compiler.get("angle") == "radian" else math.pi / 180
        self._euler_axes, self._measured = compiler.get("eulerseq", "xyz"), measured
        self._classes: dict[str, dict[str, Keys]] = {"main": {}}
        for default in root.findall("default"):
            self._read_class(default, self._classes["main"])
        self._colours = {each.get("name"): each.get("rgba") for each in root.iter("material")}
        self.bodies: list[dict[str, Any]] = []
        world = Element("worldbody")
        world.extend(child for each in root.findall("worldbody") for child in each)
        self._read_body(world, None, "main")

    def _read_class(self, default: Element, inherited: dict[str, Keys]) -> None:
        own = {tag: dict(inherited.get(tag, {})) for tag in ("geom", "joint")}
        for child in (child for child in default if child.tag in own):
            own[child.tag] |= child.attrib
        self._classes[default.get("class", "main")] = own
        for child in default.findall("default"):
            self._read_class(child, own)

    def _read_body(self, body: Element, parent: int | None, usual_class: str) -> None:
        usual_class, index = body.get("childclass", usual_class), len(self.bodies)

        def keys_of(tag: str) -> Iterator[Keys]:
            for each in body.findall(tag):
                yield (
                    self._classes.get(each.get("class", usual_class), {}).get(tag, {}) | each.attrib
                )

        children = [child for child in body if child.tag in ("body", "frame")]
        shapes = [shape for keys in keys_of("geom") if (shape := self._shape(keys))]
        if not shapes and body.tag == "body":
            ends = [_numbers(each.attrib, "pos", "0 0 0") for each in children]
            ends = ends or [
                2 * _numbers(each.attrib, "pos", "0 0 0") for each in body.findall("inertial")
            ]
            shapes = [_rod(end) for end in ends if end.any()]
        joints = [
            self._joint(keys) for keys in keys_of("joint") if keys.get("name") in self._measured
        ]
        placed = _placed(_numbers(body.attrib, "pos", "0 0 0"), self._rotation(body.attrib))
        self.bodies.append(
            placed | {"parent": parent, "joints": joints, "shapes": shapes[:MAX_SHAPES]}
        )
        for child in children:
            if len(self.bodies) < MAX_BODIES:
                self._read_body(child, index, usual_class)

    def _joint(self, keys: Keys) -> dict[str, Any]:
        slides = keys.get("type") == "slide"
        return {
            "index": self._measured.index(keys["name"]),
            "slides": slides,
            "axis": _unit(_numbers(keys, "axis", "0 0 1")).tolist(),
            "pos": _numbers(keys, "pos", "0 0 0").tolist(),
            "ref": float(keys.get("ref", 0)) * (1.0 if slides else self._per_angle),
        }

    def _shape(self, keys: Keys) -> dict[str, Any] | None:
        kind, size = keys.get("type", "sphere"), _numbers(keys, "size", "0").tolist()
        if kind not in SIZES or "mesh" in keys:
            return None
        place, rotation = _numbers(keys, "pos", "0 0 0"), self._rotation(keys)
        if "fromto" in keys:
            start, end = _numbers(keys, "fromto", "").reshape(2, 3)
            place, rotation = (start + end) / 2, _pointing(start - end)
            size = [*size[:1] * (SIZES[kind] - 1), math.dist(start, end) / 2]
        rgba = keys.get("rgba") or self._colours.get(keys.get("material"))
        colour = list(map(float, rgba.split()))[:3] if rgba else GREY
        halves = [size[0], size[0] if SIZES[kind] < 3 else size[1], size[SIZES[kind] - 1]]
        return _placed(place, rotation) | {"type": kind, "halves": halves, "colour": colour}

    def _rotation(self, keys: Keys) -> Floats:
        if "quat" in keys:
            w, *axis = _numbers(keys, "quat", "")
            return _turned(np.array(axis), 2 * math.atan2(math.hypot(*axis), w))
        if "axisangle" in keys:
            *axis, angle = _numbers(keys, "axisangle", "")
            return _turned(np.array(axis), angle * self._per_angle)
        if "xyaxes" in keys:
            x, y = _numbers(keys, "xyaxes", "").reshape(2, 3)
            x, z = _unit(x), _unit(np.cross(x, y))
            return np.column_stack([x, np.cross(z, x), z])
        if "zaxis" in keys:
            return _pointing(_numbers(keys, "zaxis", ""))
        rotation = np.eye(3)
        for name, angle in zip(self._euler_axes, _numbers(keys, "euler", "0 0 0"), strict=True):
            turn = _turned(np.eye(3)["xyz".index(name.lower())], angle * self._per_angle)
            rotation = rotation @ turn if name.islower() else turn @ rotation
        return rotation


def _numbers(keys: Keys, key: str, usual: str) -> Floats:
    return np.array(keys.get(key, usual).split(), float)


def _unit(vector: Floats) -> Floats:
    return vector / (math.hypot(*vector) or 1.0)


def _turned(axis: Floats, angle_rad: float) -> Floats:
    """By Rodrigues' formula."""
    cross = np.cross(np.eye(3), _unit(axis))
    return np.eye(3) + math.sin(angle_rad) * cross + (1 - math.cos(angle_rad)) * cross @ cross


def _pointing(z: Floats) -> Floats:
    """The least rotation that takes the z axis this way."""
    axis = np.cross([0.0, 0.0, 1.0], z)
    return _turned(axis if axis.any() else np.eye(3)[0], math.atan2(math.hypot(*axis), z[2]))


def _placed(place: Floats, rotation: Floats) -> dict[str, Any]:
    return {"pos": place.reshape(3).tolist(), "rotation": rotation.tolist()}


def _rod(end: Floats) -> dict[str, Any]:
    length = math.hypot(*end)
    halves = [ROD_SHARE * length, ROD_SHARE * length, length / 2]
    return _placed(end / 2, _pointing(end)) | {"type": "capsule", "halves": halves, "colour": GREY}
