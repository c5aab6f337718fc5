"""Programs of every kind, and the hardest things to ask of them."""

import os
import subprocess
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.harness.emulator.board import EmulatedBoard, chip_name, image_for
from benchmarks.harness.emulator.chip import Chip, flash_of
from benchmarks.harness.firmware.bench import Bench
from firmware_protocol.codegen.policy_headers import single_file
from firmware_protocol.onboard.inference import IntegerPolicy
from firmware_protocol.protocol.integers import wrap
from firmware_protocol.protocol.messages import Aim, Mode, Result, Status
from firmware_protocol.reference.attitude import ImuSample
from firmware_protocol.targets.avr.chips import CHIPS
from runtime.embedding.program import budget_of, program_of, shape_of
from runtime.policy.quantised import IntegerNetwork
from runtime.rig.board_setup import stepper_configs, wiring_of
from runtime.rig.estimate_setup import imu_config, range_configs, servo_configs
from runtime.signals.spec import spec_of
from sim.envs.batch import RigBatchEnv
from trainer.designing import lqg
from trainer.designing.design import _at_every_tick, tuning_for
from trainer.designing.integers import integers_of
from trainer.designing.plant import DesignPlant
from trainer.designing.wishes import Wishes
from trainer.exporting.graph import actor_graph
from trainer.networks.actors import new_actor
from trainer.networks.spaces import spaces_of
from trainer.quantising.dense import dense_of
from trainer.quantising.rounding import rounded

HARNESS = Path(__file__).with_name("harness.c")
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
QUESTION_AT, ANSWER_AT, GPIOR0_AT = 0x700, 0x780, 0x3E
KINDS = {  # a template, and changes to its rig.toml
    "cartpole": ("cartpole", {}),
    "furuta": ("furuta", {}),
    "goal and history": ("servo", {}),
    "two motors on levels": ("gripper", {"history = 2": "duty_levels = [-0.5, 0, 0.02, 0.3]"}),
    "stepped and repeated": (
        "servo",
        {"history = 3": "duty_levels = [-1, -0.2, 0, 0.2, 1]\nstepped = true\naction_repeat = 3"},
    ),
}


def untrained(rig, delay_ms=0):
    """The largest program that fits, and its actor."""
    spec, observations = spec_of(rig.settings, rig.task(None)), _observations(rig)
    hidden = budget_of(rig.settings).largest_hidden(shape_of(spec, (), delay_ms))
    actor = new_actor(spaces_of(spec), hidden, np.random.default_rng(0))
    actor.normaliser.update(observations)
    actor.body.layers.matrices()[-1][:] *= 40
    return rounded_program(actor_graph(actor), rig, delay_ms), actor


def designed(rig):
    """An LQG, without the evaluations that `design` makes."""
    task = rig.task_name(None)
    tuning = tuning_for(plant := DesignPlant(_at_every_tick(rig, task), task))
    integers = integers_of(plant, lqg.design(plant, Wishes(), tuning), tuning, None)
    return program_of(spec_of(rig.settings, plant.task), integers, rig.settings)


def rounded_program(graph, rig, delay_ms=0):
    """A network that fits, in integers, without the evaluations that `quantise` makes."""
    spec = spec_of(rig.settings, rig.task(None))
    parts = rounded(dense_of(graph), spec.features, _observations(rig), spec.choices > 0)
    return program_of(spec, IntegerNetwork(*parts, delay_ms), rig.settings)


def _observations(rig):
    rng, observations = np.random.default_rng(0), []
    (episodes := RigBatchEnv(rig, None, 32, rng, practice_s=1)).reset()
    for _ in range(10):
        episodes.step(episodes.random_actions(rng))
        observations.append(episodes.observe())
    return np.concatenate(observations)


def questions(program, count):
    """Rows as the harness takes them: plausible motion, stillness, noise and the very extremes."""
    rng, joints, rows = np.random.default_rng(0), len(program.joints), []
    width, extremes = joints + len(program.goals) + 1, [-(2**31), 1 - 2**31, -1, 0, 1, 2**31 - 1]
    while len(rows) < count:
        scale = np.where(np.arange(width) < joints, 1, 500)
        match rng.choice(6, p=[0.45, 0.2, 0.03, 0.12, 0.1, 0.1]):
            case 0:
                block = scale * rng.normal(0, 3, (30, width)).cumsum(axis=0).cumsum(axis=0)
            case 1:
                block = scale * rng.normal(0, 2, (30, width)).cumsum(axis=0)
            case 2:
                block = np.tile(scale * rng.integers(-300, 300, width), (160, 1))
            case 3:
                block = rng.integers(-(2**31), 2**31, (20, width)) >> rng.integers(
                    0, 31, (20, width)
                )
            case 4:
                block = rng.choice(extremes, (20, width))
            case 5:  # through the wrap
                block = 2**31 - 100 + rng.integers(0, 20, (20, width)).cumsum(axis=0)
        resets = (np.arange(len(block)) == 0) * (rng.random() < 0.8)
        rows += np.column_stack([resets, wrap(block.astype(np.int64), 32)]).tolist()
    return np.array(rows[:count], "<i4")


def reference_answers(program, rows):
    reference, joints, answers = IntegerPolicy(program), len(program.joints), []
    for resets, *row in rows.tolist():
        reference = IntegerPolicy(program) if resets else reference
        duties = reference.step([row[:joints]], [row[joints:-1]])[0]
        dead = reference.unanswered[0]
        answers.append([dead.argmax() + 1 if dead.any() else 0, *duties])
    return np.array(answers)


def chip_answers(program, rows, folder):
    flags = ["-mmcu=atmega328p", "-std=gnu99", "-Os", "-flto", *WARNINGS]
    _compile("avr-gcc", flags, program, folder)
    subprocess.run(["avr-objcopy", "-Oihex", folder / "harness", folder / "hex"], check=True)
    chip, answers = Chip("atmega328p", flash_of((folder / "hex").read_text())), []
    memory = np.frombuffer(chip.registers, np.uint8)
    chip.run(1_000_000)
    for row in rows:
        memory[QUESTION_AT : QUESTION_AT + row.nbytes], memory[GPIOR0_AT] = row.view(np.uint8), 1
        for _ in range(20):
            if memory[GPIOR0_AT]:
                chip.run(4000)
        assert not memory[GPIOR0_AT]
        answers.append(memory[ANSWER_AT:].view("<i2")[: 1 + len(program.motors)].tolist())
    return np.array(answers)


def native_answers(program, rows, folder):
    flags = ["-std=c99", "-pedantic", "-O1", "-Wconversion", *WARNINGS]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    _compile("gcc", flags, program, folder)
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(
        [folder / "harness"], input=rows.tobytes(), capture_output=True, env=environment
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return np.frombuffer(done.stdout, "<i2").reshape(len(rows), -1)


def _compile(compiler, flags, program, folder):
    (folder / "exported.c").write_text(single_file(program, []))
    subprocess.run([compiler, *flags, "-I", folder, HARNESS, "-o", folder / "harness"], check=True)


def _device_configs(settings):
    """With guards that do their work, and never trip."""
    imus = [replace(imu_config(settings), racing_speed=2**32 - 1)] if settings.imu else []
    ranges = [replace(config, steep=65_535) for config in range_configs(settings)]
    return [*imus, *ranges, *servo_configs(settings), *stepper_configs(settings)]


def at_full_speed(rig, program, standalone=None, duration_ms=2000):
    """Runs the policy with each encoder at its speed limit. Gives image, stack bytes and cycles."""
    wiring = wiring_of(rig.settings)
    image = image_for(wiring, program, standalone)
    board = EmulatedBoard(wiring, Chip(CHIPS[chip_name(wiring)].mcu, flash_of(image.intel_hex)))
    bench = Bench(board, wiring)
    counted = [not (joint.driver.estimate or joint.driver.steps) for joint in wiring.joints]
    limits = {"max_speed": 2**30, "reach": 2**30, "stop_ms": 50}
    joints, also = [limits | {"coupled": each} for each in counted], _device_configs(rig.settings)
    for config in range_configs(rig.settings):
        bench.counts[config.index] = config.low + 20
    bench.imu = ImuSample((-3000, 500, 7000, 90, -80, 70))  # leaning, which keeps steppers flat out
    bench.configure(joints, {"breakaway_duty": 1000}, program.period_ms, also=also)
    assert bench.arm(Mode.POLICY) == Result.OK
    bench.duties = [0] * len(wiring.motors)
    fastest = [j.max_speed * j.counts_per_unit / 1000 for j in rig.settings.joints.values()]
    fastest = np.multiply(fastest, counted).tolist()
    for ms in range(duration_ms):
        bench.speeds = [int(n * (ms + 1)) - int(n * ms) for n in fastest]
        if ms % program.period_ms == 0:
            for goal in range(len(program.goals)):
                bench.send(Aim(goal, 1000 * ms))
        bench.run(1)
    bench.speeds = [0] * len(fastest)
    bench.run(2 * program.period_ms + 10)
    state = bench.state
    assert state.status == Status.ARMED, state
    assert list(compress(state.counts, counted)) == list(compress(bench.counts, counted))
    assert (sum(state.encoder_errors), state.bad_frames) == (0, 0)
    counters = board.chip.counters
    return image, counters.stack_bytes, counters.longest_step_cycles
