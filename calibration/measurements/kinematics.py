"""Which way the model's hanging joints swing when a driven joint accelerates.

That fixes their encoders' directions. The lab laptop has no MuJoCo, so just enough of the MJCF is
read here: frames, joint axes, and where the masses are.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from runtime.rig import Rig
from runtime.rig.mjcf import parse_model
from runtime.util.arrays import Floats

GYRATION_M = 0.03  # stands in for each part's own inertia, by which a reaction wheel acts
MIN_COUPLING = 0.02
Attributes = Mapping[str, str]


class _Joint(NamedTuple):
    slides: bool
    axis: Floats
    anchor: Floats

    def motion(self, point: Floats) -> Floats:
        """Of a mass at this point, for a unit speed of the joint: linear, then angular."""
        if self.slides:
            return np.append(self.axis, np.zeros(3))
        return np.append(np.cross(self.axis, point - self.anchor), GYRATION_M * self.axis)


class _Part(NamedTuple):
    mass: float
    point: Floats
    joints: dict[str, _Joint]  # all that move it


def expected_response(rig: Rig, driven: str, hanging: str) -> int:
    """The sign of the hanging joint's acceleration over the driven one's; 0 if there is none.

    It is also 0 for a model that only MuJoCo can read, such as one made of includes.
    """
    every = list(rig.settings.joints)
    others = [every[j] for j in rig.settings.links if every[j] != hanging]
    names = [driven, hanging, *others]
    inertia = np.zeros((len(names), len(names)))
    try:
        for part in _Model(rig).parts():
            motions = [
                part.joints[name].motion(part.point) if name in part.joints else np.zeros(6)
                for name in names
            ]
            inertia += part.mass * np.inner(motions, motions)
    except (ValueError, IndexError, RecursionError):
        return 0
    # The other links swing freely, and so pass on less of a push, or pass it on backwards.
    inertia = inertia[:2, :2] - inertia[:2, 2:] @ np.linalg.pinv(inertia[2:, 2:]) @ inertia[2:, :2]
    coupled = abs(inertia[0, 1]) > MIN_COUPLING * math.sqrt(abs(inertia[0, 0] * inertia[1, 1]))
    return -int(np.sign(inertia[0, 1])) if coupled else 0


class _Model:
    """At rest: each hanging joint hangs, and the others are at zero."""

    def __init__(self, rig: Rig) -> None:
        self._root = parse_model(rig.model_path, rig.model_xml)
        joints = rig.settings.joints.items()
        self._rest_rad = {name: j.hangs_at_rad for name, j in joints if j.hangs}
        compiler = {k: v for found in self._root.iter("compiler") for k, v in found.items()}
        self._to_rad = 1.0 if compiler.get("angle") == "radian" else math.pi / 180
        self._euler_axes = compiler.get("eulerseq", "xyz")
        self._defaults: dict[tuple[str, str], Attributes] = {}
        for default in self._root.findall("default"):
            self._read_defaults(default, "main")

    def parts(self) -> Iterator[_Part]:
        for world in self._root.findall("worldbody"):
            yield from self._walk(world, np.zeros(3), np.eye(3), {}, "main")

    def _read_defaults(self, default: Element, parent: str) -> None:
        name = default.get("class", "main")
        for tag in ("joint", "geom"):
            own = {k: v for found in default.findall(tag) for k, v in found.items()}
            self._defaults[name, tag] = {**self._defaults.get((parent, tag), {}), **own}
        for child in default.findall("default"):
            self._read_defaults(child, name)

    def _walk(
        self, body: Element, origin: Floats, frame: Floats, joints: dict[str, _Joint], style: str
    ) -> Iterator[_Part]:
        style = body.get("childclass", style)

        def children(tag: str) -> Iterator[Attributes]:
            for child in body.findall(tag):
                yield {**self._defaults.get((child.get("class", style), tag), {}), **child.attrib}

        origin = origin + frame @ _numbers(body.attrib, "pos")
        frame = frame @ self._orientation(body.attrib)
        for joint in children("joint"):
            name, axis = joint.get("name", ""), frame @ _unit(_numbers(joint, "axis", "0 0 1"))
            anchor = origin + frame @ _numbers(joint, "pos")
            joints = joints | {name: _Joint(joint.get("type") == "slide", axis, anchor)}
            if name in self._rest_rad:
                turn = _turn(axis, self._rest_rad[name] - self._to_rad * float(joint.get("ref", 0)))
                origin, frame = anchor + turn @ (origin - anchor), turn @ frame
        for lump in list(children("inertial")) or children("geom"):
            ends = _numbers(lump, "fromto" if "fromto" in lump else "pos").reshape(-1, 3)
            yield _Part(_mass(lump, ends), origin + frame @ ends.mean(axis=0), joints)
        for child in body:
            if child.tag in ("body", "frame"):
                yield from self._walk(child, origin, frame, joints, style)

    def _orientation(self, given: Attributes) -> Floats:
        frame = np.eye(3)
        if "quat" in given:
            w, *vector = _unit(_numbers(given, "quat"))
            frame = _turn(np.array(vector), 2 * math.acos(w))
        elif "axisangle" in given:
            numbers = _numbers(given, "axisangle")
            frame = _turn(numbers[:3], numbers[3] * self._to_rad)
        elif "euler" in given:
            for letter, angle in zip(self._euler_axes, _numbers(given, "euler"), strict=True):
                turn = _turn(np.eye(3)["xyz".index(letter.lower())], angle * self._to_rad)
                frame = frame @ turn if letter.islower() else turn @ frame
        elif "xyaxes" in given:
            x, y = _numbers(given, "xyaxes").reshape(2, 3)
            x, z = _unit(x), _unit(np.cross(x, y))
            frame = np.column_stack([x, np.cross(z, x), z])
        elif "zaxis" in given:
            x, y, z = _unit(_numbers(given, "zaxis"))
            frame = _turn(np.array([-y, x, 0.0] if x or y else [1.0, 0.0, 0.0]), math.acos(z))
        return frame


def _mass(lump: Attributes, ends: Floats) -> float:
    """Where none is given, that of its bounding box: only a sign depends on it."""
    if "mass" in lump:
        return float(lump["mass"])
    sides = 2 * _numbers(lump, "size", "0.01")
    if len(ends) == 2:
        sides = np.append(sides[0], np.linalg.norm(ends[1] - ends[0]))
    return float(lump.get("density", 1000)) * sides[0] ** (3 - len(sides)) * float(sides.prod())


def _numbers(given: Attributes, key: str, default: str = "0 0 0") -> Floats:
    return np.array([float(word) for word in given.get(key, default).split()])


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1.0)


def _turn(axis: Floats, angle_rad: float) -> Floats:
    cross = np.cross(np.eye(3), _unit(axis))
    return np.eye(3) + math.sin(angle_rad) * cross + (1 - math.cos(angle_rad)) * cross @ cross
