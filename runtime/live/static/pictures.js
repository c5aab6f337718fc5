// A picture for each request to the operator. Only words of this file's own become markup.

const [STEEL, BLUE, AMBER, GREEN] = ["#66748a", "#5aa9ff", "#ffb454", "#4fd1a1"];
const stroke = (d, colour, width, more = "") =>
  `<path d="${d}" fill="none" stroke="${colour}" stroke-width="${width}" stroke-linecap="round" stroke-linejoin="round" ${more}/>`;
const arrow = (d) => stroke(d, GREEN, 3.5, 'marker-end="url(#tip)"');
const rail = (y) => stroke(`M30 ${y}H290M30 ${y - 13}v26M290 ${y - 13}v26`, STEEL, 5);
const cart = (x, y, opacity = 1) => `<rect x="${x - 25}" y="${y - 13}" width="50" height="26" rx="5" fill="${BLUE}" opacity="${opacity}"/>`;
const pivot = (x, y) => `<circle cx="${x}" cy="${y}" r="13" fill="${BLUE}"/><circle cx="${x}" cy="${y}" r="4" fill="#141a23"/>`;
const pole = (x, y, dx, dy, opacity = 1) => stroke(`M${x} ${y}l${dx} ${dy}`, AMBER, 8, `opacity="${opacity}"`);
const hand = (x, y, gap) => stroke(`M${x + 70} ${y}H${x + 34}q-12-${gap + 8}-36-${gap}M${x + 34} ${y}q-12 ${gap + 8}-36 ${gap}`, "#e4eaf2", 7);
const robot = (x, y, degrees, opacity = 1) => `<g opacity="${opacity}" transform="translate(${x} ${y}) rotate(${degrees})">`
  + `<rect x="-13" y="-92" width="26" height="96" rx="4" fill="${AMBER}"/><circle r="24" fill="${BLUE}"/><circle r="4" fill="#141a23"/></g>`;
const desk = stroke("M30 152H290", STEEL, 5);

const PICTURES = {
  confirm: () => stroke("M160 22 228 140H92Z", AMBER, 7) + stroke("M160 64v40m0 18v1", AMBER, 9) + arrow("M78 92H36") + arrow("M242 92h42"),
  let_hang: () => pole(160, 26, -38, 112, 0.16) + pole(160, 26, 38, 112, 0.16) + pole(160, 26, 0, 122) + pivot(160, 26)
    + arrow("M84 120q20 18 52 24") + arrow("M236 120q-20 18-52 24"),
  slide({ to }) {
    const [from, end] = { min: [190, 60], max: [90, 260] }[to] ?? [68, 160];
    const sign = Math.sign(end - from);
    return rail(100) + cart(from, 100, 0.25) + cart(end, 100) + arrow(`M${from} 60H${end - 8 * sign}`)
      + `<g fill="#8e9bad" font-size="13" text-anchor="middle"><text x="30" y="136">min</text><text x="160" y="136">middle</text><text x="290" y="136">max</text></g>`;
  },
  turn({ degrees }) {
    const turned = Math.min(Math.abs(Number(degrees)), 335) * Math.PI / 180;
    const at = (radius, angle) => [radius * Math.sin(angle), radius * Math.cos(angle)];
    const [x, y] = at(74, turned);
    return pole(160, 82, 0, 58, 0.25) + pole(160, 82, ...at(58, Number(degrees) * Math.PI / 180)) + pivot(160, 82)
      + arrow(`M160 156A74 74 0 ${Number(turned > Math.PI)} 0 ${160 + x} ${82 + y}`)
      + `<text x="252" y="90" fill="${GREEN}" font-size="22" font-weight="600">${Number(degrees)}°</text>`;
  },
  hold_upright: () => pole(160, 142, 0, -122) + pivot(160, 142) + hand(160, 42, 7),
  release: () => pole(160, 142, 0, -122) + pivot(160, 142) + hand(202, 42, 17) + arrow("M204 90h56"),
  lay_down({ side }) {
    const sign = side === "other" ? -1 : 1;
    return desk + robot(160, 125, side === "other" ? 97 : 0, 0.2) + robot(160, 125, 97 * sign) + arrow(`M${160 + 30 * sign} 34q${56 * sign} 14 ${62 * sign} 70`);
  },
  lift: () => desk + robot(150, 100, 0) + hand(150, 36, 20) + arrow("M98 136V72"),
  stand: () => desk + robot(150, 125, 0) + hand(150, 50, 24),
  hold: () => stroke("M30 110H290M30 92v18M290 92v18", STEEL, 5) + `<circle cx="160" cy="90" r="17" fill="${AMBER}"/>`
    + `<g transform="rotate(-90 160 84)">${hand(160, 84, 22)}</g>` + arrow("M160 132H36") + arrow("M160 132H284") + stroke("M160 122v20", GREEN, 3.5),
  place_object: () => stroke("M70 150H250M160 150v-32", STEEL, 5) + stroke("M84 36v62h16M236 36v62h-16", BLUE, 11)
    + `<rect x="140" y="74" width="40" height="40" rx="4" fill="${AMBER}"/>` + arrow("M160 14v42"),
};

export function pictureOf(request) {
  const tip = `<marker id="tip" viewBox="0 0 6 6" refX="3" refY="3" markerWidth="4" markerHeight="4" orient="auto"><path d="M0 0 6 3 0 6Z" fill="${GREEN}"/></marker>`;
  return `<svg viewBox="0 0 320 166" role="img" aria-labelledby="request-words">${tip}${(PICTURES[request.ask] ?? PICTURES.confirm)(request)}</svg>`;
}
