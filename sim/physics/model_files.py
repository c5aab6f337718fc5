"""`poise model`: the fitted rig and its linearisation, as files that other tools read."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.io import savemat

from runtime.rig import Rig, load_rig
from runtime.util import BadInput, write_atomically
from sim.physics.dynamics import GENTLE_DUTY, responses
from sim.physics.linearisation import Linearisation, format_pole, linearise
from sim.physics.model import build_spec_and_model

LINEAR_FORMAT = 1
MJCF_FILE, JSON_FILE, MAT_FILE = "plant.xml", "linear.json", "linear.mat"
STEPPER_LAG_S = 0.002  # with which a stepper's joint follows its pulses, in the MJCF


@dataclass(frozen=True)
class ModelResult:
    files: list[Path]
    identified: bool
    states: dict[str, str]
    equilibrium: dict[str, float]
    poles: list[tuple[float, float]]  # in 1/s: the real and the imaginary part
    delay_s: float

    def summary(self) -> str:
        source = "identified.json" if self.identified else "the model as written, not identified"
        places = (f"{n} = {v:.4g} {self.states[n]}" for n, v in self.equilibrium.items())
        lines = [f"From {source}. Linearised at {', '.join(places)}.", "Poles, in 1/s:"]
        for pole in (complex(*pair) for pair in self.poles if pair[1] >= 0):
            lines.append(f"  {format_pole(pole):22}{_meaning(pole)}")
        lines.append(f"The discrete model has a delay of {1000 * self.delay_s:.3g} ms.")
        return "\n".join([*lines, f"Wrote {', '.join(map(str, self.files))}."])


def write_model(
    rig: str | os.PathLike[str] | Rig, out: Path, task: str | None, at: Mapping[str, float]
) -> ModelResult:
    rig = load_rig(rig)
    linear, files = (
        linearise(rig, task, at=at),
        [out / name for name in (MJCF_FILE, JSON_FILE, MAT_FILE)],
    )
    if files[0].exists() and rig.model_path.exists() and files[0].samefile(rig.model_path):
        raise BadInput(f"{files[0]} is the rig's own model; choose another folder with --out.")
    savemat(mat := io.BytesIO(), _for_matlab(contents := _contents(linear)))
    text = json.dumps(contents, indent=1, default=np.ndarray.tolist) + "\n"
    for path, data in zip(files, (_mjcf(rig).encode(), text.encode(), mat.getvalue()), strict=True):
        write_atomically(path, data)
    places = dict(zip(linear.states, linear.equilibrium_state.tolist(), strict=True))
    return ModelResult(
        files=files,
        identified=rig.identified,
        states=linear.states,
        equilibrium={name: places[name] for name in rig.settings.joints if name in places},
        poles=[(pole.real, pole.imag) for pole in linear.poles.tolist()],
        delay_s=linear.delay_s,
    )


def _meaning(pole: complex) -> str:
    if pole.real > 0:
        return f"unstable: an error doubles in {1000 * np.log(2) / pole.real:.3g} ms"
    if pole.imag:
        period_s, damping = 2 * np.pi / pole.imag, -pole.real / abs(pole)
        return f"swings once in {period_s:.3g} s, with a damping ratio of {damping:.2g}"
    return f"dies away, with a time constant of {-1 / pole.real:.3g} s" if pole else "stays put"


def _contents(linear: Linearisation) -> dict[str, Any]:
    def named(key: str, units: dict[str, str]) -> dict[str, list[str]]:
        return {f"{key}s": list(units), f"{key}_units": list(units.values())}

    return {
        "format": LINEAR_FORMAT,
        **named("state", linear.states),
        **named("input", linear.inputs),
        **named("output", linear.outputs),
        **dict(zip("ABCD", (linear.a, linear.b, linear.c, linear.d), strict=True)),
        "equilibrium_state": linear.equilibrium_state,
        "equilibrium_input": linear.equilibrium_input,
        "friction_duty": linear.friction_duty,
        "period_s": linear.period_s,
        "delay_s": linear.delay_s,
        **named("discrete_state", linear.discrete_states()),
        **dict(zip(("Ad", "Bd", "Cd", "Dd"), linear.discrete(), strict=True)),
    }


def _for_matlab(contents: dict[str, Any]) -> dict[str, Any]:
    """Names become cell arrays, which `ss` takes for its StateName."""
    return {k: np.array(v, object) if isinstance(v, list) else v for k, v in contents.items()}


def _mjcf(rig: Rig) -> str:
    """With one actuator for each motor, whose control is the duty beyond the dead band."""
    spec, model = build_spec_and_model(rig)
    spec.copy_back(model)
    for b, body in enumerate(spec.bodies[1:], 1):
        body.explicitinertial = bool(model.body_mass[b])
    for joint, limited in zip(spec.joints, model.jnt_limited, strict=True):
        joint.limited = mujoco.mjtLimited(int(limited))
    thrusts, back_emfs = spec.actuators[0::2], spec.actuators[1::2]
    for m, (name, motor) in enumerate(rig.settings.motors.items()):
        actuator, ((force,), (damping,)) = thrusts[m], responses(motor, np.array([GENTLE_DUTY]))
        gain = force / GENTLE_DUTY
        if m in rig.settings.steppers:  # a stiff loop on a speed, which the control integrates
            damping = model.dof_M0[model.joint(motor.joint).dofadr[0]] / STEPPER_LAG_S
            actuator.dyntype, gain = mujoco.mjtDyn.mjDYN_INTEGRATOR, gain * damping
        actuator.name, actuator.gainprm[0] = name, gain
        actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        actuator.biasprm[:3] = *model.actuator_biasprm[2 * m, :2], -damping
        most = motor.max_duty - max(motor.dead_bands)
        actuator.ctrllimited, actuator.ctrlrange = mujoco.mjtLimited.mjLIMITED_TRUE, [-most, most]
        spec.delete(back_emfs[m])
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    spec.compiler.settotalmass = -1
    for asset in (*spec.meshes, *spec.textures) if rig.folder else ():
        folder = spec.meshdir if isinstance(asset, mujoco.MjsMesh) else spec.texturedir
        asset.file = asset.file and str((rig.model_path.parent / folder / asset.file).resolve())
    spec.compile()
    return str(spec.to_xml())
