"""How soon the emulated Uno stops its motor, over simulated rigs drawn from the template's ranges.

Run from the repository's root: python -m benchmarks.firmware.faults POLICY [RIGS [BOARD]]

POLICY comes from `poise train cartpole`. Each fault strikes each rig at another moment of the
control period, while the pole is balanced. Times include up to 1 ms that the harness adds.
BOARD is `uno`, or `arduino:avr:uno` for the Arduino port.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness.firmware import closed_loop
from benchmarks.harness.firmware.wirings import DEFAULT_PINS, cartpole_rig
from firmware_protocol.protocol.messages import Mode
from runtime.policy.file import Policy
from runtime.rig import Rig, load_rig
from sim.virtual.options import Injection


def main(policy_path: str, rigs: str = "10", board: str = "uno") -> None:
    with tempfile.TemporaryDirectory() as folder:
        rigs_by_bridge = [load_rig(cartpole_rig(Path(folder), board, b)) for b in DEFAULT_PINS]
        report(Policy(policy_path), rigs_by_bridge, range(int(rigs)))


def report(policy: Policy, rigs_by_bridge: list[Rig], seeds: range) -> None:
    rig = rigs_by_bridge[0]
    for name, case in closed_loop.CASES.items():
        times_s = [closed_loop.BALANCING_S + 0.007 * seed for seed in seeds]
        times_ms = [closed_loop.ms_to_stop(policy, rig, case, s, times_s[s]) for s in seeds]
        stops_ms = sorted(ms for ms in times_ms if ms is not None)
        unseen = f"; {times_ms.count(None)} unseen below breakaway" if None in times_ms else ""
        print(f"{name}: {stops_ms} ms (at most {case.most_ms}){unseen}", flush=True)
    for mode in (Mode.RUN, Mode.CREEP):
        times_ms = [closed_loop.ms_to_stop_at_a_switch(rig, mode, (-1) ** s, s) for s in seeds]
        print(f"limit switch, {mode.name}: {min(times_ms)} to {max(times_ms)} ms (at most 5)")
    clearance_m = min(closed_loop.ram_the_stops(rigs_by_bridge[s % 4], s) for s in seeds)
    print(f"full duty at the stops, bridges in turn: {1000 * clearance_m:.0f} mm short at least")
    noise = [Injection("corrupt", share=0.001)]
    for seed in seeds[:3]:
        outcome, _ = closed_loop.run(policy, rig, 60, seed, noise)
        print(f"0.1% of bytes corrupted each way, rig {seed}: {outcome.summary()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
