"""Rigs, policies and runs for the tests."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

from firmware_protocol.protocol.messages import Fault, Mode
from firmware_protocol.reference.board import RECOVERABLE
from runtime import load_rig
from runtime.control.agents import DryRunAgent, OnboardAgent, PolicyAgent
from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.policy.metadata import METADATA_KEY
from runtime.rig.templates import copy_template
from runtime.signals.spec import spec_of
from sim.virtual.options import parse_options
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig
from trainer.exporting.graph import actor_graph
from trainer.exporting.policy_files import policy_file
from trainer.networks.actors import new_actor
from trainer.networks.spaces import spaces_of

POISE = str(Path(sys.executable).with_name("poise"))

NO_SWITCHES = {"limit_switches =": "# limit_switches =", 'home = "switch"': 'home = "stop"'}
REVERSED = {
    "counts_per_m = 20000": "counts_per_m = 20000, reversed = true",
    "counts_per_turn = 1200": "counts_per_turn = 1200, reversed = true",
    "supply_v = 12": "supply_v = 12\nreversed = true",
}

TWO_MOTORS_TOML = """
format = 1
[joints.arm]
encoder = { a = 2, b = 4, counts_per_turn = 2048 }
travel_rad = 3.0
home = "stop"
[joints.wheel]
encoder = { a = 3, b = 5, counts_per_turn = 400 }
home = "here"
[motors.spin]
joint = "wheel"
bridge = "pwm_dir"
pins = { pwm = 10, dir = 12 }
supply_v = 6
stall_torque_n_m = 0.05
free_speed_rad_s = 30
[motors.swing]
joint = "arm"
bridge = "tb6612"
pins = { pwm = 9, in1 = 7, in2 = 8 }
supply_v = 12
stall_torque_n_m = 0.5
free_speed_rad_s = 8
[tasks.hold]
episode_s = 2
success = { joint = "arm", within_deg = 10, from_s = 1 }
rewards = [{ term = "balanced", joint = "arm", weight = 1 }]
[randomise]
mass_scale = [0.8, 1.2]
delay_s = [0.002, 0.03]
"""
TWO_MOTORS_XML = """
<mujoco><worldbody><body>
  <joint name="arm" axis="0 0 1" frictionloss="0.01"/>
  <geom type="capsule" fromto="0 0 0 0.1 0 0" size="0.01" mass="0.2"/>
  <body pos="0.1 0 0">
    <joint name="wheel" axis="1 0 0" frictionloss="0.001"/>
    <geom type="sphere" size="0.05" mass="0.1"/>
  </body>
</body></worldbody></mujoco>
"""


def rig_folder(folder, toml=None, xml=None, template="cartpole"):
    """A copy of a template, with texts in its two files replaced."""
    copy_template(template, folder)
    for name, edits in (("rig.toml", toml), ("model.xml", xml)):
        text = (folder / name).read_text()
        for old, new in (edits or {}).items():
            assert old in text, old
            text = text.replace(old, new, 1)
        (folder / name).write_text(text)
    return folder


def edited_rig(folder, toml=None, xml=None, template="cartpole"):
    return load_rig(rig_folder(folder, toml, xml, template))


def two_motor_rig(folder):
    folder.mkdir(exist_ok=True)
    (folder / "rig.toml").write_text(TWO_MOTORS_TOML)
    (folder / "model.xml").write_text(TWO_MOTORS_XML)
    return load_rig(folder)


def random_actor(rig, gain=30.0):
    spec = spec_of(rig.settings, rig.task(None))
    actor = new_actor(spaces_of(spec), (16, 16), np.random.default_rng(0))
    actor.body.layers.matrices()[-1][:] *= gain
    return actor


def write_policy(path, rig, graph=None):
    graph = graph or actor_graph(random_actor(rig))
    path.write_bytes(policy_file(graph, rig, rig.task_name(None), {}, {}))
    return path


def tampered(path, out, change):
    """A copy of a quantised policy, after `change` has been at its stored integers."""
    model = onnx.load(path)
    metadata = json.loads(model.metadata_props[0].value)
    change(metadata["quantised"])
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(metadata)})
    onnx.save(model, out)
    return out


def graph_from_text(signature, body):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    return onnx.parser.parse_model(f"{header} policy {signature} {{ {body} }}")


class WatchedRig(VirtualRig):
    """Keeps the first motor's duty and the first joint's true motion, for every millisecond."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.duty_log, self.position_log, self.speed_log = [0], [0.0], [0.0]
        self.injected_at_ms = None

    def step(self):
        super().step()
        self.duty_log.append(self.duties[0])
        self.position_log.append(self.plant.positions.item(0))
        self.speed_log.append(self.plant.speeds.item(0))

    def inject(self, fault):
        self.injected_at_ms = self.now_ms
        super().inject(fault)

    def off_at_ms(self):
        """Lets a second pass with no host, and returns when the motor was last switched off."""
        for _ in range(1000):
            self.step()
        return max((ms + 1 for ms, duty in enumerate(self.duty_log) if duty), default=0)


def virtual_port(rig, options=""):
    parsed = parse_options(options, rig.settings)
    return VirtualPort(WatchedRig(rig, parsed.seed, parsed.faults))


def read_rows(path):
    """A recording's rows. Fails unless every one of them is whole."""
    text = path.read_text()
    assert text.endswith("\n")
    rows = list(csv.DictReader(text.splitlines()))
    assert all(None not in row and row["format"] == "2" for row in rows)
    return rows


def poise(*args, **kwargs):
    kwargs.setdefault("input", "")
    command = [POISE, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **kwargs)


BASE_INSTALL = """
import sys
for name in "gymnasium matplotlib mujoco onnx rich tensorboard torch".split():
    sys.modules[name] = None
from runtime.cli import main
sys.exit(main(sys.argv[1:]))
"""


def on_base_install(*args):
    command = [sys.executable, "-c", BASE_INSTALL, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


def last_json(stdout):
    return [json.loads(line) for line in stdout.splitlines()][-1]


def charge(robot, duty):
    """Drives until a guard trips, and gives where the joint then was."""
    robot.arm(Mode.RUN)
    while not robot.tick.state.fault:
        robot.drive([duty])
        robot.read(tolerate=RECOVERABLE)
    assert robot.tick.state.fault == Fault.TRAVEL
    return robot.position(0)


def run_policy(
    policy, rig, port, *, setpoints=None, dry_run=False, on_board=False, homed=False, **options
):
    """With `homed`, a virtual rig is centred and given its true zeros, which spares its homing."""
    agent = DryRunAgent if dry_run else OnboardAgent if on_board else PolicyAgent
    run = PolicyRun(policy, rig, agent=agent, **options)
    run.setpoints = setpoints or run.setpoints
    session = Session(rig, port)
    if not homed:
        return run.complete(session)
    plant, ends = port.rig.plant, [bool(joint.travel) for joint in rig.settings.joints.values()]
    plant.place(np.array([True]), np.where(ends, 0.0, plant.positions), plant.speeds)
    at_boot = plant.counts(plant.positions)[0]

    def set_zeros():
        for joint, count in enumerate(at_boot):
            session.robot.set_zero(joint, -count)

    return run.complete(session, set_zeros)
