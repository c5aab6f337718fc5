"""Trials of steppers and absolute sensors on a bench, for the tests and the benchmarks alike."""

import random

from benchmarks.harness.firmware.bench import Bench
from firmware_protocol.protocol.messages import NO_REPLY, Clear, State, Status
from firmware_protocol.reference.stepping import MAX_STEPS_PER_MS, RATE_SHIFT

RAMP_MS = 50


def stepping_at(board, wiring, steps_per_ms):
    """A bench whose steppers have come up to this top speed, with the link at 100 Hz."""
    counts = [2000 * bool(joint.driver.reading) for joint in wiring.joints]
    bench, max_pace = Bench(board, wiring, counts), 1000 * RAMP_MS
    bench.run(20)
    limits = {"max_speed": 1000 * 256, "reach": 2**30, "stop_ms": 50}
    stepper = {"max_pace": max_pace, "step_gain": (steps_per_ms << RATE_SHIFT) // max_pace}
    bench.configure([limits] * len(wiring.joints), {"breakaway_duty": 1000}, 10, stepper=stepper)
    bench.ask(Clear())
    bench.drive(999)
    bench.run(RAMP_MS + 5)
    return bench


def step_losses(board, steps_per_ms, edges_per_ms=0, duration_ms=300):
    """What an emulated board loses at this rate, beside its encoders' edges. Empty if nothing."""
    assert steps_per_ms <= MAX_STEPS_PER_MS
    wiring, rng = board.wiring, random.Random(0)
    bench = stepping_at(board, wiring, steps_per_ms)
    first, before = len(bench.heard), [driver.steps for driver in board.drivers.values()]
    for _ in range(duration_ms):
        moving = (joint.driver.edges or joint.driver.rising_edge for joint in wiring.joints)
        bench.speeds = [(edges_per_ms + rng.randint(0, 1)) * bool(each) for each in moving]
        bench.run(1)
    made = [driver.steps - was for driver, was in zip(board.drivers.values(), before, strict=True)]
    states = [message for message in bench.heard[first:] if isinstance(message, State)]
    problems = {
        "steps": any(abs(steps - steps_per_ms * duration_ms) > 3 for steps in made),
        "states": len(states) < duration_ms // 10 - 1,
        "drives": any(state.reply_ms == NO_REPLY for state in states),
        "readings": bench.state.encoder_errors != states[0].encoder_errors,
        "armed": bench.state.status != Status.ARMED,
    }
    return [name for name, lost in problems.items() if lost]
