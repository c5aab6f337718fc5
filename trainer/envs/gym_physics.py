"""The parameters of any Gymnasium MuJoCo environment, changed and randomised by name."""

import copy
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import mujoco
import numpy as np
from numpy.random import Generator

from runtime.util import BadInput, suggestion
from trainer.envs.adr import Adr, AdrParameter, AdrSteps
from trainer.envs.gym_config import Changes, Env, GymConfig, Ranges

# Where each is in MuJoCo's model, and the kind of part that it belongs to.
FIELDS = {
    "mass": ("body_mass", "body"),
    "damping": ("dof_damping", "joint"),
    "armature": ("dof_armature", "joint"),
    "friction_loss": ("dof_frictionloss", "joint"),
    "stiffness": ("jnt_stiffness", "joint"),
    "friction": ("geom_friction", "geom"),
    "gear": ("actuator_gear", "actuator"),
    "gravity": ("gravity", "axis"),
}
PROBES, USUAL_EPISODES = 6, 20  # fewer than on rigs, as these episodes cost far more


def model_of(env: Any) -> Any:
    if not isinstance(model := getattr(env.unwrapped, "model", None), mujoco.MjModel):
        remedy = "leave out source, target and randomise"
        raise BadInput(f"{env.spec.id} is no MuJoCo environment; {remedy}.")
    return model


class GymPhysics:
    """`ranges` has an entry for each parameter that is drawn, by "QUANTITY.PART"."""

    def __init__(self, model: Any, changes: Changes, ranges: Ranges) -> None:
        self._model = model
        self._scratch = mujoco.MjData(model)
        self._inertia_per_kg = model.body_inertia / np.maximum(model.body_mass, 1e-12)[:, None]
        for quantity, by_part in changes.items():
            for pattern, change in by_part.items():
                for part, rows in self._parts(quantity, pattern).items():
                    values = self._values(quantity)
                    values[rows] = change.of(values[rows])
                    self._check(quantity, part, values[rows])
        self.ranges: dict[str, tuple[float, float]] = {}
        self._nominal: dict[str, tuple[Any, Any, Any]] = {}
        for quantity, pairs in ranges.items():
            for pattern, (low, high) in pairs.items():
                self._add_range(quantity, pattern, low, high)
        self.scale({})

    def scale(self, scales: Mapping[str, float]) -> None:
        """From the nominal values each time, and never from the last draw."""
        for name, scale in scales.items():
            values, rows, nominal = self._nominal[name]
            values[rows] = nominal * scale
        self._model.body_inertia[:] = self._inertia_per_kg * self._model.body_mass[:, None]
        mujoco.mj_setConst(self._model, self._scratch)

    def _add_range(self, quantity: str, pattern: str, low: float, high: float) -> None:
        if low > high:
            raise BadInput(f"randomise.{quantity}.{pattern} must be [lowest, highest].")
        values, parts = self._values(quantity), self._parts(quantity, pattern)
        if not any(values[rows].any() for rows in parts.values()):
            raise BadInput(
                f"{quantity}.{pattern} is zero, so no scale changes it; give it a value in source."
            )
        for part, rows in parts.items():
            self._check(quantity, part, values[rows] * low)
            self.ranges[f"{quantity}.{part}"] = low, high
            self._nominal[f"{quantity}.{part}"] = values, rows, values[rows].copy()

    def _values(self, quantity: str) -> Any:
        """A view. Of several columns the first is the one meant, such as sliding friction."""
        owner = self._model.opt if quantity == "gravity" else self._model
        array = getattr(owner, FIELDS[quantity][0])
        return array[:, 0] if array.ndim > 1 else array

    def _parts(self, quantity: str, pattern: str) -> dict[str, Any]:
        """The rows of each part that the pattern names."""
        model, (field, kind) = self._model, FIELDS[quantity]
        if kind == "axis":
            names = list("xyz")
        else:
            count = model.njnt if kind == "joint" else len(self._values(quantity))
            names = [self._name(kind, index) for index in range(count)]
        indices = [i for i in range(len(names)) if kind != "body" or model.body_mass[i] > 0]
        found = {
            names[i]: np.flatnonzero(model.dof_jntid == i) if field.startswith("dof") else [i]
            for i in indices
            if fnmatchcase(names[i].lower(), pattern.lower())
        }
        if not found:
            hint = suggestion(pattern, [names[i] for i in indices])
            raise BadInput(f"{quantity}.{pattern}: the model has no such {kind}; {hint}")
        return found

    def _name(self, kind: str, index: int) -> str:
        """A nameless actuator goes by its joint's name, and any other part by its number."""
        part = getattr(self._model, kind)(index)
        if not part.name and kind == "actuator" and part.trntype[0] == mujoco.mjtTrn.mjTRN_JOINT:
            part = self._model.joint(part.trnid[0])
        return part.name or str(index)

    @staticmethod
    def _check(quantity: str, part: str, values: Any) -> None:
        least = {"mass": 1e-9, "gear": -np.inf, "gravity": -np.inf}.get(quantity, 0.0)
        if (values < least).any():
            raise BadInput(f"{quantity}.{part} would be {values.min():.3g}; keep it above zero.")


def physics_of(config: GymConfig, env: Env) -> GymPhysics:
    if not config.alters_physics:
        raise config.no_variants()
    for changes in (config.source, config.target):  # so that both are checked
        GymPhysics(copy.copy(model_of(env)), changes, {})
    return GymPhysics(model_of(env), config.changes, config.randomise)


class GymRandomiser:
    """Draws each environment's physics anew for every episode, from the `ranges` of its own."""

    def __init__(
        self,
        ranges: Sequence[Mapping[str, tuple[float, float]]],
        rng: Generator,
        adr_steps: AdrSteps | None,
    ) -> None:
        self._names, self.adr = list(map(list, ranges)), None
        self._written = {name: pair for each in ranges for name, pair in each.items()}
        self.scales = np.ones((len(ranges), len(self._written)), np.float32)  # as last drawn
        if adr_steps is not None:
            parameters = {name: AdrParameter(pair) for name, pair in self._written.items()}
            self.adr = Adr(parameters, adr_steps, rng, PROBES, USUAL_EPISODES)

    def draw(self, row: int, rng: Generator, score: float | None = None) -> dict[str, float]:
        """`score` is that of the episode that has ended, if one has."""
        if not self._written:
            return {}
        pinned = self.adr.next_episode(row, score) if self.adr and score is not None else {}
        ranges = self.adr.ranges if self.adr else self._written
        scales = {name: pinned.get(name, rng.uniform(*ranges[name])) for name in self._names[row]}
        self.scales[row] = [scales.get(name, 1.0) for name in self._written]
        return scales
