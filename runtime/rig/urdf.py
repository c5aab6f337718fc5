"""A URDF's joints and masses in MJCF's words, for the lab laptop. MuJoCo reads the file itself."""

from xml.etree.ElementTree import Element, SubElement

JOINT_TYPES = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide"}


def skeleton(robot: Element) -> Element:
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", eulerseq="XYZ")
    bodies = {link.get("name"): _body(link) for link in robot.findall("link")}
    unplaced = dict(bodies)
    for joint in robot.findall("joint"):
        parent = bodies.get(_value(joint, "parent", "link"))
        child = unplaced.pop(_value(joint, "child", "link"), None)
        if parent is None or child is None:
            continue  # which MuJoCo will name
        parent.append(child)
        child.set("pos", _value(joint, "origin", "xyz"))
        child.set("euler", _value(joint, "origin", "rpy"))
        if kind := JOINT_TYPES.get(joint.get("type", "")):
            axis = _value(joint, "axis", "xyz", "1 0 0")
            SubElement(child, "joint", name=joint.get("name", ""), type=kind, axis=axis)
    SubElement(root, "worldbody").extend(unplaced.values())
    return root


def _body(link: Element) -> Element:
    body = Element("body")
    if (inertial := link.find("inertial")) is not None:
        mass = _value(inertial, "mass", "value", "0")
        SubElement(body, "inertial", pos=_value(inertial, "origin", "xyz"), mass=mass)
    return body


def _value(element: Element, tag: str, key: str, default: str = "0 0 0") -> str:
    child = element.find(tag)
    return default if child is None else child.get(key, default)
