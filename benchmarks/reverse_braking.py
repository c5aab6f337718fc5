"""The `furuta` template's arm, sent at its stop until the travel guard trips.

Run from the repository's root: python -m benchmarks.reverse_braking
"""

import numpy as np

from firmware_protocol.board import RECOVERABLE
from runtime import load_rig
from runtime.connection import started
from runtime.control.braking import brake
from runtime.control.creep import go_to
from runtime.control.homing import home
from sim.virtual.port import VirtualPort
from tests.firmware_protocol.emulator.board import EmulatedBoard
from tests.rigs import WatchedRig
from tests.runtime.control.test_braking import charge

RIGS, DUTIES, FROM_RAD = 5, (200, 1000), -1.5


def charges(seed: int, emulated: bool, helped: bool) -> list[tuple[float, float]]:
    """For each duty, the room left before the stop, and the speed at which the arm met it."""
    rig, results = load_rig("furuta"), []
    board = {"board": lambda wiring, boot: EmulatedBoard(wiring)} if emulated else {}
    virtual, stop_rad = WatchedRig(rig, seed, **board), rig.settings.joints["arm"].travel / 2
    port = VirtualPort(virtual)
    with started(rig, port) as machine:
        home(machine, port)
        for duty in DUTIES:
            go_to(machine, 0, FROM_RAD)
            from_ms = virtual.now_ms
            charge(machine, duty)
            if helped:
                brake(machine)
            machine.wait(1.0 if helped else 5.0, tolerate=RECOVERABLE)
            machine.clear()
            room_rad = stop_rad - np.abs(virtual.position_log[from_ms:])
            met = np.flatnonzero(room_rad <= 0)
            speed_rad_s = abs(virtual.speed_log[from_ms + met[0] - 1]) if len(met) else 0.0
            results.append((max(room_rad.min(), 0.0), speed_rad_s))
    return results


def main() -> None:
    print("| Board | Braking | Met the stop | Least room left, rad | Hardest impact, rad/s |")
    print("|---" * 5 + "|")
    for emulated, helped in ((False, True), (True, True), (False, False)):
        rooms, speeds = np.concatenate([charges(s, emulated, helped) for s in range(RIGS)]).T
        cells = ["Uno" if emulated else "Python", "Reverse" if helped else "Shorted only"]
        cells += [f"{(rooms == 0).sum()} of {len(rooms)}", f"{rooms.min():.2f}"]
        print(f"| {' | '.join(cells)} | {speeds.max():.1f} |", flush=True)


if __name__ == "__main__":
    main()
