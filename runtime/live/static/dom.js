// Small helpers. Text from the rig's files only ever becomes a text node, or is escaped for Plotly.

export const $ = (id) => document.getElementById(id);

export const TONES = { text: "#e4eaf2", dim: "#8e9bad", line: "#273140", goal: "#4fd1a1", limit: "#ff5d5d", card: "#141a23" };
export const JOINT_TONES = ["#5aa9ff", "#ffb454", "#f78fb3", "#63e0e8"];
export const MOTOR_TONES = ["#b69cff", "#e6db74", "#ff8f6b", "#9be564"];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function toned(node, tone) {
  node.style.setProperty("--tone", tone);
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const plain = (text) => text.replace(/[&<>]/g, (c) => `&#${c.charCodeAt(0)};`);

export const signed = (value, digits) =>
  (value < -0.5 * 10 ** -digits ? "−" : "+") + Math.abs(value).toFixed(digits);

/** Within half a turn of zero, unless the joint has ends. */
export const wrapped = (joint, position) =>
  joint.travel ? position : position - 2 * Math.PI * Math.round(position / (2 * Math.PI));

export function download(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
