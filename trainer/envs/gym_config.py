"""A Gymnasium environment as a run describes it, and the making of one."""

import ast
import importlib
import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import gymnasium
from gymnasium import wrappers
from msgspec import Meta

from runtime.config import Config
from runtime.util import BadInput, PoiseError, one_line, suggestion
from trainer.envs import wrappers as our_wrappers
from trainer.envs.suites import make_registered, own_module, with_array_observations

Env = gymnasium.Env[Any, Any]
OUR_PACKAGES = ("calibration", "firmware_protocol", "runtime", "sim", "trainer")
MAX_SOURCES, MAX_WRAPPERS = 32, 32
Text = Annotated[str, Meta(min_length=1, max_length=1000)]
Quantity = Literal[
    "mass", "damping", "armature", "friction_loss", "stiffness", "friction", "gear", "gravity"
]
Scale = Annotated[float, Meta(ge=0, le=1e6)]
Amount = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Change(Config, frozen=True):
    scale: Scale | None = None
    add: Amount | None = None
    value: Amount | None = None

    def __post_init__(self) -> None:
        if [self.scale, self.add, self.value].count(None) != 2:
            raise ValueError("give one of scale, add and value, as in { add = -1.0 }")

    def of(self, nominal: Any) -> Any:
        if self.value is not None:
            return self.value
        return nominal + self.add if self.add is not None else nominal * self.scale


Changes = dict[Quantity, dict[str, Change]]  # and then by part
Ranges = dict[Quantity, dict[str, tuple[Scale, Scale]]]  # of scales


class GymConfig(Config, frozen=True):
    ids: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MAX_SOURCES)]
    arguments: dict[str, Any] = {}  # noqa: RUF012  (msgspec copies it)
    wrappers: Annotated[tuple[Text, ...], Meta(max_length=MAX_WRAPPERS)] = ()
    variant: Literal["source", "target"] = "source"
    source: Changes = {}  # noqa: RUF012
    target: Changes = {}  # noqa: RUF012
    randomise: Ranges = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        try:
            json.dumps(self.arguments, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError("arguments must be plain values, as the run stores them") from error

    @property
    def changes(self) -> Changes:
        return self.source if self.variant == "source" else self.target

    @property
    def alters_physics(self) -> bool:
        return bool(self.source or self.target or self.randomise)

    @property
    def modules(self) -> list[str]:
        """Those that making it imports, beyond those of Gymnasium and the known suites."""
        names = [*filter(own_module, self.ids), *(w.partition("(")[0] for w in self.wrappers)]
        return sorted({name.partition(":")[0].strip() for name in names if ":" in name})

    def no_variants(self) -> BadInput:
        return BadInput("There are no variants; define [source] or [target] in the settings.")

    def untrusted(self) -> BadInput:
        """For one that comes from a file, whose word alone must not run code."""
        return BadInput(
            f"Its environment imports {', '.join(self.modules)}.\n"
            f"To allow that, add {' '.join(f'--env {name}' for name in self.ids)}"
        )


def make_env(config: GymConfig, index: int = 0) -> Env:
    """Several ids alternate by `index`."""
    name = config.ids[index % len(config.ids)]
    with blaming(f"Cannot make {name}"), warnings.catch_warnings():
        warnings.filterwarnings("ignore" if index >= len(config.ids) else "default")
        if module := own_module(name):
            _imported(module)
        env = make_registered(name.rpartition(":")[2], config.arguments)
    for wrapper in config.wrappers:
        with blaming(f"Cannot apply the wrapper {wrapper}"):
            env = _wrapped(env, wrapper)
    with blaming(f"Cannot read the observations of {name}"):
        return with_array_observations(env)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """An environment is other people's code, which may raise anything."""
    try:
        yield
    except PoiseError:
        raise
    except Exception as error:
        raise BadInput(f"{what}: {type(error).__name__}: {one_line(error)}.") from error


def _imported(module: str) -> Any:
    """As `python -m` would, it also looks in the working folder, but last."""
    folder, top = Path.cwd(), module.partition(".")[0]
    if top in OUR_PACKAGES and not folder.samefile(Path(__file__).parents[2]):
        for path in (folder / f"{top}.py", folder / top):
            if path.is_file() or any(path.glob("*.py")):
                raise BadInput(
                    f"{path} cannot be imported, as Poise has a package named {top}; "
                    f"rename it, for example to my_{path.name}."
                )
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(module)


def _wrapped(env: Env, text: str) -> Env:
    """`Name`, or `module:Name`, with any arguments in brackets. They are read, and never run."""
    path, bracket, rest = text.partition("(")
    module, _, name = path.strip().rpartition(":")
    home, ours = (_imported(module), []) if module else (wrappers, our_wrappers.__all__)
    kind = getattr(our_wrappers if name in ours else home, name, None)
    if not (isinstance(kind, type) and issubclass(kind, gymnasium.Wrapper)):
        hint = suggestion(name, [known for known in (*ours, *dir(home)) if known[0].isupper()])
        if not hint.endswith("?"):
            hint = "name a subclass of gymnasium.Wrapper as module:Name."
        raise BadInput(f"{name!r} is no wrapper of {module or 'gymnasium.wrappers'}; {hint}")
    if issubclass(kind, wrappers.NormalizeObservation):
        raise BadInput(
            f"{name}'s statistics would not travel with the policy, which normalises its own "
            "input; leave it out."
        )
    if issubclass(kind, wrappers.NormalizeReward):
        raise BadInput(f"{name} would distort scores, and training scales rewards; leave it out.")
    try:
        call = ast.parse(f"f{bracket}{rest}" if bracket else "f()", mode="eval").body
        assert isinstance(call, ast.Call)
        assert isinstance(call.func, ast.Name)
        named = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
        unnamed = list(map(ast.literal_eval, call.args))
    except (AssertionError, SyntaxError, ValueError) as error:
        raise BadInput(
            f'Cannot read the wrapper {text}; write plain values, as in "TimeLimit(500)".'
        ) from error
    return kind(env, *unnamed, **named)
