"""The rig's time from opening the port to the policy's first tick, and how good the zeros are.

Run from the repository's root: python -m benchmarks.host.first_tick [KIND [FIRST LAST]]

KIND is `virtual`, for the cart-pole template's virtual rig, or one of `benchmarks.rigs.bringup`.
Those are given their true scales and directions. The time includes the bootloader's, and the wait
for stale bytes that a real port needs.
"""

import math
import re
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness.plants.rig import HardRig, PluggedRig
from benchmarks.harness.scoring import print_heading, print_row
from benchmarks.rigs.bringup import KINDS
from firmware_protocol.protocol.messages import Mode
from runtime import load_rig
from runtime.control.session import Session
from runtime.control.starts import start_of
from runtime.link.link import STALE_S
from sim.virtual.rig import REBOOT_MS


def started(rig, virtual: PluggedRig) -> tuple[float, float, float]:
    """The seconds, and the errors of the first joint's zero and of the pole's."""
    port, opened_ms = virtual.replug(boot_ms=REBOOT_MS), virtual.now_ms
    port.stale_s = STALE_S
    with Session(rig, port).connected() as robot:
        start_of(rig.task(None)).home(robot, port, by_hand=False)
        robot.arm(Mode.RUN)
        seconds = (virtual.now_ms - opened_ms) / 1000
        robot.disarm()
        errors = zero_errors(robot, virtual)
    return seconds, *errors


def zero_errors(robot, virtual) -> tuple[float, float]:
    """Of the mean positions over a while, as the board's samples arrive late."""
    robot.wait(1.0)
    end_s, errors = robot.tick.time_s + 6.0, []
    while robot.read().time_s < end_s:
        errors.append([robot.position(0), robot.position(1)] - virtual.plant.positions[0])
    driven, pole = np.average(errors, axis=0, weights=np.hanning(len(errors)))
    return abs(driven), abs(math.remainder(pole, math.tau))


def drawn(kind: str, seed: int, folder: Path):
    if kind == "virtual":
        return (rig := load_rig("cartpole")), PluggedRig(rig, seed)
    truth = KINDS[kind][0](seed)
    hard = HardRig(folder, truth, seed)
    toml = folder / "rig.toml"
    scales = iter(truth.scales)
    toml.write_text(
        re.sub(r"(counts_per_\w+ = )\d+", lambda m: f"{m[1]}{next(scales)}", toml.read_text())
    )
    return load_rig(folder), hard


def main(kind: str = "virtual", first: str = "0", last: str = "19") -> None:
    rows: dict[str, list[tuple[float, ...]]] = {}
    for seed in range(int(first), int(last) + 1):
        with tempfile.TemporaryDirectory() as folder:
            rig, virtual = drawn(kind, seed, Path(folder))
            row = *started(rig, virtual), getattr(virtual.plant, "hardest_impact_m_s", math.nan)
        joint = next(iter(rig.settings.joints.values()))
        rows.setdefault(joint.home, []).append(row)
    errors = [f"RMS error of the first zero, m{joint.unit}", "Of the pole's, mrad"]
    print_heading("Homed by", "Rigs", "Median, s", "Range, s", *errors, "Hardest impact, m/s")
    for home, found in rows.items():
        times_s, driven, pole, impacts = np.transpose(found)
        cells = [f"{statistics.median(times_s):.1f}", f"{min(times_s):.1f} to {max(times_s):.1f}"]
        cells += [f"{1000 * np.sqrt(np.mean(each**2)):.2f}" for each in (driven, pole)]
        print_row(home, str(len(found)), *cells, f"{impacts.max():.2f}".replace("nan", "-"))


if __name__ == "__main__":
    main(*sys.argv[1:])
