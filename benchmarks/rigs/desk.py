"""`poise bringup` on balancers and beams of which it knows only what a user reads off the parts.

Run from the repository's root: python -m benchmarks.rigs.desk KIND FIRST LAST [FOLDER]

KIND is balancer or ball_beam, and FIRST and LAST are seeds. One bringup in three is on an emulated
Uno. Every balancer is then embedded, and runs on an emulated Uno with no host and no cable. Each
figure is of the plant's own state.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.emulator.chip import Chip, flash_of
from benchmarks.harness.plants.balancer import random_balancer
from benchmarks.harness.plants.ball_beam import random_ball_beam
from benchmarks.harness.plants.desk import BalancerRig, BallBeamRig
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.scoring import print_heading, print_row
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import Aim, Status
from runtime.api.embed import embed
from runtime.faults import fault_name
from runtime.util import PoiseError

STANDING_S, SHOVE_M_S, SPEED_M_S, TURN_RAD_S = 60, 0.2, 0.2, 1.0
GOALS_M, GOAL_S, SETTLING_S, WITHIN_M = (0.08, -0.08, 0.03, -0.05), 6, 4, 0.01


def brought_up(rig, home):
    """Its time includes the operator's, and leaves out that of simulating the rig."""
    started_s, simulating_s, step = time.process_time(), 0.0, rig.step

    def timed_step():
        nonlocal simulating_s
        simulating_s -= time.thread_time()
        step()
        simulating_s += time.thread_time()

    rig.step = timed_step
    result = scripted(rig, "bringup", home / "rig", "--out", home / "run")[1][-1]
    rig.step, total_s = step, time.process_time() - started_s - simulating_s + rig.now_ms / 1000
    print(result, file=sys.stderr)
    if not result.get("passed"):
        return False, [f"FAILED ({result.get('stage')}: {result.get('error')})"]
    return True, [
        "designed" if result["designed"] else "learned",
        f"{total_s:.0f}",
        result["trials"],
    ]


def is_armed(rig):
    return bool(rig.state) and rig.state.status == Status.ARMED


def wait_until(rig, done, seconds):
    """Gives the milliseconds that it took, or None."""
    for elapsed_ms in range(1000 * seconds):
        if done():
            return elapsed_ms
        rig.run(0.001)
    return None


def stand_up(rig):
    rig.operator.ask("hold_upright", joint="pitch")
    started = wait_until(rig, lambda: is_armed(rig), 15) is not None
    rig.operator.ask("release", joint="pitch")
    return started


def followed(rig, scales, goal, wanted, measure):
    """The mean over the last three seconds of six, after which the goal is zero again."""
    codec, samples = Codec(4, 2, ()), []
    for n in range(90):
        rig.write(
            codec.encode(Aim(list(scales).index(goal), round(wanted * (n < 60) * scales[goal])))
        )
        rig.run(0.1)
        samples.append(measure())
    return float(np.mean(samples[30:60]))


def embedded(rig, home):
    image, plant = home / "uno.hex", rig.plant
    flags = {"port": None, "c_path": None, "autostart": False, "uncalibrated": False}
    try:
        scales = embed(home / "run", str(home / "rig"), hex_path=image, **flags).facts[
            "goal_scales"
        ]
    except PoiseError as error:
        return [f"FAILED ({error})"]
    rig.operator.ask("lay_down", joint="pitch")
    wait_until(rig, rig.operator.done, 15)
    plant.power_cycle()
    plant.cable = False
    rig.replug(
        lambda wiring, boot: EmulatedBoard(wiring, Chip("atmega328p", flash_of(image.read_text())))
    )
    rig.run(2)
    places_m = []
    for _ in range(10 * STANDING_S if stand_up(rig) else 0):
        rig.run(0.1)
        places_m.append((plant.x_m, plant.y_m))
        if not is_armed(rig):
            break
    if not is_armed(rig):
        return [f"FAILED ({fault_name(rig.state.fault)} after {len(places_m) / 10:g} s)"]
    cells = [f"{np.linalg.norm(np.subtract(places_m, places_m[0]), axis=1).max():.2f}"]
    plant.shove(SHOVE_M_S * plant.truth.mass_kg)
    if wait_until(rig, lambda: not is_armed(rig), 5) is not None:
        return [*cells, "FAILED"]
    ahead = -1 if plant.truth.swapped else 1  # the motor called left says where the front is
    speed_m_s = ahead * followed(rig, scales, "speed", SPEED_M_S, lambda: plant.speed_m_s)
    cells += ["recovered", f"{speed_m_s:.3f}"]
    cells += [f"{followed(rig, scales, 'turn', TURN_RAD_S, lambda: plant.turn_rad_s):.2f}"]
    if not is_armed(rig):
        return [*cells, f"FAILED ({fault_name(rig.state.fault)})"]
    rig.operator.pick_up()
    stopped_ms = wait_until(rig, lambda: not is_armed(rig), 10)
    stays_off = wait_until(rig, lambda: is_armed(rig), 3) is None
    rig.operator.ask("lay_down", joint="pitch")
    wait_until(rig, rig.operator.done, 15)
    stands_again = stand_up(rig) and wait_until(rig, lambda: not is_armed(rig), 3) is None
    cells += [f"{stopped_ms / 1000:.1f}" if stopped_ms and stays_off else "FAILED"]
    return [*cells, "yes" if stands_again else "NO"]


def balancer(seed, home):
    truth = random_balancer(seed)
    rig = BalancerRig(home / "rig", truth, seed, emulated=seed % 3 == 0)
    cells = [truth.drive + ", L298N" * truth.l298n, f"{truth.mass_kg:.2f}"]
    passed, more = brought_up(rig, home)
    return rig, cells + more + (embedded(rig, home) if passed else [])


def placed(rig, home):
    """The ball's greatest error from SETTLING_S after each new goal until the next."""
    places_m, step = [], rig.step
    rig.step = lambda: (step(), places_m.append(rig.plant.ball_m) if rig.armed_at_ms else None)
    goals = [f"--goal=place={goal}@{GOAL_S * n}" for n, goal in enumerate(GOALS_M)]
    rig.armed_at_ms, seconds = None, GOAL_S * len(GOALS_M)
    run = scripted(rig, "run", home / "run", "--rig", home / "rig", "--seconds", seconds, *goals)[
        1
    ][-1]
    rig.step = step
    if run.get("error") or run["resets"]:
        return [f"FAILED ({run.get('error') or run['resets']})"]
    spans = np.reshape(places_m[: 1000 * seconds], (len(GOALS_M), -1))[:, 1000 * SETTLING_S :]
    errors_m = np.abs(spans - np.array(GOALS_M)[:, None]).max(axis=1)
    return [
        ", ".join(f"{1000 * each:.1f}" for each in errors_m),
        "yes" if errors_m.max() <= WITHIN_M else "NO",
    ]


def ball_beam(seed, home):
    truth = random_ball_beam(seed)
    rig = BallBeamRig(home / "rig", truth, seed, emulated=seed % 3 == 0)
    passed, more = brought_up(rig, home)
    return rig, [
        truth.sensor,
        f"{truth.reduction:.1f}",
        *more,
        *(placed(rig, home) if passed else []),
    ]


BRINGUP = ("Controller", "In all, s", "Trials")
AFTER_EMBEDDING = (
    "Strayed, m",
    "Shove",
    "Speed, m/s",
    "Turn, rad/s",
    "Lifted, off in s",
    "Restarts",
)
KINDS = {
    "balancer": (balancer, ("Wheels", "Mass, kg", *BRINGUP, *AFTER_EMBEDDING)),
    "ball_beam": (ball_beam, ("Sensor", "Reduction", *BRINGUP, "Errors, mm", "Within 10 mm")),
}


def main(kind: str, first: str, last: str, keep_in: str | None = None) -> None:
    measure, columns = KINDS[kind]
    print_heading("Rig", "Board", *columns)
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(int(first), int(last) + 1):
            home = Path(keep_in or temporary) / str(seed)
            with contextlib.redirect_stderr(io.StringIO()) as said:
                rig, cells = measure(seed, home)
            print_row(seed, "Uno" if rig.emulated else "Python", *cells)
            (home / "stderr.txt").write_text(said.getvalue())


if __name__ == "__main__":
    main(*sys.argv[1:])
