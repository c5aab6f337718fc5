"""`poise bringup` through the Arduino port, on an emulated Uno and rigs that it does not know.

Run from the repository's root: python -m benchmarks.firmware.port [KIND [FIRST LAST [FOLDER]]]

KIND is `encoders`, or `duty` or `torque` for a custom motor of that kind with a custom sensor on
the pole. FIRST and LAST are seeds. The firmware is what `poise flash --hex` makes of the folder.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.emulator.chip import Chip, flash_of
from benchmarks.harness.firmware.port import DEVICES_CPP, random_port_truth
from benchmarks.harness.plants.rig import directions_agree, scale_error, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.rigs.bringup import TimedRig, tried
from runtime.api.flash import flash
from runtime.config import read_json


def one_rig(kind: str, seed: int, home: Path) -> list[str]:
    truth = random_port_truth(seed, "" if kind == "encoders" else kind)
    folder = user_folder(home / "rig", truth)
    if truth.custom:
        (folder / "devices.cpp").write_text(DEVICES_CPP)
    flash(str(folder), None, home / "uno.hex", None)
    image = flash_of((home / "uno.hex").read_text())

    def board(wiring, boot):
        return EmulatedBoard(wiring, Chip("atmega328p", image))

    hard = TimedRig(home / "truth", truth, seed, board=board)
    _, lines = scripted(hard, "bringup", folder, "--out", home / "run")
    rig_s, result = hard.now_ms / 1000, lines[-1]
    print(result, file=sys.stderr)
    if result.get("stage") in (None, "calibrate"):
        return [str(seed), f"FAILED ({result['error']})"]
    proof = read_json(folder / "calibration.json")["steps"]["board"]
    cells = [str(seed), f"{proof['guard_rate_hz']}", f"{proof['hang_cut_ms']}"]
    cells += ["right" if directions_agree(folder, truth.reversals) else "WRONG"]
    cells += [f"{scale_error(folder, truth):.2%}", f"{rig_s:.0f}", str(result["trials"])]
    passed = result["passed"]
    cells += [tried(hard, home / "run", folder)[0] if passed else f"FAILED ({result['stage']})"]
    return [*cells, f"{hard.plant.hardest_impact_m_s:.2f}"]


def main(kind: str = "encoders", first: str = "0", last: str = "4", keep_in: str = "") -> None:
    if kind not in ("encoders", "duty", "torque"):
        sys.exit(f"There is no kind {kind!r}; choose from encoders, duty and torque.")
    columns = ["Rig", "Guards, Hz", "Hang, ms", "Signs", "Scale error", "Rig, s", "Trials"]
    columns += ["Result", "Hardest impact, m/s"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(int(first), int(last) + 1):
            home = Path(keep_in or temporary) / str(seed)
            with contextlib.redirect_stderr(io.StringIO()) as said:
                cells = one_rig(kind, seed, home)
            (home / "stderr.txt").write_text(said.getvalue())
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
