// The figures beside the scope: each joint's position, the guards, and the link's timing.

import { $, JOINT_TONES, MOTOR_TONES, element, setText, signed, toned, wrapped } from "./dom.js";
import { between } from "./recorder.js";

const RECENT_S = 5; // over which peaks and the link are judged
const NEAR = 0.75;

function figures(list, names, tones = []) {
  const values = names.map(() => element("dd", {}, "–"));
  list.replaceChildren(...names.map((name, n) => toned(element("div", {}, element("dt", {}, name), values[n]), tones[n])));
  return (texts) => texts.forEach((text, n) => setText(values[n], text));
}

export class Health {
  #board; #meters; #lamps; #readouts; #link;

  constructor(board) {
    const { joints, motors } = (this.#board = board);
    const tones = [...JOINT_TONES.slice(0, joints.length), ...MOTOR_TONES];
    this.#readouts = figures($("readouts"), [...joints, ...motors].map((each) => each.name), tones);
    this.#link = figures($("link"), ["median reply", "slowest reply", "states lost", "bad frames"]);
    setText($("link-note"), `${board.rate_hz} Hz, last ${RECENT_S} s`);
    const meters = [
      ...joints.flatMap((joint, j) => [
        ...(joint.reach ? [[`${joint.name} travel`, (tick) => Math.abs(tick.homed[j] ?? 0) / joint.reach]] : []),
        [`${joint.name} speed`, (tick) => Math.abs(tick.speeds[j]) / joint.max_speed],
      ]),
      ...motors.map((motor, m) => [`${motor.name} load`, (tick) => Math.sqrt(tick.heats[m]) / motor.max_rms_duty]),
      ["reply time", (tick) => tick.reply / board.timeout_ms],
    ];
    this.#meters = meters.map(([name, read]) =>
      ({ read, node: element("div", { className: "meter" }, element("span", {}, name), element("output"), element("i")) }));
    const lamps = joints.flatMap((joint) => joint.switch_bits.map((bit, end) => [`${joint.name} ${["min", "max"][end]}`, bit]));
    if (board.estop_bit) lamps.push(["e-stop", board.estop_bit]);
    this.#lamps = lamps.map(([name, bit]) => ({ bit, node: element("span", {}, name) }));
    $("guards").replaceChildren(...this.#meters.map((meter) => meter.node));
    $("switches").replaceChildren(...this.#lamps.map((lamp) => lamp.node));
  }

  showPose({ positions, duties }) {
    const places = this.#board.joints.map((joint, j) => (joint.unit === "m"
      ? `${signed(1000 * positions[j], 0)} mm` : `${signed((wrapped(joint, positions[j]) * 180) / Math.PI, 1)}°`));
    this.#readouts([...places, ...duties.map((duty) => signed(duty, 2))]);
  }

  showGuards(ticks) {
    const last = ticks.at(-1);
    const recent = between(ticks, last.t - RECENT_S, last.t);
    $("guards-card").hidden = $("link-card").hidden = false;
    for (const { read, node } of this.#meters) {
      const [share, peak] = [read(last), Math.max(...recent.map(read))];
      node.className = `meter ${share >= 1 ? "over" : share >= NEAR ? "near" : ""}`;
      node.style.cssText = `--share: ${Math.min(100 * share, 100)}%; --peak: ${Math.min(100 * peak, 100)}%`;
      setText(node.children[1], `${(100 * share).toFixed(0)}%`);
    }
    for (const { bit, node } of this.#lamps) node.classList.toggle("on", Boolean(last.inputs & bit));
    const replies = recent.map((tick) => tick.reply).filter((ms) => ms !== null).sort((a, b) => a - b);
    const lost = recent.reduce((sum, tick) => sum + tick.lost, 0);
    const times = [replies[replies.length >> 1], replies.at(-1)].map((ms) => (ms === undefined ? "–" : `${ms} ms`));
    this.#link([...times, `${((100 * lost) / (lost + recent.length)).toFixed(1)}%`, `${last.badFrames}`]);
  }
}
