"""`poise finetune` on cart-poles that have changed since `poise bringup`.

Run from the repository's root: python -m benchmarks.rigs.finetune CASE [FIRST LAST [FOLDER]]

CASE is changed, unchanged, sac, ppo or beginner, and FIRST and LAST are seeds. The rigs are those
of benchmarks/harness/plants, and a script answers the requests of `--json`. One in four is
behind the real firmware on an emulated Uno. Success is judged apart, on the plant's own state.
"""

import contextlib
import io
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.plants.cartpole import Truth, random_truth
from benchmarks.harness.plants.motor import GRAVITY
from benchmarks.harness.plants.rig import HardRig, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.plants.success import successes
from benchmarks.harness.scoring import print_heading, print_row
from trainer.finetuning.methods.direct import Direct
from trainer.finetuning.request import FinetuneRequest, open_folder

EPISODES, RUN_S = 20, 10
SCREENING, FAILING = 6, 3  # a change makes the policy fail if it does so this often, in so many


def worn(truth: Truth, seed: int) -> Iterator[tuple[str, Truth]]:
    """Ever more changes, as one alone seldom topples a policy. Seeds begin with different ones."""
    weaker = {key: getattr(truth, key) * 2 / 3 for key in ("supply_v", "stall_n", "free_m_s")}
    changes = [
        ("weight", {"tip_kg": truth.pole_kg}),
        ("voltage", weaker),
        ("friction", {"friction": 3 * truth.friction}),
    ]
    names = []
    for name, change in changes[seed % 3 :] + changes[: seed % 3]:
        names, truth = [*names, name], replace(truth, **change)
        yield ", ".join(names), truth


def pulled(truth: Truth, seed: int) -> Iterator[tuple[str, Truth]]:
    """Ever more of a pull on the pole, which no fitted model has."""
    weight_n_m = truth.pole_kg * truth.pole_m / 2 * GRAVITY
    for lean_rad in (0.04, 0.06, 0.08, 0.11):
        yield f"cable, {lean_rad} rad", replace(truth, cable_n_m=lean_rad * weight_n_m)


class WatchedRig(HardRig):
    def step(self) -> None:
        super().step()
        if self.now_ms == self.armed_at_ms:  # a rig without switches homes against its stops
            self.plant.hardest_impact_m_s = 0.0


class Trial:
    def __init__(self, seed: int, home: Path) -> None:
        self.seed, self.home, self.truth = seed, home, random_truth(seed)
        self.folder, self.run = home / "rig", home / "run"
        self.is_emulated = seed % 4 == 3
        if not (self.run / "trial.csv").exists():
            user_folder(self.folder, self.truth)
            scripted(self.rig(self.truth), "bringup", self.folder, "--out", self.run)

    def rig(self, truth: Truth, emulated: bool = False) -> HardRig:
        board = {"board": lambda wiring, boot: EmulatedBoard(wiring)} if emulated else {}
        return WatchedRig(Path(tempfile.mkdtemp(dir=self.home)), truth, self.seed, **board)

    def score(self, truth: Truth, policy: Path) -> str:
        return f"{sum(successes(self.rig(truth), policy, self.folder, EPISODES))}"

    def warns(self, truth: Truth) -> str:
        words = "run", self.run, "--rig", self.folder, "--seconds", RUN_S
        return "yes" if scripted(self.rig(truth), *words)[1][-1].get("drift") else "no"

    def cloned(self, algo: str) -> Path:
        """The learner's policy before it has met the rig, to tell what the rig taught it."""
        request = FinetuneRequest(
            self.run, str(self.folder), Path(tempfile.mkdtemp(dir=self.home)), algo=algo
        )
        rig, folder = open_folder(request)
        Direct(folder, rig, request.seed).write(path := request.out / "cloned.onnx")
        return path

    def first_to_fail(self, changes: Iterator[tuple[str, Truth]]) -> tuple[str, Truth] | None:
        for name, truth in changes:
            found = successes(self.rig(truth), self.run, self.folder, SCREENING, FAILING - 1)
            if found.count(False) >= FAILING:
                return name, truth
        return None

    def row(self, case: str) -> list[str]:
        cells = [str(self.seed), "Uno" if self.is_emulated else "Python"]
        changes = {"changed": worn, "sac": pulled, "ppo": pulled}.get(case)
        found = self.first_to_fail(changes(self.truth, self.seed)) if changes else ("", self.truth)
        if not found:
            return [*cells, "No change made it fail"]
        (name, truth), out = found, self.home / case
        shutil.rmtree(out, ignore_errors=True)
        words = [self.run] if case != "beginner" else ["--task", "balance", "--algo", "sac"]
        words += ["--algo", case] if case in ("sac", "ppo") else []
        before = self.score(truth, self.run) if case != "beginner" else ""
        if case in ("sac", "ppo"):
            before += f"; cloned {self.score(truth, self.cloned(case))}"
        warned = self.warns(truth) if case != "beginner" else ""
        # A copy, as the command may update the calibration.
        self.folder = shutil.copytree(self.folder, out.with_suffix(".rig"), dirs_exist_ok=True)
        command = "finetune", *words, "--rig", self.folder, "--out", out
        hard, started_s = self.rig(truth, self.is_emulated), time.process_time()
        result = scripted(hard, *command)[1][-1]
        print(result, f"{time.process_time() - started_s:.0f} s of CPU", file=sys.stderr)
        after = self.score(truth, out) if result.get("improved") else "kept"
        cells += [
            name,
            warned,
            before,
            after,
            f"{hard.now_ms / 1000:.0f}",
            result.get("fault") or "",
        ]
        return [*cells, f"{hard.plant.hardest_impact_m_s:.2f}"]


def main(case: str, first: str = "0", last: str = "9", keep_in: str | None = None) -> None:
    columns = (
        "Rig",
        "Board",
        "Change",
        "Warned",
        f"Before, of {EPISODES}",
        "After",
        "Rig, s",
        "Fault",
    )
    print_heading(*columns, "Impact after homing, m/s")
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(int(first), int(last) + 1):
            home = Path(keep_in or temporary) / str(seed)
            home.mkdir(parents=True, exist_ok=True)
            with contextlib.redirect_stderr(io.StringIO()) as said:
                cells = Trial(seed, home).row(case)
            (home / f"{case}.txt").write_text(said.getvalue())
            print_row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
