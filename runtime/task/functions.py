"""The Python functions that a task names, from files in its rig's folder.

Only a folder that the user names is ever read. A policy file or a checkpoint holds no code.
"""

import hashlib
import sys
import traceback
import types
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from runtime.rig import Rig
from runtime.task.state import TaskState
from runtime.util import MIB, BadInput, one_line, read_text, spelled, suggestion
from runtime.util.arrays import Floats

Function = Callable[[TaskState], Floats]


def load_functions(rig: Rig, names: Iterable[str]) -> dict[str, Function]:
    """Each name is "FILE:FUNCTION". Each function raises BadInput if the user's misbehaves."""
    modules: dict[Path, types.ModuleType] = {}
    functions = {}
    for name in names:
        path, attribute = _path(rig, name), name.partition(":")[2]
        if path not in modules:
            modules[path] = load_module(path)
        known = {key: value for key, value in vars(modules[path]).items() if callable(value)}
        if attribute not in known:
            raise BadInput(f"{path} has no function {attribute!r}; {suggestion(attribute, known)}")
        functions[name] = _checked(known[attribute], path, attribute)
    return functions


def functions_digest(rig: Rig, names: Iterable[str]) -> str | None:
    texts = [read_text(_path(rig, name), MIB) for name in names]
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16] if texts else None


def _path(rig: Rig, name: str) -> Path:
    if rig.folder is None:
        how = spelled("with --rig", "as `rig`")
        raise BadInput(f"The task calls {name}; name the rig's folder, which holds it, {how}.")
    return Path(rig.folder) / name.partition(":")[0]


def load_module(path: Path) -> types.ModuleType:
    text, module = read_text(path, MIB), types.ModuleType(f"poise_task_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for their module there
    try:
        exec(compile(text, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise _failed(path, error) from error
    return module


def _checked(function: Callable[[TaskState], object], path: Path, name: str) -> Function:
    def checked(state: TaskState) -> Floats:
        try:
            result = function(state)
        except (Exception, SystemExit) as error:
            raise _failed(path, error, state) from error
        try:
            # One number for many rigs has mixed them up, as np.any and np.linalg.norm do.
            values = np.asarray(result, np.float64).reshape(state.time_s.shape)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if not np.isfinite(values).all():
            raise BadInput(
                f"{path}: {name} must return a finite number, or True or False, for each rig; "
                f"it returned {one_line(Exception(result), 60)}.\nWork element by element."
            )
        return values

    return checked


def _failed(path: Path, error: BaseException, state: TaskState | None = None) -> BadInput:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    remedy = "mend it there."
    if state and isinstance(error, KeyError):
        remedy = suggestion(str(error).strip("'"), [*state.positions, *state.goals, *state.duties])
    elif state and ("truth value" in str(error) or "scalar" in str(error)):
        remedy = "the values are arrays, so use NumPy's functions, and & and | for `and` and `or`."
    where = f"{path}, line {line}" if line else path
    return BadInput(f"{where}: {type(error).__name__}: {one_line(error, 120)};\n{remedy}")
