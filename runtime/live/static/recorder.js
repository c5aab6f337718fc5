// The latest ticks, and the signals that are read from them.

import { JOINT_TONES, MOTOR_TONES, TONES, wrapped } from "./dom.js";

const MOST_TICKS = 60_000;
const FULL_DUTY = 1000;
export const ARMED = 2;

export class Recorder {
  ticks = [];

  /** `rows` are as `_row` in page.py makes them. */
  add(rows, board) {
    for (const [t, phase, reply, badFrames, status, inputs, homed, counts, duties, commands, goals] of rows) {
      const before = this.ticks.at(-1);
      const last = before && t - before.t < 0.9 ? before : null; // of the same connection
      const origins = last?.origins ?? counts;
      const tick = { t, phase, reply, status, inputs, homed, counts, origins, goals };
      // A joint that has no zero yet is drawn as if it had begun at rest.
      tick.positions = board.joints.map((joint, j) =>
        homed[j] ?? joint.rest + (counts[j] - origins[j]) / joint.counts_per_unit);
      tick.speeds = board.joints.map((joint, j) =>
        last ? (counts[j] - last.counts[j]) / joint.counts_per_unit / (t - last.t) : 0);
      tick.duties = duties.map((duty) => duty / FULL_DUTY);
      tick.commands = commands?.map((duty) => duty / FULL_DUTY);
      const share = last ? -Math.expm1((last.t - t) / board.heat_s) : 0;
      tick.heats = tick.duties.map((duty, m) => (last?.heats[m] ?? 0) * (1 - share) + share * duty ** 2);
      tick.lost = last ? Math.round((t - last.t) * board.rate_hz) - 1 : 0;
      tick.badCount = badFrames;
      tick.badFrames = last ? last.badFrames + ((badFrames - last.badCount) & 0xff) : 0;
      this.ticks.push(tick);
    }
    if (this.ticks.length > 1.1 * MOST_TICKS) this.ticks = this.ticks.slice(-MOST_TICKS);
  }
}

/** Those from one time to another, and one more on each side if `reaching`. */
export function between(ticks, from, to, reaching = false) {
  const firstAfter = (t) => {
    let [low, high] = [0, ticks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ticks[middle].t < t) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return ticks.slice(Math.max(firstAfter(from) - reaching, 0), firstAfter(to + 1e-9) + reaching);
}

/** The scope's panels. A signal's `column` heads it in a CSV file. */
export function panelsOf(board, goalNames) {
  const goals = goalNames.map((name, g) => ({ ...board.goals[name], g }));
  const setpoint = (goal) => ({
    name: `goal ${goal.name}`, column: `goal_${goal.name}_${goal.unit.replace("/", "_")}`, tone: `${TONES.goal}77`,
    width: 5, read: (tick) => tick.goals[goal.g],
  });
  // Only a goal of speed has `weights`, by which its joints' speeds make up its own.
  const speedGoals = goals.filter((goal) => goal.weights).map((goal) => ({
    name: goal.name, unit: goal.unit, least: 0.1,
    signals: [
      {
        name: goal.name, column: `${goal.name}_${goal.unit.replace("/", "_")}`, tone: TONES.text,
        read: (tick) => board.joints.reduce((sum, joint, j) => sum + (goal.weights[joint.name] ?? 0) * tick.speeds[j], 0),
      },
      setpoint(goal),
    ],
  }));
  const positions = board.joints.map((joint, j) => ({
    name: joint.name, unit: joint.unit, limit: joint.reach, least: 20 / joint.counts_per_unit,
    signals: [
      {
        name: joint.name, column: `${joint.name}_${joint.unit}`, tone: JOINT_TONES[j],
        wraps: !joint.travel, read: (tick) => wrapped(joint, tick.positions[j]), exact: (tick) => tick.homed[j],
      },
      ...goals.filter((goal) => !goal.weights && goal.joints[0] === joint.name).map(setpoint),
    ],
  }));
  const speeds = board.joints.map((joint, j) => ({
    name: `${joint.name} speed`, unit: `${joint.unit}/s`, limit: joint.max_speed, least: joint.max_speed / 20,
    signals: [{ name: `${joint.name} speed`, column: `${joint.name}_speed_${joint.unit}_s`, tone: JOINT_TONES[j], read: (tick) => tick.speeds[j] }],
  }));
  const duties = board.motors.map((motor, m) => ({
    name: `${motor.name} duty`, unit: "", least: 0.1,
    signals: [
      { name: `${motor.name} duty`, column: `${motor.name}_duty`, tone: MOTOR_TONES[m], read: (tick) => tick.duties[m] },
      { name: `${motor.name} command`, column: `${motor.name}_command`, tone: `${MOTOR_TONES[m]}55`, read: (tick) => tick.commands?.[m] },
    ],
  }));
  const counts = board.joints.map((joint, j) => ({
    name: `${joint.name} counts`, unit: "", least: 10, off: true,
    signals: [{ name: `${joint.name} counts`, column: `${joint.name}_counts`, tone: JOINT_TONES[j], read: (tick) => tick.counts[j] }],
  }));
  const link = {
    name: "reply", unit: "ms", limit: board.timeout_ms, least: 4, off: true,
    signals: [{ name: "reply", column: "reply_ms", tone: TONES.dim, read: (tick) => tick.reply }],
  };
  return [...speedGoals, ...positions, ...speeds, ...duties, ...counts, link];
}
