"""A batch of randomised rigs in MuJoCo: duty goes in, and encoder counts come out."""

import os

import mujoco
import numpy as np
from mujoco.batch import Batch

from runtime.rig import Rig
from runtime.util.arrays import Flags, Floats, Integers
from sim.physics.actuators import actuator_controls, add_controls, check_strengths, responses_of
from sim.physics.model import body_names, build_model, objects_of, set_timestep
from sim.physics.randomisation import DomainParameters
from sim.physics.reckoned import Reckoned
from sim.physics.rolling import rolling_of
from sim.physics.steppers import Steppers

RIGS_PER_THREAD = 32  # below this, waking a thread costs more than it saves
MAX_THREADS = 8
MOST_UNDONE = 0.6  # of a joint's inertia, which must stay positive
DROP_M = 0.01  # an object that has sunk this far has been dropped
ASIDE_M = 10.0  # where an object is put to be out of reach
_NUMBERS = (7, 4, 1, 1)  # in the position of a free, ball, slide and hinge joint
_DIVERGENCE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BADQ{q}")) for q in ("POS", "VEL", "ACC")]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(wanted: int) -> int:
    return max(1, min(wanted, usable_cores(), MAX_THREADS))


class Plant:
    """Arrays have a row for each rig, and a column for each joint or motor of rig.toml."""

    def __init__(
        self, rig: Rig, rigs: int, longest_step_ms: int | None = None, coarse_ms: int | None = None
    ) -> None:
        """`coarse_ms` is a physics step longer than the model's own."""
        settings, model = rig.settings, build_model(rig)
        self.step_ms, self._substeps = set_timestep(model, settings, longest_step_ms)
        # The integrator takes each force half a step early. This is by how much more that is now.
        self.lead_s = (coarse_ms / 1000 - model.opt.timestep) / 2 if coarse_ms else 0.0
        if coarse_ms:
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value  # too few to pay
            self.step_ms, self._substeps, model.opt.timestep = coarse_ms, 1, coarse_ms / 1000
        self._rig, self._model = rig, model
        self._batch = Batch(model, rigs, threads_for(rigs // RIGS_PER_THREAD))
        self._qpos, self._qvel = self._batch.bind("qpos"), self._batch.bind("qvel")
        self._ctrl, self._applied = self._batch.bind("ctrl"), self._batch.bind("qfrc_applied")
        self._qpos_columns = np.array([model.joint(name).qposadr[0] for name in settings.joints])
        self._dofs = np.array([model.joint(name).dofadr[0] for name in settings.joints])
        self._sensors = [joint.sensor for joint in settings.joints.values()]
        self.inertia: Floats = model.dof_M0[self._dofs]  # nominal, as each joint feels it
        self.inertia[[settings.driven_indices[m] for m in settings.servos]] = 0  # none can push it
        self.rolling = rolling_of(model, rig)
        is_reckoned = any(joint.duty for joint in settings.joints.values())
        self.reckoned = Reckoned(settings, rigs) if is_reckoned else None
        self._felt = self._batch.bind("sensordata") if self.rolling else np.zeros((rigs, 3))
        self.domain = DomainParameters(settings, rigs, model.nbody, model.nv, body_names(model))
        check_strengths(rig)
        self.steppers = Steppers(rig, model, self._batch, rigs) if settings.steppers else None
        self._placed_at = np.zeros((rigs, len(settings.joints)))
        self._step_counted = [j for j, joint in enumerate(settings.joints.values()) if joint.steps]
        self._objects = {name: model.body(name).id for name in objects_of(rig)}
        if self._objects:
            self._places = self._batch.bind("xpos")
            self._batch.forward()
            self._heights_m = self._places[0, :, 2].copy()
        joints = [model.joint(j) for j in range(model.njnt) if _NUMBERS[model.jnt_type[j]] == 1]
        others = [joint for joint in joints if joint.name and joint.name not in settings.joints]
        self.joint_names = [*settings.joints, *(joint.name for joint in others)]
        self._all_columns = np.array([*self._qpos_columns, *(j.qposadr[0] for j in others)])
        self._all_dofs = np.array([*self._dofs, *(joint.dofadr[0] for joint in others)])

    @property
    def positions(self) -> Floats:
        return self._qpos.take(self._qpos_columns, axis=1)

    @property
    def speeds(self) -> Floats:
        return self._qvel.take(self._dofs, axis=1)

    @property
    def attitude(self) -> Floats:
        """Of a rig on wheels: its pitch and its heading."""
        assert self.rolling
        return self._qpos[:, [self.rolling.pitch, self.rolling.heading]]

    @property
    def specific_force(self) -> Floats:
        """At its IMU, in its own axes."""
        return self._felt

    def first_state(self) -> tuple[Floats, Floats, Floats]:
        """For a hand to change: all the first rig's positions, speeds and outside forces."""
        return self._qpos[0], self._qvel[0], self._applied[0]

    def every_joint(self) -> tuple[Floats, Floats]:
        """The positions and speeds of `joint_names`: those of rig.toml, then the model's others."""
        return self._qpos[:, self._all_columns], self._qvel[:, self._all_dofs]

    @property
    def unmeasured(self) -> list[Floats]:
        """The positions and speeds that have no encoder, on a rig with a loose object."""
        return [part[:, len(self._dofs) :] for part in self.every_joint()] if self._objects else []

    def appearance(self) -> tuple[Floats, dict[str, Floats]]:
        """Of the first rig, for a picture: all of qpos, and the fields that place its shapes."""
        fields = {key: self._batch.expanded(key) for key in ("geom_size", "geom_pos", "body_pos")}
        return self._qpos[0].copy(), {k: v[0].copy() for k, v in fields.items() if v is not None}

    def dropped(self, name: str) -> Flags:
        body = self._objects[name]
        return np.asarray(self._places[:, body, 2] < self._heights_m[body] - DROP_M)

    def put_objects(self, present: bool) -> None:
        """Puts each object at rest where the model has it, or else out of every rig's reach."""
        model = self._model
        for body in self._objects.values():
            aside = np.array([0.0, 0.0 if present else ASIDE_M, 0.0])
            self._batch.expand("body_pos")[:, body] = model.body_pos[body] + aside
            self._qvel[:, model.dof_bodyid == body] = 0.0
            for joint in np.flatnonzero(model.jnt_bodyid == body):
                first, numbers = model.jnt_qposadr[joint], _NUMBERS[model.jnt_type[joint]]
                self._qpos[:, first : first + numbers] = model.qpos0[first : first + numbers]
                if numbers == _NUMBERS[0]:  # a free body's place is in its joint
                    self._qpos[:, first : first + 3] += aside

    @property
    def diverged(self) -> Flags:
        """MuJoCo puts a diverged rig back at the model's zero, where it would pass for upright."""
        return np.asarray(self._batch.warning[:, _DIVERGENCE, 1].any(axis=1))

    def counts(self, positions: Floats) -> Integers:
        """From the zero that homing would have found."""
        sensed = positions + self.domain.zero_offset
        for j in self._step_counted:
            sensed[:, j] = self._placed_at[:, j] + self.domain.zero_offset[:, j]
        for j, sensor in enumerate(self._sensors):
            sensed[:, j] = sensor.simulate(sensed[:, j])
        counts = np.rint(sensed).astype(np.int64)
        for j in self._step_counted:
            assert self.steppers
            counts[:, j] += self.steppers.steps[:, self.steppers.joints.index(j)]
        if self.reckoned:
            for m, j in self.reckoned.joints.items():
                counts[:, j] = self.reckoned.counts[:, m]
        return counts

    def first_counts(self, positions: list[float]) -> list[int]:
        """As `counts`, for the first rig alone: the virtual rig asks a thousand times a second."""
        offsets = self.domain.zero_offset[0].tolist()
        return [round(s.simulate(positions[j] + offsets[j])) for j, s in enumerate(self._sensors)]

    def redraw(self, rng: np.random.Generator, rows: Flags) -> None:
        """Makes these rows new rigs, at the model's zero. Scales apply to the nominal model."""
        domain, model = self.domain, self._model
        domain.redraw(rng, rows)
        mass, length = domain.mass_scale[rows], domain.length_scale[rows]
        inertia = mass * length**2 * domain.inertia_scale[rows]
        scales = {
            "body_mass": mass,
            "body_inertia": inertia[..., None],
            "body_ipos": length[..., None],
            "body_pos": length[:, model.body_parentid, None],
            "dof_armature": (mass * domain.inertia_scale[rows])[:, model.dof_bodyid],
            "dof_frictionloss": domain.friction_scale[rows],
            "dof_damping": domain.damping_scale[rows],
        }
        scales["body_pos"][:, model.body_parentid == 0] = 1.0  # the world is not stretched
        if domain.ranges.size_scale:
            size = domain.size_scale[rows][:, model.geom_bodyid]
            scales["geom_rbound"] = size
            scales["geom_size"] = scales["geom_pos"] = size[..., None]
        for field, scale in scales.items():
            self._batch.expand(field)[rows] = getattr(model, field) * scale
        self._batch.expand("body_mass")[rows] += domain.payload_kg[rows]
        if self.lead_s:
            self._undo_lead(rows)
        self._batch.set_const(np.flatnonzero(rows))
        self.rewind(rows)
        if self.steppers:
            self.steppers.redrawn(rows)

    def rewind(self, rows: Flags) -> None:
        """Puts these rigs back at the model's zero."""
        self._batch.reset(np.flatnonzero(rows), stage=mujoco.mjtStage.mjSTAGE_NONE)

    def _undo_lead(self, rows: Flags) -> None:
        """Damping that acts early is like more inertia, so that much is taken off."""
        damping, settings = self._batch.expand("dof_damping").copy(), self._rig.settings
        for m, response in enumerate(responses_of(self._rig, self.domain)):
            if m not in settings.servos:
                damping[:, self._dofs[settings.driven_indices[m]], None] += response.least_damping
        lightest = np.minimum(self.domain.mass_scale * self.domain.inertia_scale, 1).min(axis=1)
        most = MOST_UNDONE * lightest[rows, None] / self._model.dof_invweight0
        self._batch.expand("dof_armature")[rows] -= np.minimum(self.lead_s * damping[rows], most)

    def stagger_speeds(self) -> None:
        """So that rigs just placed go on as they would with the model's own step.

        The integrator's speeds are those of half a step before its positions.
        """
        accelerations = self._batch.bind("qacc")
        self._batch.forward()
        self._qvel -= self.lead_s * accelerations

    def place(self, rows: Flags, positions: Floats, speeds: Floats) -> None:
        """As an episode starts, with any steppers in step."""
        self.carry(rows, positions, speeds)
        self._placed_at[rows] = positions
        if self.rolling:
            self._qvel[rows] = self.rolling.set_rolling(self._qpos[rows], self._qvel[rows])
        if self.reckoned:
            driven = self._rig.settings.driven_indices
            self.reckoned.restart(rows, positions[:, driven])
            for j in (
                driven[m] for m in self._rig.settings.servos
            ):  # its level is never quite true
                self._qpos[rows, self._qpos_columns[j]] -= self.domain.zero_offset[rows, j]
        if self.steppers:
            self.steppers.restart(rows)

    def carry(self, rows: Flags, positions: Floats, speeds: Floats) -> None:
        """As a hand does, of which no stepper's count knows."""
        self._qpos[np.ix_(rows, self._qpos_columns)] = positions
        self._qvel[np.ix_(rows, self._dofs)] = speeds

    def push(self, forces: Floats) -> None:
        """Outside forces, which act until others replace them."""
        self._applied[:, self._dofs] = forces

    def controls(
        self, duties: Integers, as_rates: bool = False, responses: Floats | None = None
    ) -> Floats:
        """Each millisecond's duties, (rigs, ms, motors), as the controls of each physics step.

        With `as_rates`, a stepper's column holds the rates that a board has made of its duties,
        and a servo's its pulses. A `response_table` makes it quick, but loads numba.
        """
        (rigs, ms, motors), followed = duties.shape, self._followed(duties, as_rates)
        if responses is None:
            controls = actuator_controls(self._rig, self.domain, followed)
            steps = controls.reshape(rigs, -1, self.step_ms, motors, 2).sum(2)
        else:
            steps = np.zeros((rigs, ms // self.step_ms, motors, 2))
            add_controls(steps, responses, followed)
        steps /= self.step_ms
        if steppers := self.steppers:
            own = duties[..., steppers.motors]
            rates = own if as_rates else steppers.rates(own)
            steps[:, :, steppers.motors] = steppers.controls(rates, self.step_ms)
        return np.asarray(steps.reshape(rigs, ms // self.step_ms, -1))

    def _followed(self, duties: Integers, as_pulses: bool) -> Floats:
        """With each servo's duty as it really moves."""
        step_ms, followed = self.step_ms, duties.astype(float)
        if not self.reckoned:
            return followed
        pulses_us = {m: duties[:, step_ms - 1 :: step_ms, m] for m in self._rig.settings.servos}
        for m, pulse_us in (pulses_us if as_pulses else self.reckoned.add(duties, step_ms)).items():
            followed[..., m] = self.reckoned.duties_for(m, pulse_us, step_ms).repeat(step_ms, 1)
        return followed

    def follow(self, outputs: list[list[int]], powered: list[bool]) -> None:
        """One physics step of a single rig with steppers or servos, from a board's outputs."""
        if self.steppers:
            self.steppers.powered[0] = [powered[m] for m in self.steppers.motors]
        self.advance(self.controls(np.array([outputs]), as_rates=True))

    def advance(self, controls: Floats, rows: Integers | None = None) -> None:
        """Any rigs but the `rows` stand still, which saves their time."""
        if controls.shape[1] == 1:
            self._ctrl[:] = controls[:, 0]
            self._batch.step(rows, nstep=self._substeps)
        else:
            controls = np.repeat(controls if rows is None else controls[rows], self._substeps, 1)
            self._batch.rollout(controls.shape[1], controls, record=(), ids=rows)
        if self.steppers:
            self.steppers.judge(self.domain.motor_strength_scale, self.domain.motor_speed_scale)
