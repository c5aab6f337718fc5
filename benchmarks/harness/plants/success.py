"""A policy's success on a hard cart-pole, judged by the plant's own state and none of Poise's."""

import math
import random
from contextlib import suppress

from firmware_protocol.protocol.messages import Fault
from runtime import Policy, load_rig
from runtime.control.agents import PolicyAgent
from runtime.control.episode import EpisodeRunner
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.motion.homing import home

UPRIGHT_RAD, EPISODE_S = math.radians(15), 10.0


def successes(hard, policy_path, folder, episodes, most_failures=math.inf):
    """For each episode, whether it succeeded. Each starts at rest, as after homing."""
    rig, policy, plant, rng = load_rig(folder), Policy(policy_path), hard.plant, random.Random(0)
    held, port, found = bool(rig.task(policy.task).start_upright), hard.replug(), []
    plant.spin, plant.angle = 0.0, math.pi + 0.05
    with Session(rig, port).connected() as robot:
        try:
            home(robot, port)
        except RigFault:
            return [False] * episodes
        while len(found) < episodes and found.count(False) <= most_failures:
            plant.x = plant.pulley = rng.uniform(-0.02, 0.02)
            plant.angle += math.remainder(math.pi + rng.uniform(-0.1, 0.1) - plant.angle, math.tau)
            plant.v = plant.motor_speed = plant.spin = 0.0
            hard.board._motor_guards[0].heat = 0  # as after a long rest
            robot.wait(0.5)
            runner, agent = EpisodeRunner(robot), PolicyAgent(robot, port, policy, rig, tuple)
            tilts = []
            with (
                suppress(RigFault),
                runner.time_limit(EPISODE_S),
                robot.after_each_read(
                    lambda t=tilts, r=runner: r.result.episodes and t.append(_tilt(plant))
                ),
            ):
                runner.play(agent)
            judged = tilts[0 if held else len(tilts) // 2 :]
            found.append(runner.result.seconds >= EPISODE_S and max(judged) < UPRIGHT_RAD)
            robot.disarm()
            robot.wait(0.3, tuple(Fault))
            robot.clear()
    return found


def _tilt(plant):
    return abs(math.remainder(plant.angle, math.tau))
