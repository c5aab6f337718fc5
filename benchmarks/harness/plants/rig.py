"""A hard plant behind a board, with a person who is none too careful."""

import math
import random
import re

from benchmarks.harness.rigs import rig_folder
from runtime import load_rig
from sim.virtual.port import VirtualPort
from sim.virtual.readings import FAULTS
from sim.virtual.rig import VirtualRig

# How far short of an end a hand stops, how far from the middle, and its range of speeds
CARELESS = {"cart": (0.02, 0.04, (0.3, 0.6)), "arm": (0.08, 0.25, (1.5, 3))}


def user_folder(folder, truth):
    """The template, with all that a user changes in it."""
    edits = truth.entered | ({'"tb6612"': '"l298n"'} if truth.l298n else {})
    toml = rig_folder(folder, edits, template=truth.template) / "rig.toml"
    text = toml.read_text()
    if truth.pole_sensor:
        text = re.sub(r"encoder = \{ a = 3.*", truth.pole_sensor.table, text)
    if truth.stepper:
        table = truth.stepper.table(slides=truth.template == "cartpole")
        text = re.sub(r"bridge = .*?\n\n", f"{table}\n\n", text, count=1, flags=re.DOTALL)
    if truth.step_counted:
        text = re.sub(r"encoder = \{ a = 2.*\n", "", text)
    toml.write_text(text)
    return folder


def rewired(folder, reversals):
    """Reverses each encoder of a rig's folder, and then each motor, for which a flag is true."""
    flags, toml = iter(reversals), folder / "rig.toml"
    text = toml.read_text()
    for place, gap in (
        (r"^(encoder|as5600|potentiometer|custom) = \{ ?", ", "),
        (r"^\[motors\.\w+\].*\n", "\n"),
    ):

        def flagged(found, gap=gap):
            return f"{found[0]}reversed = {str(next(flags)).lower()}{gap}"

        text = re.sub(place, flagged, text, flags=re.MULTILINE)
    toml.write_text(text.replace(", }", " }"))
    return folder


def reversals_of(folder):
    settings = load_rig(folder).settings
    encoders = [joint.sensor for joint in settings.joints.values() if not joint.steps]
    return tuple(part.reversed for part in (*encoders, *settings.motors.values()))


def directions_agree(folder, reversals):
    """A rig whose ends nothing senses looks the same in a mirror, so either answer is right."""
    wrong = {found != true for found, true in zip(reversals_of(folder), reversals, strict=True)}
    joints = load_rig(folder).settings.joints.values()
    ends = any(joint.swept if joint.steps else joint.travel for joint in joints)
    return wrong == {False} or (wrong == {True} and not ends)


def scale_error(folder, truth):
    joints = load_rig(folder).settings.joints.values()
    scales = list(truth.scales)
    if truth.pole_sensor:
        scales[1] = truth.pole_sensor.counts_per_turn
    if truth.step_counted:
        scales[0] = truth.stepper.steps_per_unit * (1 if truth.template == "cartpole" else math.tau)
    return max(abs(j.sensor.scale / true - 1) for j, true in zip(joints, scales, strict=True))


def sensed_reversals(truth):
    return truth.reversals[truth.step_counted :]


class Person:
    """Moves a joint by force, stops short of the mark or past it, and lets go."""

    def __init__(self, plant, seed):
        self._plant, self._rng = plant, random.Random(seed)
        self._joint = None
        self.sides = {"min": -1, "centre": 0, "max": 1}
        self.reaches_the_stops = False
        self._idle_ms = 0  # from letting go until the answer

    def ask(self, request, joint, to=None, degrees=0):
        plant, rng = self._plant, self._rng
        if request == "release":
            self._hold_ms = rng.uniform(80, 200)
            return
        self._joint, self._hold_ms = plant.joints.index(joint), 400
        self._hand = float(plant.positions[0, self._joint])
        if request == "slide":
            self._idle_ms = rng.uniform(0, 2500) if joint == "arm" else 0
            most_short, astray, speeds = CARELESS[joint]
            misses = to != "centre" and not self.reaches_the_stops
            short = rng.uniform(0, most_short) if misses else 0.0
            self._goal = self.sides[to] * (plant.truth.stop - short)
            self._goal += rng.uniform(-astray, astray) * (to == "centre")
            self._speed = rng.uniform(*speeds)
        elif request == "hold_upright":
            self._goal = self._hand - math.remainder(
                self._hand + rng.uniform(-0.01, 0.01), math.tau
            )
            self._speed, self._hold_ms = rng.uniform(2.5, 4), math.inf
        else:
            self._goal = self._hand + math.remainder(math.pi - self._hand, math.tau)
            self._goal += rng.choice([-1, 1]) * math.radians(degrees)
            self._goal += rng.uniform(-1, 1) * (0.2 if degrees else 0.02)
            self._speed = rng.uniform(2.5, 4)

    def done(self):
        if self._joint is None:
            return self._idle_ms <= 0
        return self._hold_ms == math.inf and self._hand == self._goal

    def holds(self, joint):
        return False  # it pulls, and a stepper that is enabled resists

    def act(self, elapsed_ms, armed):
        self._plant.let_go()
        self.move(elapsed_ms)

    def move(self, elapsed_ms):
        if self._joint is None:
            self._idle_ms -= elapsed_ms
            return
        stride = self._speed * elapsed_ms / 1000
        self._hand = min(max(self._goal, self._hand - stride), self._hand + stride)
        self._plant.pull(self._joint, self._hand)
        self._hold_ms -= elapsed_ms * (self._hand == self._goal)
        if self._hold_ms <= 0:
            self._joint = None


class TwoHanded:
    """The second hand is for the third joint. Each errs, and lets go, in its own time."""

    def __init__(self, plant, seed):
        self._plant, self._hands = plant, (Person(plant, seed), Person(plant, f"other {seed}"))

    def ask(self, request, joint, part=None, **details):
        self._hands[self._plant.joints.index(joint) == 2].ask(request, joint, **details)

    def done(self):
        return all(hand.done() for hand in self._hands)

    def holds(self, joint):
        return False

    def act(self, elapsed_ms, armed):
        self._plant.let_go()
        for hand in self._hands:
            hand.move(elapsed_ms)


class _PoleReadings:
    def __init__(self, plant, rng):
        self._plant, self._rng, self.fault = plant, rng, None

    def __call__(self, count):
        truth = self._plant.truth
        if self.fault:
            return FAULTS[self.fault] or self._rng.randrange(4096)
        angle_rad = self._plant.positions[0, 1] * (-1 if truth.pole_reversed else 1)
        return truth.pole_sensor.reading(angle_rad, self._rng)


class PluggedRig(VirtualRig):
    def replug(self, board=None, boot_ms=0):
        """A new connection, which resets the board. `board` makes one with other firmware."""
        self._new_board = board or self._new_board
        self._boot(after_ms=boot_ms)
        self.to_board.arrived(math.inf)
        self.to_host.arrived(math.inf)
        return VirtualPort(self)


class HardRig(PluggedRig):
    """`miswire` takes the encoders' counts, and gives what reaches the board."""

    def __init__(self, folder, truth, seed=0, miswire=lambda counts: counts, **options):
        wired, plant = (
            rewired(user_folder(folder, truth), sensed_reversals(truth)),
            truth.plant(seed),
        )
        super().__init__(load_rig(wired), seed, plant=plant, **options)
        person = TwoHanded if len(plant.joints) > 2 else Person
        self.operator, self._miswire = person(plant, seed), miswire
        self.driven_ms = self._switches = self._switched_ms = self._bouncing = 0
        self._bounces = random.Random(seed)
        if truth.pole_sensor:
            self.readings[1] = _PoleReadings(self.plant, random.Random(f"noise {seed}"))

    def read(self):
        return b"" if self.now_ms % (self.plant.truth.burst_ms or 1) else super().read()

    def step(self):
        super().step()
        self.driven_ms += any(self.duties)

    def _sample(self):
        sample = super()._sample()
        if changed := sample.inputs ^ self._switches:
            self._switches, self._switched_ms, self._bouncing = sample.inputs, self.now_ms, changed
        if self.now_ms < self._switched_ms + self.plant.truth.bounce_ms:
            bounced = self._bouncing * self._bounces.getrandbits(1)
            sample = sample._replace(inputs=sample.inputs ^ bounced)
        return sample._replace(counts=self._miswire(sample.counts))
