// Charts that stretch to their box. `period` is [first, stop] of the steps that were chosen; the others are grey.

const ROUND = [10, 12, 16, 20, 30, 40, 50, 60, 80, 100];

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
  element.append(...children);
  return element;
}

export function draw(svg, width, shapes) {
  svg.setAttribute("viewBox", `0 0 ${width || 1} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.replaceChildren(...shapes);
}

/** The top of a scale: a round number, whose half is whole too. */
export function topOfScale(peak) {
  if (peak <= 10) return Math.max(2 * Math.ceil(peak / 2), 2);
  const unit = 10 ** (String(BigInt(Math.ceil(peak))).length - 2);
  return unit * ROUND.find((round) => round * unit >= peak);
}

export function sparkline(svg, values, [first, stop]) {
  if (values.length < 2) return draw(svg, 1, []);
  const peak = Math.max(...values) || 1;
  const points = values.map((value, x) => `${x},${100 - (100 * value) / peak}`);
  const stretch = (from, to, kind) => {
    const line = points.slice(from, to + 1).join(" ");
    const area = shape("polygon", { class: "area", points: `${from},100 ${line} ${to},100` });
    return shape("g", { class: kind }, area, shape("polyline", { class: "line", points: line }));
  };
  const last = values.length - 1;
  const [start, end] = [Math.min(Math.max(first - 1, 0), last), Math.min(Math.max(stop - 1, 1), last)];
  draw(svg, last, [stretch(0, start, "before"), stretch(end, last, "before"), stretch(start, end, "recent")]);
}

/** A line over a chart's steps. One that has only begun would draw a fall, so it is shown once it leads. */
export function trend(svg, values, { period, end }) {
  const begun = !end && values.length > 2 && values.at(-1) < values.at(-2);
  sparkline(svg, begun ? values.slice(0, -1) : values, period);
}

/** One column for each [lower, upper], solid up to the lower bound. */
export function columns(bounds, top, [first, stop]) {
  return bounds.map(([lower, upper], x) => {
    const bar = (kind, value) => {
      const height = value > 0 ? Math.max((100 * value) / top, 1) : 0;
      return shape("rect", { class: kind, x: x + 0.1, width: 0.8, y: 100 - height, height });
    };
    const kind = first <= x && x < stop ? "recent" : "before";
    return shape("g", { class: kind }, bar("upper", upper), bar("lower", lower));
  });
}

/** A line through the upper bounds, with a pale band down to the lower ones. */
export function line(bounds, top, kind) {
  const [lowers, uppers] = [0, 1].map((end) => bounds.map((pair, x) => `${x + 0.5},${100 - (100 * pair[end]) / top}`));
  const band = shape("polygon", { class: "area", points: [...uppers, ...lowers.reverse()].join(" ") });
  const points = [uppers[0], ...uppers].join(" "); // so that a single step is a dot
  return shape("g", { class: kind }, band, shape("polyline", { class: "line", points }));
}

/** Rank 1 is at the top, and a step without a rank is a gap. */
export function rankLine(ranks, worst, kind) {
  const step = (rank, x) => `${ranks[x - 1] ? "L" : "M"}${x + 0.2},${(100 * (rank - 1)) / (worst - 1)}h.6`;
  const d = ranks.map((rank, x) => (rank ? step(rank, x) : "")).join("");
  return shape("g", { class: kind }, shape("path", { class: "line", d }));
}

/** A band behind the steps from `first` to before `stop`. */
export const band = (kind, first, stop) => shape("rect", { class: kind, x: first, width: stop - first, height: 100 });

export const gridLine = (x) => shape("path", { class: "grid", d: `M${x},0V100` });
