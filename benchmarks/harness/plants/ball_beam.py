"""A ball on a beam that a hobby servo tilts, written apart from Poise's simulator.

The ball's place is 0 midway between the stops, and positive away from the sensor. A positive beam
angle rolls it that way.
"""

import math
import random
from dataclasses import dataclass

from benchmarks.harness.plants.motor import GRAVITY

DT = 0.001
FRAME_MS = 20
NO_ECHO_US = 38_000
LED_DUTY = 0.12  # the share of the time for which a Sharp's LED disturbs its output

# A solid ball gains 5/7 g a radian on the flat and a hollow one 3/5; less the deeper it sits
BALLS = {  # diameter, and the ranges of g a radian, of rolling resistance and of bounce
    "ping_pong": (0.04, (0.5, 0.59), (0.002, 0.005), (0.4, 0.65)),
    "golf": (0.043, (0.6, 0.7), (0.003, 0.007), (0.3, 0.5)),
    "steel": (0.025, (0.58, 0.71), (0.0008, 0.0025), (0.15, 0.4)),
}


@dataclass(frozen=True)
class Servo:
    us_per_rad: float
    level_us: float
    reversed: bool
    most_rad_s: float
    lag_s: float
    dead_band_us: float  # its whole width


@dataclass(frozen=True)
class Sharp:
    model: str
    curve: tuple[float, float, float]  # volts are a / (metres + b) + c
    ripple: float  # the share by which the ball's round face bends that
    ripple_phase_rad: float
    period_ms: float
    noise_mv: float  # of each update
    spike_mv: float

    def millivolts(self, distance_m):
        a, b, c = self.curve
        bend = 1 + self.ripple * math.sin(math.tau * distance_m / 0.3 + self.ripple_phase_rad)
        return 1000 * (a / (distance_m * bend + b) + c)


@dataclass(frozen=True)
class Sonar:
    sound_m_s: float
    jitter_m: float
    missed: float  # the share of pings, with the ball in the middle
    far_end_m: float


@dataclass(frozen=True)
class BallBeamTruth:
    template = "ball_beam"

    travel_m: float
    ball: str
    g_per_rad: float
    rolling_rad: float  # the slope that keeps it rolling
    stiction: float  # the slope that starts it, over that
    bounce: float
    bow_rad: float  # the slope towards the middle at each stop
    servo: Servo
    reduction: float  # 1 if the beam is on the servo's horn
    crank_rad: float  # by which the crank is off square with the beam level
    play_rad: float  # at the beam
    table_rad: tuple[float, float]  # the least and the most that the beam can tilt
    sensor: str
    nearest_m: float  # from the sensor to the ball's face, at the near stop
    sharp: Sharp | None
    sonar: Sonar | None
    delay_ms: int


def _random_sharp(rng, short):
    a, b, c = (0.145, 0.012, -0.03) if short else (0.28, 0.028, 0.08)
    return Sharp(
        model="GP2Y0A41" if short else "GP2Y0A21",
        curve=(a * rng.uniform(0.93, 1.07), b * rng.uniform(0.8, 1.2), c + rng.gauss(0, 0.02)),
        ripple=rng.uniform(0.002, 0.008),
        ripple_phase_rad=rng.uniform(0, math.tau),
        period_ms=(16.5 if short else 38.3) * rng.uniform(0.95, 1.05),
        noise_mv=rng.uniform(3, 8),
        spike_mv=rng.uniform(15, 80),
    )


def random_ball_beam(seed):
    rng = random.Random(f"ball and beam {seed}")
    travel_m, ball = round(rng.uniform(0.25, 0.45), 3), rng.choice(list(BALLS))
    diameter_m, gains, resistances, bounces = BALLS[ball]
    direct, infrared, short = rng.random() < 0.35, seed % 2 == 0, travel_m <= 0.28
    reduction = 1.0 if direct else rng.uniform(2, 5)
    nearest_m = (0.1 if infrared and not short else 0.04) + rng.uniform(0.002, 0.015)
    sonar = Sonar(
        sound_m_s=rng.uniform(340, 348),
        jitter_m=rng.uniform(0.001, 0.003),
        missed=rng.uniform(0.02, 0.06),
        far_end_m=nearest_m + travel_m + diameter_m,
    )
    return BallBeamTruth(
        travel_m=travel_m,
        ball=ball,
        g_per_rad=rng.uniform(*gains),
        rolling_rad=rng.uniform(*resistances),
        stiction=rng.uniform(1.2, 1.6),
        bounce=rng.uniform(*bounces),
        bow_rad=math.radians(rng.uniform(-0.15, 0.3)),
        servo=Servo(
            us_per_rad=rng.uniform(500, 700),
            level_us=1500 + rng.uniform(-120, 120),
            reversed=rng.random() < 0.5,
            most_rad_s=rng.uniform(5, 9),
            lag_s=rng.uniform(0.02, 0.045),
            dead_band_us=rng.uniform(3, 7),
        ),
        reduction=reduction,
        crank_rad=0.0 if direct else rng.uniform(-0.25, 0.25),
        play_rad=math.radians(rng.uniform(0.1, 0.3) if direct else rng.uniform(0.4, 1) / reduction),
        table_rad=(-math.radians(rng.uniform(15, 25)), math.radians(rng.uniform(15, 25))),
        sensor="sharp" if infrared else "hc_sr04",
        nearest_m=nearest_m,
        sharp=_random_sharp(rng, short) if infrared else None,
        sonar=None if infrared else sonar,
        delay_ms=rng.randint(1, 12),
    )


class BallBeamPlant:
    """It starts a little off level, with the ball at the low stop."""

    def __init__(self, truth, seed=0):
        self.truth, self._rng = truth, random.Random(f"beam's noise {seed}")
        side = self._rng.choice([-1, 1])
        self._horn_rad = side * self._rng.uniform(0.1, 0.2)
        self.beam_rad = self._linked(self._horn_rad)
        self.ball_m, self.ball_m_s = side * truth.travel_m / 2, 0.0
        self.hand_m = None  # where fingers have the ball
        self._goal_rad, self._horn_rad_s = None, 0.0
        self._ms = self._rng.randrange(FRAME_MS)
        if truth.sharp:
            self._update_ms = self._ms + self._rng.uniform(0, truth.sharp.period_ms)
            self._output_mv = self._next_mv = truth.sharp.millivolts(self._distance_m)

    @property
    def _distance_m(self):
        return self.truth.nearest_m + self.truth.travel_m / 2 + self.ball_m

    def shove(self, m_s):
        self.ball_m_s += m_s

    def millivolts(self):
        rng = self._rng
        spike_mv = self.truth.sharp.spike_mv * rng.uniform(0.5, 1) * (rng.random() < LED_DUTY)
        return max(self._output_mv + spike_mv + rng.gauss(0, 2), 0.0)

    def ping(self):
        t, sonar, rng = self.truth, self.truth.sonar, self._rng
        distance_m = self._distance_m
        if rng.random() < sonar.missed * (1 + 1.6 * self.ball_m / t.travel_m):
            if rng.random() < 0.5:
                return NO_ECHO_US
            distance_m = sonar.far_end_m
        return round(2e6 * rng.gauss(distance_m, sonar.jitter_m) / sonar.sound_m_s)

    def advance(self, pulse_us):
        servo, sharp = self.truth.servo, self.truth.sharp
        self._ms += 1
        if self._ms % FRAME_MS == 0:
            goal_rad = (min(max(pulse_us, 550), 2450) - servo.level_us) / servo.us_per_rad
            self._goal_rad = goal_rad * (-1 if servo.reversed else 1) if pulse_us else None
        before_rad = self.beam_rad
        self._tilt()
        if self.hand_m is None:
            self._roll((self.beam_rad - before_rad) / DT)
        else:
            self.ball_m_s = 30 * (self.hand_m - self.ball_m)
            self.ball_m += self.ball_m_s * DT
        if sharp and self._ms >= self._update_ms:
            self._update_ms += sharp.period_ms
            measured_mv = self._rng.gauss(sharp.millivolts(self._distance_m), sharp.noise_mv)
            self._output_mv, self._next_mv = self._next_mv, measured_mv

    def _linked(self, horn_rad):
        t = self.truth
        if t.reduction == 1:
            return horn_rad
        rise = math.sin(horn_rad + t.crank_rad) - math.sin(t.crank_rad)
        return math.asin(rise / (t.reduction * math.cos(t.crank_rad)))

    def _tilt(self):
        t, servo = self.truth, self.truth.servo
        error_rad = 0.0 if self._goal_rad is None else self._goal_rad - self._horn_rad
        beyond_rad = max(abs(error_rad) - servo.dead_band_us / servo.us_per_rad / 2, 0.0)
        wanted_rad_s = math.copysign(min(beyond_rad / servo.lag_s, servo.most_rad_s), error_rad)
        self._horn_rad_s += (wanted_rad_s - self._horn_rad_s) * DT / (0.35 * servo.lag_s)
        horn_rad = self._horn_rad + self._horn_rad_s * DT
        rod_rad = self._linked(horn_rad)
        if t.table_rad[0] <= rod_rad <= t.table_rad[1]:
            self._horn_rad, slack_rad = horn_rad, t.play_rad / 2
            self.beam_rad = min(max(self.beam_rad, rod_rad - slack_rad), rod_rad + slack_rad)
        else:
            self._horn_rad_s = 0.0

    def _roll(self, beam_rad_s):
        t, stop_m = self.truth, self.truth.travel_m / 2
        slope_rad = self.beam_rad - t.bow_rad * self.ball_m / stop_m
        from_pivot_m = self.ball_m if t.reduction == 1 else self.ball_m + stop_m
        pull = GRAVITY * math.sin(slope_rad) + from_pivot_m * beam_rad_s**2
        speed = self.ball_m_s + t.g_per_rad * pull * DT
        stuck = 1 + (t.stiction - 1) * math.exp(-((self.ball_m_s / 0.003) ** 2))
        loss = (t.g_per_rad * GRAVITY * t.rolling_rad * stuck + 0.03 * abs(speed)) * DT
        self.ball_m_s = math.copysign(max(abs(speed) - loss, 0.0), speed)
        self.ball_m += self.ball_m_s * DT
        if abs(self.ball_m) > stop_m:
            self.ball_m = math.copysign(stop_m, self.ball_m)
            self.ball_m_s *= -t.bounce if abs(self.ball_m_s) > 0.02 else 0.0


class BallBeamPerson:
    """Holds the ball from behind, by a ruler. A request yields once a millisecond."""

    def __init__(self, plant, seed):
        self._plant, self._rng = plant, random.Random(f"beam's person {seed}")
        self._script, self._done = None, True

    def ask(self, request, **details):
        self._script = {"hold": self._hold, "release": self._release}[request](**details)
        self._done = False

    def done(self):
        return self._done

    def act(self, elapsed_ms):
        for _ in range(round(elapsed_ms)):
            if self._script and next(self._script, True):
                self._script, self._done = None, True

    def _hold(self, joint="ball", to="centre", **_):
        if (joint, to) != ("ball", "centre"):
            raise ValueError(f"Only the ball can be held, at the centre: not {joint} at {to}")
        plant, rng = self._plant, self._rng
        for _ in range(rng.randint(600, 1500)):
            yield
        start_m, goal_m = plant.ball_m, rng.uniform(-0.0013, 0.0013)
        ms, reach_ms = 0, rng.randint(1200, 2500)
        while True:
            ms += 1
            share = (1 - math.cos(math.pi * min(ms / reach_ms, 1))) / 2
            tremor_m = 1.3e-4 * math.sin(0.004 * ms) + 5e-5 * math.sin(0.057 * ms)
            plant.hand_m = start_m + (goal_m + tremor_m - start_m) * share
            self._done = ms > reach_ms + 400
            yield

    def _release(self, **_):
        for _ in range(self._rng.randint(80, 300)):
            yield
        if self._plant.hand_m is not None:
            self._plant.hand_m = None
            self._plant.shove(self._rng.uniform(-0.01, 0.01))
