// The scrolling scope. It keeps every tick, and draws each pixel's lowest and highest.

import { CONFIG, axisOf, stacked } from "./charts.js";
import { $, TONES, download, element, plain, toned } from "./dom.js";
import { between, panelsOf } from "./recorder.js";

const OTHER_TONE = "#39455a";
const PHASE_TONES = { policy: "#1f6b55", excite: "#1f6b55", reset: "#8a5a1c" };
const STRIP_SHARE = 0.035; // of the height, for the phases
const LEAST_LABEL_PX = 64;

export class Scope {
  #recorder; #panels = []; #hidden = new Map(); #ranges = new Map();
  #frozen = null; // the ticks when it was paused
  #view = null; // the times in view since then
  #drawn = ""; #frame = ""; // what was last drawn, and on which axes

  constructor(recorder) {
    this.#recorder = recorder;
    $("pause").onclick = () => this.pause(!this.#frozen);
    $("span").onchange = () => {
      this.#view &&= [this.#view[1] - $("span").value, this.#view[1]];
    };
    $("csv").onclick = () => download("poise-scope.csv", new Blob([this.csv()], { type: "text/csv" }));
    addEventListener("keydown", (event) => {
      if (event.key === " " && event.target === document.body) this.pause(!this.#frozen);
    });
    for (const kind of ["pointerdown", "wheel"]) {
      $("scope").addEventListener(kind, () => this.pause(true), { capture: true, passive: true });
    }
  }

  configure(board, goalNames) {
    this.#panels = panelsOf(board, goalNames);
    $("signals").replaceChildren(...this.#panels.map((panel) => {
      const chip = toned(element("button", {}, panel.name), panel.signals[0].tone);
      const show = (shown) => {
        this.#hidden.set(panel.name, !shown);
        [chip.ariaPressed, this.#drawn] = [shown, ""];
      };
      chip.onclick = () => show(this.#hidden.get(panel.name));
      show(!(this.#hidden.get(panel.name) ?? panel.off));
      return chip;
    }));
  }

  pause(paused) {
    if (paused === Boolean(this.#frozen)) return;
    [this.#frozen, this.#view] = paused ? [[...this.#recorder.ticks], this.#window()] : [null, null];
    Object.assign($("pause"), { textContent: paused ? "Resume" : "Pause", ariaPressed: paused });
  }

  get #ticks() {
    return this.#frozen ?? this.#recorder.ticks;
  }

  #window() {
    const span = Number($("span").value);
    const end = this.#ticks.at(-1)?.t ?? 0;
    return this.#view ?? [end - span, end];
  }

  csv() {
    const signals = this.#panels.flatMap((panel) => panel.signals);
    const cell = (value) => (value == null ? "" : Number(value.toFixed(6)));
    const rows = between(this.#ticks, ...this.#window()).map((tick) =>
      [cell(tick.t), tick.phase, ...signals.map((signal) => cell((signal.exact ?? signal.read)(tick)))]);
    return [["time_s", "phase", ...signals.map((signal) => signal.column)], ...rows].join("\n") + "\n";
  }

  /** While it scrolls, time counts back from now. So the axes stand, and only lines are redrawn. */
  async draw() {
    const [range, plot, isPaused] = [this.#window(), $("scope"), Boolean(this.#frozen)];
    const key = `${range} ${this.#ticks.at(-1)?.t} ${isPaused}`;
    if (key === this.#drawn || !this.#panels.length) return;
    this.#drawn = key;
    const [ticks, pixel] = [between(this.#ticks, ...range, true), (range[1] - range[0]) / plot.clientWidth];
    const traces = phaseStrip(ticks, range, pixel);
    const [axes, shapes] = [[["", { visible: false, range: [-1, 1], fixedrange: true }, STRIP_SHARE]], []];
    for (const panel of this.#panels.filter(({ name }) => !this.#hidden.get(name))) {
      const yaxis = axisOf(axes.length);
      const lines = panel.signals.map((signal) => ({
        ...thinned(ticks, signal, 2 * pixel), yaxis,
        name: plain(signal.name), hovertemplate: `%{y:.4~g} ${panel.unit}`,
        mode: isPaused && ticks.length < plot.clientWidth / 10 ? "lines+markers" : "lines", marker: { size: 4 },
        line: { color: signal.tone, width: signal.width ?? 1.5, simplify: false },
      }));
      traces.push(...lines.reverse());
      const [low, high] = this.#range(panel, lines);
      axes.push([panel.name + (panel.unit && ` (${panel.unit})`), { range: [low, high], fixedrange: true }]);
      for (const y of panel.limit ? [-panel.limit, panel.limit] : []) {
        const line = { color: TONES.limit, width: 1, dash: "dash" };
        if (low < y && y < high) shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, yref: yaxis, y0: y, y1: y, line });
      }
    }
    if (!isPaused) for (const trace of traces) trace.x = trace.x.map((t) => t - range[1]);
    const xaxis = { range: isPaused ? [...range] : [-$("span").value, 0], ticksuffix: " s", hoverformat: ".3f" };
    const layout = { ...stacked(axes, xaxis), shapes, ...(isPaused ? {} : { hovermode: false }) };
    const [before, isFirst] = [this.#frame, !plot.data];
    this.#frame = JSON.stringify([layout, traces.length]);
    if (this.#frame === before && !isPaused) {
      const data = traces.map(({ x, y, text }) => ({ x, y, text }));
      return Plotly.animate(plot, { data }, { transition: { duration: 0 }, frame: { duration: 0, redraw: false } });
    }
    await Plotly.react(plot, traces, layout, { ...CONFIG, scrollZoom: true, doubleClick: false });
    if (!isFirst) return;
    plot.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change && this.#frozen)) return;
      const [from, to] = plot.layout.xaxis.range.map((t) => t + (plot.layout.hovermode ? 0 : this.#view[1]));
      this.#view = [from, Math.max(to, from + 0.01)];
    });
    plot.on("plotly_doubleclick", () => (this.#view = this.#frozen && [this.#frozen[0]?.t ?? 0, this.#frozen.at(-1)?.t ?? 1]));
  }

  /** It holds still until the signal leaves it or has grown much smaller, so that the grid is calm. */
  #range(panel, lines) {
    let [low, high] = [Infinity, -Infinity];
    for (const y of lines.flatMap((line) => line.y)) {
      if (y !== null) [low, high] = [Math.min(low, y), Math.max(high, y)];
    }
    if (low > high) low = high = 0;
    const [middle, half] = [(low + high) / 2, 0.65 * Math.max(high - low, panel.least)];
    const [oldLow, oldHigh] = this.#ranges.get(panel.name) ?? [];
    if (!(oldLow <= low && high <= oldHigh && oldHigh - oldLow < 4 * half)) {
      this.#ranges.set(panel.name, [middle - half, middle + half]);
    }
    return this.#ranges.get(panel.name);
  }
}

/** The lowest and the highest in each `step` of time, so that a spike of one tick still shows. */
function thinned(ticks, signal, step) {
  const [x, y] = [[], []];
  let [bucket, low, high, last] = [null, null, null, null];
  const flush = () => {
    for (const [t, value] of low ? new Set([low, high].sort((a, b) => a[0] - b[0])) : []) {
      x.push(t);
      y.push(value);
    }
    low = high = null;
  };
  // A pole that only hangs would otherwise leap between the top and the bottom.
  const hangs = signal.wraps && ticks.every((tick) => Math.cos(signal.read(tick)) < 0);
  for (const tick of ticks) {
    const point = [tick.t, signal.read(tick) ?? null];
    if (hangs && point[1] < 0) point[1] += 2 * Math.PI;
    const breaks = last && (point[1] === null || tick.t - last[0] > 0.9 || (signal.wraps && Math.abs(point[1] - last[1]) > Math.PI));
    if (breaks || Math.floor(tick.t / step) !== bucket) flush();
    if (breaks) {
      x.push(tick.t);
      y.push(null);
    }
    [bucket, last] = [Math.floor(tick.t / step), point[1] === null ? null : point];
    if (last && (!low || point[1] < low[1])) low = point;
    if (last && (!high || point[1] > high[1])) high = point;
  }
  flush();
  return { x, y };
}

/** A bar for each phase, such as homing or a safety reset, and their names. */
function phaseStrip(ticks, [from, to], pixel) {
  const spans = [];
  for (const { t, phase } of ticks) {
    if (spans.at(-1)?.phase !== phase) spans.push({ phase, from: Math.max(t, from) });
    spans.at(-1).to = Math.min(t, to);
  }
  const bars = [...new Set([OTHER_TONE, ...Object.values(PHASE_TONES)])].map((color) => {
    const own = spans.filter(({ phase }) => (PHASE_TONES[phase] ?? OTHER_TONE) === color);
    const [x, y] = [own.flatMap((span) => [span.from, span.to, span.to]), own.flatMap(() => [0, 0, null])];
    return { x, y, mode: "lines", line: { color, width: 40 }, hoverinfo: "skip" };
  });
  const named = spans.filter((span) => span.to - span.from > LEAST_LABEL_PX * pixel);
  const [x, y] = [named.map((span) => (span.from + span.to) / 2), named.map(() => 0)];
  const text = named.map(({ phase }) => phase.replace("_", " "));
  return [...bars, { x, y, text, mode: "text", textfont: { color: TONES.text, size: 11 }, hoverinfo: "skip" }];
}
