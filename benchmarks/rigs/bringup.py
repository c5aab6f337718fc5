"""`poise bringup` on rigs of which it knows only the travel, the switches and the bridge.

Run from the repository's root: python -m benchmarks.rigs.bringup [KIND [FIRST LAST [FOLDER]]]

KIND is one of KINDS, and FIRST and LAST are seeds. The rigs are those of benchmarks/harness/plants,
and a script answers the requests of `--json`. Some are behind the real firmware on an emulated Uno.
After the bringup, `poise run` must hold the pole for 20 s, and its stillness is measured on the
plant's own state. Then `bringup --controller lqg` goes on from the same calibration and fit.

Each stage's time is the rig's, with the operator's, plus the time that the computer takes, but for
simulating the rig. So run it on an idle machine.
"""

import contextlib
import io
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np

import sim
from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.plants.cartpole import (
    random_cheap_truth,
    random_magnetic_truth,
    random_truth,
    random_wiper_truth,
)
from benchmarks.harness.plants.double import random_double
from benchmarks.harness.plants.motor import GRAVITY
from benchmarks.harness.plants.rig import (
    HardRig,
    directions_agree,
    scale_error,
    sensed_reversals,
    user_folder,
)
from benchmarks.harness.plants.rotary import random_cabled_furuta, random_furuta, random_pendulum
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.plants.stepper import random_stepper_cartpole, random_stepper_furuta
from benchmarks.harness.scoring import print_heading, print_row
from sim.physics.dynamics import GENTLE_DUTY
from trainer.workflows.bringup import Bringup

RUN_S, HELD_S = 27, 20
STILL_S, SAMPLE_MS = (6, 20), 20  # the first is from when to when, in that run
STAGES = "calibrate", "record", "identify", "train", "trial"
IDLE_MS = 10_000  # the rig is left alone for this much of the computing, which is counted already
# What draws each kind, and one rig in how many is emulated. That is odd where odd seeds are geared.
KINDS = {
    "cartpole": (random_truth, 4),
    "cheap_cartpole": (random_cheap_truth, 3),
    "furuta": (random_furuta, 3),
    "cabled_furuta": (random_cabled_furuta, 3),
    "pendulum": (random_pendulum, 5),
    "stepper_cartpole": (random_stepper_cartpole, 2),
    "stepper_furuta": (random_stepper_furuta, 2),
    "as5600_cartpole": (random_magnetic_truth, 2),
    "potentiometer_cartpole": (random_wiper_truth, 2),
    "double_pendulum": (random_double, 3),
}


class TimedRig(HardRig):
    simulating_s = 0.0

    def __init__(self, *args, **options) -> None:
        super().__init__(*args, **options)
        self.samples: list[tuple[float, float]] = []  # of the first joint, and the duty

    def step(self) -> None:
        started_s = time.perf_counter()
        super().step()
        if self.now_ms % SAMPLE_MS == 0:
            self.samples.append((self.plant.positions[0, 0], self.duties[0] / 1000))
        self.simulating_s += time.perf_counter() - started_s


class Stopwatch:
    """The seconds of the rig and of computing, by stage."""

    def __init__(self, hard: TimedRig) -> None:
        self._hard, self._stage = hard, STAGES[0]
        self._since_s, self.stages_s = self._now_s(), defaultdict(lambda: np.zeros(2))

    def begin(self, stage: str) -> None:
        self.stages_s[self._stage] += self._now_s() - self._since_s
        for _ in range(IDLE_MS * (stage == "trial")):
            self._hard.step()
        self._stage, self._since_s = stage, self._now_s()

    def _now_s(self) -> np.ndarray:
        return np.array([self._hard.now_ms / 1000, time.perf_counter() - self._hard.simulating_s])


def timed_bringup(hard: TimedRig, home: Path, *flags: str) -> tuple[dict, Stopwatch]:
    watch = Stopwatch(hard)

    def begin(bringup, stage, begin=Bringup._begin):
        watch.begin(stage)
        begin(bringup, stage)

    with mock.patch.object(Bringup, "_begin", begin):
        result = scripted(hard, "bringup", home / "rig", "--out", home / "run", *flags)[1][-1]
    watch.begin("")
    return result, watch


def true_pole_per_s(truth) -> float:
    """The most unstable, with a belt or gears that are rigid, and a motor that pushes gently."""
    if truth.template == "double_pendulum":
        back_emf = truth.stall_n / truth.free_m_s * (GENTLE_DUTY if truth.l298n else 1)
        masses = np.diag([truth.rotor_kg, 0, 0]) + truth.masses
        springs = [-truth.drag_n_m, *(GRAVITY * lever for lever in truth.levers_kg_m)]
        return fastest_pole_per_s(masses, springs, [truth.friction + back_emf, 0, 0])
    if truth.template == "cartpole":
        lever, inertia = truth.pole_kg * truth.pole_m / 2, truth.pole_kg * truth.pole_m**2 / 3
        mass, coupling = truth.cart_kg + truth.pole_kg + truth.rotor_kg, lever
        back_emf, dampings = truth.stall_n / truth.free_m_s, truth.friction * np.array([1, 2e-5])
        spring = truth.drag_n_m
    else:
        lever, inertia, drive = truth.pole.lever_kg_m, truth.pole.inertia_kg_m2, truth.drive
        mass = (truth.arm_kg / 3 + truth.pole.mass_kg) * truth.arm_m**2 + drive.rotor_kg_m2
        back_emf, dampings = drive.stall_n_m / drive.free_rad_s, np.array([0, 0.05 * inertia])
        coupling, spring = lever * truth.arm_m, truth.cable_n_m_rad
    dampings[0] += back_emf * (GENTLE_DUTY if truth.l298n else 1)
    masses = [[mass * (1e9 if truth.stepper else 1), coupling], [coupling, inertia]]
    return fastest_pole_per_s(masses, [-spring, GRAVITY * lever], dampings)


def fastest_pole_per_s(masses, springs, dampings) -> float:
    size, forces = len(masses), np.hstack([np.diag(springs), -np.diag(dampings)])
    rates = np.vstack([np.eye(size, 2 * size, size), np.linalg.solve(masses, forces)])
    return np.linalg.eigvals(rates).real.max()


def tried(hard: TimedRig, policy: Path, folder: Path) -> list[str]:
    """Whether it held, and then its spread, its offset and its change of duty."""
    run = scripted(hard, "run", policy, "--rig", folder, "--seconds", RUN_S)[1][-1]
    if run.get("upright_s", 0) < HELD_S or run["resets"] or run["fault"]:
        return [f"FAILED ({run.get('fault') or ', '.join(run.get('resets', [])) or 'fell'})"]
    if hard.plant.truth.template == "pendulum":  # it has no cart or arm to wander
        return ["held"]
    first, end = (1000 * (at_s - RUN_S) // SAMPLE_MS for at_s in STILL_S)
    places, duties = np.transpose(hard.samples[first:end])
    places_mm = 1000 * places * getattr(hard.plant.truth, "arm_m", 1)
    change = "-" if hard.plant.truth.stepper else f"{np.sqrt(np.mean(np.diff(duties) ** 2)):.3f}"
    return ["held", f"{places_mm.std():.1f}", f"{abs(places_mm.mean()):.1f}", change]


def brought_up(hard: TimedRig, home: Path, *flags: str) -> list[str]:
    """Its times are of this call alone, and include the operator's."""
    folder, truth = home / "rig", hard.plant.truth
    result, watch = timed_bringup(hard, home, *flags)
    total_s = sum(watch.stages_s.values()).sum()
    print(result, file=sys.stderr)
    if result.get("stage") in (None, "calibrate"):
        return [f"FAILED ({result['error']})"]
    cells = ["designed" if result["designed"] else "learned"]
    cells += ["right" if directions_agree(folder, sensed_reversals(truth)) else "WRONG"]
    cells += [f"{scale_error(folder, truth):.2%}", "-", f"{total_s:.0f}"]
    cells += ["{:.0f} + {:.0f}".format(*watch.stages_s[stage]) for stage in STAGES]
    cells += [str(result["trials"])]
    if truth.template != "pendulum":
        cells[3] = f"{sim.linearise(folder).poles[0].real / true_pole_per_s(truth) - 1:+.1%}"
    held = (
        tried(hard, home / "run", folder) if result["passed"] else [f"FAILED ({result['stage']})"]
    )
    return [*cells, f"{hard.plant.hardest_impact_m_s:.2f}", *held]


def hard_rig(kind: str, seed: int, home: Path) -> tuple[TimedRig, list[str]]:
    draw, every = KINDS[kind]
    truth, emulated = draw(seed), seed % every == 3 % every
    board = {"board": lambda wiring, boot: EmulatedBoard(wiring)} if emulated else {}
    drive = "stepper" if truth.stepper else "l298n" if truth.l298n else "tb6612"
    cells = [str(seed), "Uno" if emulated else "Python", drive]
    return TimedRig(home / "truth", truth, seed, **board), cells


def main(
    kind: str = "cartpole", first: str = "0", last: str = "19", keep_in: str | None = None
) -> None:
    if kind not in KINDS:
        sys.exit(f"There is no kind {kind!r}; choose from {', '.join(KINDS)}.")
    columns = ["Rig", "Board", "Driver", "Controller", "Signs", "Scale error", "Pole's error"]
    columns += ["In all, s", *(f"`{stage}`: rig + computer, s" for stage in STAGES)]
    columns += ["Trials", "Hardest impact, m/s", "Result"]
    print_heading(*columns, "Spread, mm", "Offset, mm", "Change of duty")
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(int(first), int(last) + 1):
            home = Path(keep_in or temporary) / str(seed)
            hard, cells = hard_rig(kind, seed, home)
            user_folder(home / "rig", hard.plant.truth)
            with contextlib.redirect_stderr(io.StringIO()) as said:
                print_row(*cells, *brought_up(hard, home))
                again = shutil.copytree(home, home.with_name(f"{seed}-lqg"))
                print_row(*cells, *brought_up(hard, again, "--controller", "lqg"))
            (home / "stderr.txt").write_text(said.getvalue())


if __name__ == "__main__":
    main(*sys.argv[1:])
