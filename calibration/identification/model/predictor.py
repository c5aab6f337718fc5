"""Open-loop motion over a batch of windows, with the motors and the physics of training."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from calibration.identification.model.parameters import Candidate
from calibration.identification.model.windows import HISTORY_MS, Windows
from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.util.arrays import Floats
from sim.physics.actuators import actuator_controls, check_strengths
from sim.physics.mechanism import Mechanism
from sim.physics.model import set_physics
from sim.physics.plant import threads_for
from sim.physics.randomisation import DomainParameters
from sim.physics.rolling import Rolling, rolling_of
from sim.physics.steppers import impose

STEPS_PER_THREAD = 1000  # below this, waking a thread costs more than it saves
RECENT_MS = 100
FAR_OFF = 1e3  # stands for the prediction of a simulation that diverged


class Predictor:
    def __init__(self, mechanism: Mechanism, windows: Windows) -> None:
        check_strengths(mechanism.rig)
        self.windows, self._mechanism, self.logged = windows, mechanism, mechanism.logged
        self._model = model = copy.copy(mechanism.model)
        self._step_s, self._scratch = model.opt.timestep, mujoco.MjData(model)
        self._lead_s, self._rolling = lead_s(model), rolling_of(model, mechanism.rig)
        self._steps = math.ceil(windows.time_s.max() / self._step_s + 1e-6)
        wanted = len(windows) * self._steps // STEPS_PER_THREAD
        self._batch = Batch(model, len(windows), threads_for(wanted))
        self._domain = DomainParameters(mechanism.rig.settings, 1, model.nbody, model.nv)
        before, share = np.divmod(windows.time_s / self._step_s, 1)
        self._before, self._share = before.astype(int)[..., None], share[..., None]
        # A driven joint that was not logged gets its speed from the commands before a window.
        unseen = not mechanism.logged[mechanism.rig.settings.driven_indices].all()
        self._run_in = (
            int(HISTORY_MS / 1000 / self._step_s) if unseen and not mechanism.rolling else 0
        )
        # Of each joint's position, and then each one's speed: the starts that no reading gives.
        settings, self.hidden_starts = mechanism.rig.settings, np.zeros((2, len(self.logged)), bool)
        self.hidden_starts[1, settings.balls] = True
        self.hidden_starts[1, settings.driven_indices[0]] = unseen and bool(mechanism.rolling)
        self._last_controls: tuple[object, Floats] = None, np.zeros(0)

    def __call__(self, candidate: Candidate, nudge: Floats | None = None) -> Floats:
        """Positions, shaped like the windows' own. `nudge` is added to each start: (2, joints)."""
        windows, batch, mechanism = self.windows, self._batch, self._mechanism
        set_physics(self._model, candidate.rig, self._scratch)
        for body, payload_kg in candidate.payloads_kg.items():
            self._model.body_mass[body] += payload_kg
        impose(self._model, candidate.rig)
        batch.set_models(self._model)
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        nudge = np.zeros((2, 1)) if nudge is None else nudge
        start = (windows.positions[:, 0] + nudge[0]) * candidate.gains
        start += candidate.zeros * mechanism.logged
        # In MuJoCo's semi-implicit steps, a speed belongs to the half step before its position.
        speeds = windows.speeds + nudge[1] - windows.accelerations * self._lead_s
        batch.bind("qpos")[:, mechanism.qpos] = start
        batch.bind("qvel")[:, mechanism.dofs] = speeds * candidate.gains

        controls = self._controls(candidate)
        if self._rolling:
            self._set_rolling(self._rolling, candidate, nudge[1])
        recorded = np.full((len(windows), self._steps, self._model.nq), FAR_OFF)
        with _quietly(), suppress(SimulationError):
            if self._run_in:
                batch.rollout(self._run_in, control=controls[:, : self._run_in].copy(), record=())
                batch.bind("qpos")[:, mechanism.qpos] = start
                logged = mechanism.logged
                batch.bind("qvel")[:, mechanism.dofs[logged]] = (speeds * candidate.gains)[
                    :, logged
                ]
                controls = controls[:, self._run_in :].copy()
            batch.rollout(self._steps, control=controls, out={"qpos": recorded})
        recorded[batch.warning[..., 1].any(axis=1)] = FAR_OFF
        path = np.concatenate([start[:, None], recorded[..., mechanism.qpos]], axis=1)
        before = np.take_along_axis(path, self._before, axis=1)
        after = np.take_along_axis(path, self._before + 1, axis=1)
        predicted = (before + (after - before) * self._share - candidate.zeros) / candidate.gains
        return np.where(mechanism.logged, predicted, windows.positions)

    def _set_rolling(self, rolling: Rolling, candidate: Candidate, nudge: Floats) -> None:
        """Wheels with no encoders set out as their duties have lately driven them, and as the
        heading says that they turn.
        """
        positions, speeds = self._batch.bind("qpos"), self._batch.bind("qvel")
        settings = candidate.rig.settings
        if not self.logged[first := settings.driven_indices[0]]:
            recent = self.windows.duties[:, HISTORY_MS - RECENT_MS : HISTORY_MS] * FULL_DUTY
            thrust, damping = (
                actuator_controls(candidate.rig, self._domain, recent).mean(axis=(1, 2)).T
            )
            mean = (
                thrust / np.maximum(damping, 1e-9) + np.broadcast_to(nudge, len(self.logged))[first]
            )
            apart = speeds[:, rolling.heading] * rolling.track_m / rolling.radii_m.sum()
            speeds[:, rolling.wheels] = np.column_stack([mean - apart, mean + apart])
        speeds[:] = rolling.set_rolling(positions, speeds)

    def _controls(self, candidate: Candidate) -> Floats:
        """The mean thrust and back-EMF of each step, which most changes to a rig leave alone."""
        key = candidate.rig.settings.motors, candidate.delay_s
        if key != self._last_controls[0]:
            duties = self.windows.duties * FULL_DUTY
            each_ms = actuator_controls(candidate.rig, self._domain, duties)
            each_ms = each_ms.reshape(*each_ms.shape[:2], -1)
            steps = np.arange(-self._run_in, self._steps + 1)
            edges_s = steps * self._step_s - self._lead_s - candidate.delay_s
            edges_ms = np.clip(HISTORY_MS + 1000 * edges_s, 0, each_ms.shape[1] - 1)
            ms, share = edges_ms.astype(int), edges_ms % 1
            impulses = each_ms.cumsum(axis=1)[:, ms] - each_ms[:, ms] * (1 - share[:, None])
            self._last_controls = key, np.diff(impulses, axis=1) / (1000 * self._step_s)
        return self._last_controls[1]


def lead_s(model: mujoco.MjModel) -> float:
    """How much sooner a step's control acts than it would in continuous time."""
    return 0.0 if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else model.opt.timestep / 2


@contextmanager
def _quietly() -> Iterator[None]:
    """A wild guess may diverge, which MuJoCo would print, and write to a file in this folder."""
    before, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_console = quiet.logto_file = False
    quiet.set()
    try:
        yield
    finally:
        before.set()
