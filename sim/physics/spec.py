"""A model's text, MJCF or URDF, as MuJoCo reads it."""

import contextlib
import glob
import itertools
import logging
from collections.abc import Container
from functools import cache
from pathlib import Path

import mujoco

from runtime.rig.mjcf import check_size, is_urdf

MESH_SUFFIXES = (".stl", ".obj", ".msh")
PACKAGE_LEVELS = 3  # a URDF is seldom further below the top of its package


@cache
def warn_once(message: str) -> None:
    """One command builds a model many times."""
    logging.getLogger(__name__).warning(f"Warning: {message}")


def read_spec(
    path: Path, xml: str, on_disk: bool = True, named: Container[str] = ()
) -> mujoco.MjSpec:
    """Without its sensors and keyframes, which may refer to actuators that Poise replaces.

    It raises what MuJoCo raises. The `named` bodies are not merged into their parents.
    """
    check_size(path, xml)
    # From the text already read, which may have come from UTF-16; includes are found beside it.
    with contextlib.chdir(path.parent if on_disk else "."):
        spec = mujoco.MjSpec.from_string(xml)
    if on_disk:
        spec.modelfiledir = f"{path.parent}/"
    for element in (*spec.sensors, *spec.keys):
        spec.delete(element)
    if is_urdf(path, xml):
        if any(body.name in named for body in spec.bodies):
            spec.compiler.fusestatic = False
        _find_meshes(spec, path, on_disk)
    return spec


def _find_meshes(spec: mujoco.MjSpec, path: Path, on_disk: bool) -> None:
    """A URDF names them within a ROS package, and often in a format that MuJoCo lacks."""
    for mesh in spec.meshes:
        if found := on_disk and _mesh_file(mesh.file, path.parent / spec.meshdir):
            mesh.file = str(found)
            continue
        geoms = [geom for geom in spec.geoms if geom.meshname == mesh.name]
        if all(geom.parent.explicitinertial or not _moves(geom.parent) for geom in geoms):
            warn_once(
                f"{path}: there is no STL or OBJ file for the mesh {mesh.file}, so it is left out. "
                "Its link keeps its mass, but touches nothing."
            )
            for element in (*geoms, mesh):
                spec.delete(element)


def _mesh_file(name: str, folder: Path) -> Path | None:
    given = Path(name.replace("\\", "/").rpartition("://")[2])
    tails = [Path(*given.parts[n:]) for n in range(len(given.parts))]
    folders = [folder.resolve(), *folder.resolve().parents][:PACKAGE_LEVELS]
    candidates = (
        (base / tail).with_suffix(suffix)
        for base in folders
        for tail in (*tails, Path("meshes", given.name))
        for suffix in (given.suffix, *MESH_SUFFIXES)
        if suffix.lower() in MESH_SUFFIXES
    )
    below = (folder.glob("*/" * depth + glob.escape(given.name)) for depth in (1, 2))
    found = itertools.chain(candidates, *below if given.suffix.lower() in MESH_SUFFIXES else ())
    return next(filter(Path.is_file, found), None)


def _moves(body: mujoco.MjsBody | None) -> bool:
    return body is not None and body.name != "world" and (bool(body.joints) or _moves(body.parent))
