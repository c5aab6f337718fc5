// Stacked plots that share an axis, and the two that stand still: the fit and the learning curve.

import { $, JOINT_TONES, TONES, plain, setText } from "./dom.js";

const GAP = 0.022;
const AXIS = { gridcolor: "#1f2835", zerolinecolor: "#334052", tickfont: { size: 11 } };
export const CONFIG = { displayModeBar: false, showTips: false };

export const axisOf = (p) => (p ? `y${p + 1}` : "y");

/** Each panel is a title, keys for its axis, and perhaps a fixed share of the height. */
export function stacked(panels, xaxis) {
  const layout = {
    paper_bgcolor: TONES.card, plot_bgcolor: "#10151d", showlegend: false, hovermode: "x unified", hoversubplots: "axis",
    font: { family: getComputedStyle(document.body).fontFamily, color: TONES.dim, size: 12 },
    hoverlabel: { bgcolor: "#1e2632", bordercolor: TONES.line, font: { color: TONES.text } },
    margin: { l: 46, r: 8, t: 10, b: 26 }, annotations: [],
    xaxis: { ...AXIS, zeroline: false, anchor: axisOf(panels.length - 1), spikecolor: TONES.dim, spikethickness: -2, ...xaxis },
  };
  const fixed = panels.map(([, , share]) => share).filter(Boolean);
  const usual = (1 - GAP * (panels.length - 1) - fixed.reduce((a, b) => a + b, 0)) / (panels.length - fixed.length);
  let next = 1;
  panels.forEach(([title, keys, share = usual], p) => {
    const top = next;
    next -= share + GAP;
    layout[axisOf(p).replace("y", "yaxis")] = { ...AXIS, domain: [Math.max(top - share, 0), top], nticks: 5, ...keys };
    if (title) layout.annotations.push({
      text: plain(title), xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "top",
      showarrow: false, bgcolor: "#10151dcc", borderpad: 3, font: { color: TONES.text },
    });
  });
  return layout;
}

export function drawFit({ verdict, joints }) {
  setText($("fit-note"), verdict);
  const joined = (windows) => windows.flatMap((samples) => [...samples, null]);
  const traces = joints.flatMap((joint, p) => [
    ["measured", joint.measured, { color: "#8e9bad88", width: 5 }],
    [`predicted ${joint.joint}`, joint.predicted, { color: JOINT_TONES[p], width: 1.6 }],
  ].map(([name, y, line]) => ({ name: plain(name), x: joined(joint.time_s), y: joined(y), yaxis: axisOf(p), mode: "lines", line })));
  traces.forEach((trace, n) => (trace.showlegend = n % 2 === 1 || n === 0));
  const panels = joints.map((joint) => {
    const measured = joint.measured.flat(); // a prediction that runs away leaves the picture
    const [low, high] = [Math.min(...measured), Math.max(...measured)];
    const margin = 0.15 * (high - low) + 1e-3;
    return [`${joint.joint} (${joint.unit})`, { range: [low - margin, high + margin] }];
  });
  const layout = stacked(panels, { title: { text: "held-out windows, end to end (s)" } });
  Object.assign(layout, { showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" } });
  Object.assign(layout.margin, { t: 34, b: 52 });
  Plotly.react("fit", traces, layout, CONFIG);
}

/** `rows` have the columns of CURVES in page.py. */
export function drawCurve(rows) {
  const column = (c) => rows.filter((row) => row[c] !== null);
  const curves = [
    ["mean return in practice", 1, JOINT_TONES[0], {}],
    ["success in practice", 2, TONES.goal, { range: [-0.02, 1.05], tickformat: ".0%" }],
    ["mean return in tests", 3, JOINT_TONES[1], {}],
  ].filter(([, c]) => c === 1 || column(c).length);
  const [steps, meanReturn, success, , most] = rows.at(-1);
  const figures = [`${steps.toLocaleString("en")} steps of at most ${most.toLocaleString("en")}`];
  if (meanReturn !== null) figures.push(`return ${meanReturn.toFixed(1)}`);
  if (success !== null) figures.push(`success ${(100 * success).toFixed(0)}%`);
  setText($("curve-note"), figures.join("  ·  "));
  const traces = curves.map(([name, c, color], p) => ({
    name, x: column(c).map((row) => row[0]), y: column(c).map((row) => row[c]), yaxis: axisOf(p),
    mode: "lines", line: { color, width: 2 }, fill: c === 2 ? "tozeroy" : "none", fillcolor: `${color}18`,
  }));
  const layout = stacked(curves.map(([name, , , keys]) => [name, keys]), { title: { text: "steps" }, rangemode: "tozero" });
  layout.margin.b = 52;
  Plotly.react("curve", traces, { ...layout, uirevision: "kept" }, CONFIG);
}
