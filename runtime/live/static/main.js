// The socket, what each of its topics does to the page, and the loop that draws.

import { drawCurve, drawFit } from "./charts.js";
import { Controls } from "./controls.js";
import { $, element, setText } from "./dom.js";
import { Health } from "./health.js";
import { pictureOf } from "./pictures.js";
import { ARMED, Recorder } from "./recorder.js";
import { RigView, canDraw } from "./rig.js";
import { Scope } from "./scope.js";

const FRAME_MS = 35;
const RESTS = 2; // times as long as a drawing overran that, so that a slow computer is not swamped
const [RETRY_MS, SILENT_MS, RELEASE_S] = [1000, 1500, 1.5];
const PHASES = {
  idle: "Connected", calibrate: "Calibrating", homing: "Homing", waiting: "Waiting for you", policy: "Running",
  dry_run: "Dry run", reset: "Resetting", excite: "Recording",
};
const ANSWERS = { confirm: "All clear: start", place_object: "It is in place, and I am clear" };
const LOST = "This page has lost the command, so its Stop cannot reach the rig. Use Ctrl-C or the emergency stop.";

const state = {}; // the last value of each topic
const recorder = new Recorder();
const [scope, controls] = [new Scope(recorder), new Controls(send)];
const stale = new Set(); // the tabs that have something new to draw
let [socket, health, view, tab, heardMs, previewMs, isLost, shownRequest] = [];

function send(kind, name = "", value = 0) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ kind, name, value }));
}

function connect() {
  socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
  socket.onopen = () => ([isLost, recorder.ticks] = [false, []]); // it is sent the history again
  socket.onmessage = ({ data }) => {
    const [topic, value] = JSON.parse(data);
    const isNew = !(topic in state);
    state[topic] = value;
    HANDLERS[topic]?.(value, isNew);
    if (topic !== "ticks") showStatus();
  };
  socket.onclose = () => {
    if (!state.end) setTimeout(connect, RETRY_MS);
    isLost = !state.end;
    showStatus();
  };
}

const HANDLERS = {
  setup({ command, rig }, isNew) {
    if (!isNew) return;
    document.title = `poise ${command} · ${rig?.name ?? ""}`;
    setText($("command"), command);
    setText($("rig-name"), rig?.name ?? "");
    $("left").hidden = !rig;
    document.body.classList.toggle("no-rig", !rig);
    if (rig) HANDLERS.board(rig);
    if (!canDraw()) $("rig").append(element("p", {}, "This browser has no WebGL, so the rig is not drawn."));
    else if (rig?.bodies.some((body) => body.shapes.length)) view = new RigView(rig);
    else $("rig").append(element("p", {}, "Its model has no shapes that can be drawn here."));
    document.querySelector("[data-tab=scope]").hidden = command === "train";
    showTab(command === "train" ? "curve" : "scope");
  },
  board(board) {
    [state.board, health] = [board, new Health(board)];
    scope.configure(board, goalNames());
  },
  connected: (connected) => document.body.classList.toggle("offline", !connected),
  focus: showTab,
  ticks(rows) {
    heardMs = performance.now();
    recorder.add(rows, state.board);
  },
  controls(now) {
    if (!now) return;
    controls.update(now);
    const before = goalNames().join();
    state.goalNames = now.goals.map((goal) => goal.name);
    if (before !== goalNames().join()) scope.configure(state.board, goalNames());
  },
  jog: (jog) => controls.showJog(jog),
  fit: () => offerTab("fit"),
  curve: () => offerTab("curve"),
  preview: () => (previewMs = performance.now()),
  stage(stage) {
    const items = [...$("stages").children];
    const now = items.findIndex((item) => item.dataset.stage === stage);
    items.forEach((item, n) => (item.className = n < now ? "done" : n === now ? "now" : ""));
    $("stages").hidden = false;
  },
  log(lines) {
    const clock = (s) => new Date(1000 * s).toLocaleTimeString("en-GB");
    $("log").replaceChildren(...lines.toReversed().map(([s, kind, text]) =>
      element("li", { className: kind }, element("time", {}, clock(s)), text)));
  },
  end({ passed }) {
    document.body.classList.add("ended");
    $("stop").disabled = true;
    if (passed) $("stages").lastElementChild.className = "done";
  },
};

function goalNames() {
  return state.goalNames ?? Object.keys(state.board.goals);
}

function offerTab(name) {
  stale.add(name);
  document.querySelector(`[data-tab=${name}]`).hidden = false;
}

function showTab(name) {
  stale.add((tab = name));
  for (const button of $("tabs").children) {
    const isShown = button.dataset.tab === name;
    [button.ariaSelected, button.hidden] = [isShown, button.hidden && !isShown];
    $(`${button.dataset.tab}-tab`).hidden = !isShown;
  }
  $("scope-tools").hidden = name !== "scope";
  if ($(name).data) Plotly.Plots.resize(name);
}

function statusNow() {
  const { end, stopping, fault, connected } = state;
  const tick = recorder.ticks.at(-1);
  if (end) return end.stopped ? ["Stopped", ""] : end.passed ? ["Finished", "good"] : ["Ended", "bad"];
  if (isLost) return ["Disconnected", "bad"];
  if (stopping) return ["Stopping", "busy"];
  if (!connected) return [{ identify: "Identifying", train: "Training" }[state.stage] ?? (state.curve ? "Training" : "Starting"), "busy"];
  if (!tick || performance.now() - heardMs > SILENT_MS) return ["No readings just now", "busy"];
  if (fault) return ["Fault", "bad"];
  const motors = tick.status === ARMED ? "motors on" : "motors off";
  return [`${PHASES[tick.phase]} · ${motors}`, tick.phase === "policy" ? "good" : tick.status === ARMED ? "busy" : ""];
}

function showStatus() {
  const [[words, tone], { end, fault }] = [statusNow(), state];
  setText($("status"), words);
  const banner = end?.text ?? (isLost ? LOST : fault) ?? "";
  setText($("banner"), banner);
  [$("status").className, $("banner").className, $("banner").hidden] = [tone, tone, !banner];
  showRequest();
}

function showRequest() {
  let { request } = state;
  if (state.jog?.asking) request = { ask: "confirm", words: "The motor will move. Stand clear.", awaited: true, number: -1 };
  const isOver = request?.ask === "release" && recorder.ticks.at(-1)?.t > request.at_s + RELEASE_S;
  $("request").hidden = !request?.ask || isOver || Boolean(state.end || isLost);
  if ($("request").hidden || request.number === shownRequest) return;
  shownRequest = request.number;
  $("picture").innerHTML = pictureOf(request);
  setText($("request-words"), request.words);
  setText($("answer"), request.awaited ? (ANSWERS[request.ask] ?? "Done") : "Got it");
  $("answer").onclick = ({ detail }) => {
    if (detail > 1) return; // the rest of a double click might answer the next request
    if (request.number < 0) send("key", "y");
    else send("answer", "", request.number);
  };
  $("request").scrollIntoView({ block: "nearest" });
}

/** The rig's newest tick, or while training the simulated episode that is being played. */
function poseNow() {
  const [{ preview, board }, tick] = [state, recorder.ticks.at(-1)];
  if (preview && (!tick || tab === "curve")) {
    const time = ((performance.now() - previewMs) / 1000) % (preview.time_s.at(-1) + 0.5);
    const row = preview.time_s.findIndex((t) => t >= time);
    const note = `simulated, after ${preview.steps.toLocaleString("en")} steps`;
    return { positions: preview.positions.at(row), duties: preview.duties.at(row), note };
  }
  if (!tick) return { positions: board.joints.map((joint) => joint.rest), duties: board.motors.map(() => 0), note: "" };
  const goals = tick.goals.length ? (state.controls?.goals.map((goal) => goal.value) ?? tick.goals) : [];
  let wanted = null;
  goals.forEach((place, g) => {
    const { joints, weights } = board.goals[goalNames()[g]];
    if (weights) return; // a speed has no pose
    wanted ??= [...tick.positions];
    const indices = joints.map((name) => board.joints.findIndex((joint) => joint.name === name));
    const mean = indices.reduce((sum, j) => sum + tick.positions[j], 0) / indices.length;
    for (const j of indices) wanted[j] += place - mean;
  });
  return { ...tick, wanted, note: tick.homed.includes(null) ? "not homed: drawn from where it began" : "" };
}

async function drawRig() {
  showStatus();
  if (!state.board) return;
  const pose = poseNow();
  setText($("rig-note"), pose.note);
  health.showPose(pose);
  if (recorder.ticks.length) health.showGuards(recorder.ticks);
  view?.draw(pose.positions, pose.wanted);
}

async function drawTab() {
  if (tab === "scope") await scope.draw();
  else if (state[tab] && stale.delete(tab)) ({ fit: drawFit, curve: drawCurve })[tab](state[tab]);
}

async function keepDrawing() {
  for (;;) {
    await new Promise(requestAnimationFrame); // which waits while the page is hidden
    const began = performance.now();
    await Promise.all([drawRig(), drawTab()]).catch(reportError);
    await new Promise(requestAnimationFrame); // by which time the browser has painted it
    const late = Math.min(performance.now() - began - FRAME_MS, 500);
    if (late > 0) await new Promise((resume) => setTimeout(resume, RESTS * late));
  }
}

addEventListener("stop", () => send("stop"));
for (const button of $("tabs").children) button.onclick = () => showTab(button.dataset.tab);
$("png").onclick = () => $(tab).data && Plotly.downloadImage(tab, { format: "png", scale: 2, filename: `poise-${tab}` });
for (const plot of document.querySelectorAll(".plot, #rig")) {
  new ResizeObserver(() => plot.data && plot.clientHeight && Plotly.Plots.resize(plot)).observe(plot);
}
connect();
keepDrawing();
