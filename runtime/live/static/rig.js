// The rig in three dimensions, from the bodies of shapes.py. Drag turns it, and the wheel zooms.

import { CONFIG } from "./charts.js";
import { $, TONES } from "./dom.js";

const SIDES = 20;
const STEEL = [0.42, 0.47, 0.55];
const IDENTITY = { rotation: [[1, 0, 0], [0, 1, 0], [0, 0, 1]], pos: [0, 0, 0] };

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const scaled = (v, k) => v.map((x) => x * k);
const moved = (frame, point) => frame.rotation.map((row, i) => dot(row, point) + frame.pos[i]);
const within = (outer, inner) => ({
  pos: moved(outer, inner.pos),
  rotation: outer.rotation.map((row) => [0, 1, 2].map((j) => dot(row, inner.rotation.map((r) => r[j])))),
});

function jointFrame({ slides, axis, pos, ref }, position) {
  if (slides) return { ...IDENTITY, pos: scaled(axis, position - ref) };
  const [[x, y, z], sin, cos] = [axis, Math.sin(position - ref), Math.cos(position - ref)];
  const cross = [[0, -z, y], [z, 0, -x], [-y, x, 0]];
  const rotation = cross.map((row, i) => row.map((c, j) => cos * (i === j) + sin * c + (1 - cos) * axis[i] * axis[j]));
  return { rotation, pos: pos.map((p, i) => p - dot(rotation[i], pos)) };
}

/** Every shape is a stack of rings about its z axis. Gives its corners in its body, and its faces. */
function meshOf(shape) {
  const [rx, ry, half] = shape.halves;
  const dome = [0, 1, 2, 3, 4, 5].map((n) => [Math.sin((n * Math.PI) / 10), Math.cos((n * Math.PI) / 10)]);
  const top = {
    box: [[0, half], [Math.SQRT2, half]], cylinder: [[0, half], [1, half]],
    capsule: dome.map(([r, z]) => [r, half + z * rx]),
  }[shape.type] ?? dome.map(([r, z]) => [r, z * half]);
  const rings = [...top, ...top.map(([r, z]) => [r, -z]).reverse()];
  const sides = shape.type === "box" ? 4 : SIDES;
  const [points, faces] = [[], []];
  rings.forEach(([r, z], ring) => {
    for (let side = 0; side < sides; side++) {
      const angle = (2 * Math.PI * (side + 0.5)) / sides;
      points.push(moved(shape, [r * rx * Math.cos(angle), r * ry * Math.sin(angle), z]));
      const [here, next] = [ring * sides + side, ring * sides + ((side + 1) % sides)];
      if (ring) faces.push([here - sides, here, next], [here - sides, next, next - sides]);
    }
  });
  return { points, faces, colour: shape.colour };
}

/** A frame whose z axis is `axis`, which serves for shapes that are round about it. */
function along(axis, pos) {
  const [x, y, z] = axis[2] < 0 ? scaled(axis, -1) : axis;
  const k = 1 / (1 + z);
  return { pos, rotation: [[1 - x * x * k, -x * y * k, x], [-x * y * k, 1 - y * y * k, y], [-x, -y, z]] };
}

export const canDraw = () => Boolean(document.createElement("canvas").getContext("webgl"));

export class RigView {
  #bodies; #parts; #floor; #scene; #grid; #drawn = "";
  #orbit = { around: -1.25, above: 0.24, distance: 1.22 };

  constructor({ bodies, joints, on_wheels: onWheels }) {
    this.#bodies = bodies;
    this.#parts = bodies.flatMap((body, b) => body.shapes.map((shape) => ({ body: b, ...meshOf(shape) })));
    const poses = joints.flatMap((moving) => [-1, -0.5, 0, 0.5, 1].map((share) =>
      joints.map((joint) => (joint === moving ? share * (joint.travel / 2 || Math.PI) : 0))));
    const boxes = poses.flatMap((pose) => this.#points(pose, this.#parts));
    const [low, high] = [Math.min, Math.max].map((most) => [0, 1, 2].map((i) => boxes.reduce((m, p) => most(m, p[i]), boxes[0][i])));
    const size = Math.max(...high.map((h, i) => h - low[i]));
    const lowest = (points) => Math.min(...points.map((point) => point[2]));
    this.#floor = onWheels ? lowest(this.#points(joints.map(() => 0), this.#parts)) : low[2] - 0.04 * size;
    if (!onWheels) this.#addMounts(joints, size);

    const [middle, half] = [low.map((l, i) => (l + high[i]) / 2), 0.7 * size];
    const axis = (i) => ({ visible: false, range: [middle[i] - half, middle[i] + half] });
    this.#scene = { xaxis: axis(0), yaxis: axis(1), zaxis: axis(2), aspectmode: "cube", hovermode: false, dragmode: false };
    this.#followPointer();
    const lines = [-4, -3, -2, -1, 0, 1, 2, 3, 4].flatMap((n) => [[n, -4], [n, 4], null, [-4, n], [4, n], null]);
    const [x, y] = [0, 1].map((i) => lines.map((end) => end && middle[i] + (end[i] * half) / 4.05));
    this.#grid = { type: "scatter3d", mode: "lines", x, y, z: x.map(() => this.#floor), line: { color: "#2f3b4d", width: 1.5 } };
  }

  /** Plotly's own camera would be put back by each drawing. */
  #followPointer() {
    const [orbit, clamped] = [this.#orbit, (value, low, high) => Math.min(Math.max(value, low), high)];
    $("rig").onpointerdown = (event) => $("rig").setPointerCapture(event.pointerId);
    $("rig").onpointermove = ({ buttons, movementX, movementY }) => {
      if (buttons) [orbit.around, orbit.above] = [orbit.around - movementX / 120, clamped(orbit.above + movementY / 120, -0.2, 1.5)];
    };
    $("rig").onwheel = (event) => {
      event.preventDefault();
      orbit.distance = clamped(orbit.distance * 1.1 ** Math.sign(event.deltaY), 0.4, 4);
    };
  }

  /** A model leaves out what does not move: the rail of a slide, and the post of a hinge. */
  #addMounts(joints, size) {
    const add = (body, frame, type, halves) => this.#parts.push({ body, ...meshOf({ ...frame, type, halves, colour: STEEL }) });
    const frames = this.#frames(joints.map(() => 0));
    const moves = (b) => b !== null && (this.#bodies[b].joints.length > 0 || moves(this.#bodies[b].parent));
    this.#bodies.forEach((body, b) => {
      for (const joint of body.joints) {
        const { travel } = joints[joint.index];
        if (!joint.slides) add(b, along(joint.axis, joint.pos), "cylinder", [0.014 * size, 0.014 * size, 0.014 * size]);
        if (moves(body.parent)) continue;
        const [axis, pos] = [frames[b].rotation.map((row) => dot(row, joint.axis)), moved(frames[b], joint.pos)];
        const at = (distance) => pos.map((p, i) => p + distance * axis[i]);
        const end = travel / 2 + 0.05 * size;
        const behind = at((axis[2] > 0.7 || axis[1] < -0.7 ? -0.08 : 0.08) * size); // from the camera
        if (joint.slides) add(0, along(axis, pos), "cylinder", [0.007 * size, 0.007 * size, end]);
        else add(0, along(axis, behind), "cylinder", [0.045 * size, 0.045 * size, 0.06 * size]);
        for (const [x, y, z] of joint.slides ? [at(-end), at(end)] : [behind]) {
          const [width, top] = [0.012 * size, z + 0.012 * size];
          add(0, { ...IDENTITY, pos: [x, y, (top + this.#floor) / 2] }, "box", [width, width, (top - this.#floor) / 2]);
        }
      }
    });
  }

  #frames(positions) {
    const frames = [];
    for (const body of this.#bodies) {
      const placed = within(frames[body.parent] ?? IDENTITY, body);
      frames.push(body.joints.reduce((frame, joint) => within(frame, jointFrame(joint, positions[joint.index])), placed));
    }
    return frames;
  }

  #points(positions, parts) {
    const frames = this.#frames(positions);
    return parts.flatMap((part) => part.points.map((point) => moved(frames[part.body], point)));
  }

  #mesh(positions, parts, keys) {
    const [points, faces, facecolor] = [this.#points(positions, parts), [], []];
    let first = 0;
    for (const part of parts) {
      const colour = `rgb(${part.colour.map((c) => Math.round(255 * Math.min(0.08 + 1.25 * c, 1)))})`;
      faces.push(...part.faces.map((face) => face.map((corner) => corner + first)));
      facecolor.push(...part.faces.map(() => colour));
      first += part.points.length;
    }
    const [[x, y, z], [i, j, k]] = [points, faces].map((rows) => [0, 1, 2].map((c) => rows.map((row) => row[c])));
    const lighting = { ambient: 0.55, diffuse: 0.65, specular: 0.15, roughness: 0.6, facenormalsepsilon: 0 };
    return { type: "mesh3d", x, y, z, i, j, k, ...(keys ?? { facecolor }), flatshading: true, lighting, lightposition: { x: 1e4, y: 2e4, z: 3e4 }, hoverinfo: "skip" };
  }

  /** `wanted` are the positions at the goals, which are drawn as a ghost. */
  draw(positions, wanted) {
    const { around, above } = this.#orbit;
    const distance = this.#orbit.distance * Math.max($("rig").clientHeight / $("rig").clientWidth / 1.1, 1);
    const key = [...positions, ...(wanted ?? []), around, above, distance].map((value) => value.toFixed(3)).join();
    if (key === this.#drawn) return;
    this.#drawn = key;
    const [x, y, z] = scaled([Math.cos(around), Math.sin(around), Math.tan(above)], distance * Math.cos(above));
    const scene = { ...this.#scene, camera: { eye: { x, y, z }, center: { x: 0, y: 0, z: -0.04 } } };
    const ghost = wanted ? [this.#mesh(wanted, this.#parts.filter((part) => part.body), { color: TONES.goal, opacity: 0.22 })] : [];
    const layout = { scene, paper_bgcolor: "#0000", margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false };
    Plotly.react("rig", [this.#grid, this.#mesh(positions, this.#parts), ...ghost], layout, { ...CONFIG, plotGlPixelRatio: Math.min(1.25 * devicePixelRatio, 2) });
  }
}
