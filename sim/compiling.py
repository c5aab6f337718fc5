"""Compiles plain Python with numba, so that one function serves the laptop and a batch of rigs.

Such a function uses numbers, loops, indexing and attributes. Where CPython gives it a list of
dataclasses, compiled code gives it an array of `records` with the same fields.
"""

import functools
import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar, cast, get_type_hints

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Records: TypeAlias = Any  # a structured array, whose elements compiled code reads by attribute

PACKAGES = ("calibration", "firmware_protocol", "runtime", "sim", "trainer")
# As in NumPy, a division by zero gives inf or NaN. Checking for it would prevent vector code.
OPTIONS = {"error_model": "numpy"}

_known_to_numba: set[FunctionType] = set()
_lock = threading.Lock()


def compiled(function: F, **options: Any) -> F:
    """On its first call, compiles it and all the functions that it calls, or loads them from disk.

    It runs without the GIL, and takes its arguments by position. `options` are numba's.
    """
    dispatcher: Callable[..., Any] | None = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            with _lock:
                dispatcher = dispatcher or _dispatcher(cast(FunctionType, function), options)
        return dispatcher(*arguments)

    return cast(F, call)


def per_rig(function: F) -> F:
    """As `compiled`, for a loop over rigs that makes no array. It counts no references to rows."""
    return compiled(function, _nrt=False)


def records(kind: type[T], items: Sequence[T], rows: int | None = None) -> Records:
    """The items, whose fields are numbers, as an array. With `rows`, each row has a copy of all."""
    layout = _layout(cast(Any, kind))
    table = np.array([tuple(getattr(item, f) for f in layout.fields) for item in items], layout)
    return table if rows is None else np.tile(table, (rows, 1))


@functools.cache
def _layout(kind: type) -> Any:
    """Cached also because numba recognises a layout quickly only by its identity."""
    numbers = {name: hint for name, hint in get_type_hints(kind).items() if isinstance(hint, type)}
    codes: dict[type, str] = {float: "f8", bool: "?"}
    return np.dtype([(name, codes.get(hint, "i8")) for name, hint in numbers.items()], align=True)


def _dispatcher(function: FunctionType, options: dict[str, Any]) -> Callable[..., Any]:
    import numba.extending  # which takes a while, and 100 MiB

    # Numba's cache notices a change only to a function's own file, so the rest goes in its name.
    digest, reached, waiting = hashlib.sha256(repr(OPTIONS).encode()), set(), [function]
    while waiting:
        for used in _used_by(waiting.pop()):
            if isinstance(used, int | float | tuple):
                digest.update(repr(used).encode())
            elif _is_ours(used) and used not in reached:
                reached.add(used)
                digest.update(_source(inspect.getfile(inspect.unwrap(used))))
                waiting += [inspect.unwrap(used)] if isinstance(used, FunctionType) else []
    for callee in {each for each in reached if isinstance(each, FunctionType)} - _known_to_numba:
        register = numba.extending.overload(callee, jit_options=OPTIONS, strict=False)
        register(_giving(inspect.unwrap(callee)))
        _known_to_numba.add(callee)
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:12]}"
    return numba.njit(function, cache=True, nogil=True, **OPTIONS, **options)


def _used_by(function: FunctionType) -> Iterator[Any]:
    """The globals that it names. One of Poise's modules stands for all that it holds."""
    for value in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in PACKAGES:
            yield from vars(value).values()
        else:
            yield value


def _is_ours(value: object) -> bool:
    return isinstance(value, FunctionType | type) and value.__module__.partition(".")[0] in PACKAGES


@functools.cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()


def _giving(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **named: function
