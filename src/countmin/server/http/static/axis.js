// The time axis of a chart: labels at round times, as many as have room, each with its weekday where the day changes.

import { byId, reconcile, write } from "./dom.js";
import { onTheClocks, spelled } from "./times.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const WEEK = 7 * DAY;
const MONDAY = 4 * DAY; // the first one of 1970
const GAPS = [
  ...[1, 5, 15, 30].flatMap((number) => [number, number * MINUTE]),
  ...[2, 10].flatMap((number) => [number, number * MINUTE]),
  ...[1, 2, 3, 6, 12].map((number) => number * HOUR),
  ...[1, 2].map((number) => number * DAY),
  ...[1, 2, 4, 8, 13, 26, 52, 104].map((number) => number * WEEK),
].sort((a, b) => a - b);
const LABEL_WIDTH = 4.6; // rem

/** The steps that get a label: each one that is the first past a multiple of the shortest gap that leaves room. */
function labelled(seconds, step, room) {
  const gap = GAPS.find((each) => each >= step && (each / step) * room >= 1) ?? GAPS.at(-1);
  const turn = (second) => Math.floor((second - (gap % WEEK ? 0 : MONDAY)) / gap);
  const before = (index) => (index ? seconds[index - 1] : seconds[0] - (step < DAY ? 1 : DAY));
  const indexes = [...seconds.keys()].filter((index) => turn(seconds[index]) !== turn(before(index)));
  return indexes.length ? indexes : [0];
}

/** Each label has its `place` in steps from the left, and two lines. One for a whole day stands under its middle. */
export function ticksOf({ chart, past, zone }) {
  const dates = chart.starts.map((start) => onTheClocks(start, zone));
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const room = byId("axis").clientWidth / dates.length / (LABEL_WIDTH * rem); // labels for each step
  const indexes = labelled(dates.map((date) => date / 1000), chart.step, room);
  const isOfYears = dates.at(-1) - dates[0] > 300e3 * DAY;
  const weekday = (date) => spelled(date, { weekday: "short" });
  const day = (date) => spelled(date, { month: "short", day: "numeric" });
  return indexes.map((index, order) => {
    const date = dates[index];
    if (past && chart.step === DAY) {
      return { place: index + 0.5, lines: [day(date), isOfYears ? `${date.getUTCFullYear()}` : weekday(date)] };
    }
    const time = date.toISOString().slice(11, date.getUTCSeconds() ? 19 : 16);
    const isNewDay = !order || day(date) !== day(dates[indexes[order - 1]]);
    return { place: index, lines: [time, isNewDay ? `${weekday(date)} ${day(date)}` : ""] };
  });
}

export function showAxis(axis, ticks, steps) {
  const fill = (label, { place, lines }) => {
    label.style.setProperty("--place", `${(100 * place) / steps}%`);
    lines.forEach((text, index) => write(label.children[index], text));
  };
  reconcile(axis, "tick", ticks, fill, ({ place }) => place);
}
