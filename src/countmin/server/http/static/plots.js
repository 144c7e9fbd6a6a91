// The charts of the keys that are looked up, and reading one of their steps with the pointer, a finger or the keyboard.

import { showAxis, ticksOf } from "./axis.js";
import { band, columns, draw, gridLine, line, rankLine, topOfScale } from "./charts.js";
import { byId, reconcile, say, write, writeKey } from "./dom.js";
import { shortened } from "./keys.js";
import { between, compact, duration, sentences } from "./text.js";
import { clock, weekdayOf } from "./times.js";

const DAY = 86400;
const GAP = 14; // pixels between the pointer and the tooltip
const MOVES = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

// Each is the start of a step, so that it stays with that step as the chart moves on.
let [pointed, selected] = [null, null];

const fillScale = (id, labels) => labels.forEach((label, index) => write(byId(id).children[index], label));

export function showPlots(overview, page) {
  const { lookups, chart } = overview;
  const steps = chart.starts.length;
  const at = chart.starts.indexOf(pointed ?? selected);
  const ticks = ticksOf(overview);
  const marker = () => [...ticks.map(({ place }) => gridLine(place)), ...(at < 0 ? [] : [band("pointed", at, at + 1)])];

  const top = topOfScale(Math.max(0, ...lookups.flatMap(({ course }) => course.map(([, upper]) => Number(upper)))));
  const [first, stop] = chart.period;
  const outside = () => [band("outside", 0, first), band("outside", stop, steps)];
  const lines = () => [...outside(), ...lookups.map(({ course }, index) => line(course, top, `key-${index}`))];
  draw(byId("chart"), steps, [...marker(), ...(lookups[1] ? lines() : columns(lookups[0].course, top, chart.period))]);
  fillScale("count-scale", [top, top / 2, 0].map(compact));
  showAxis(byId("axis"), ticks, steps);
  const unit = duration(chart.step).replace(/^1 /, "");
  say("count-title", overview.past && `Count in each ${unit}`);

  byId("rank-plot").hidden = !overview.past;
  if (overview.past) {
    const worst = Math.max(5, ...lookups.flatMap(({ ranks }) => ranks));
    const ranked = lookups.map(({ ranks }, index) => rankLine(ranks, worst, `key-${index}`));
    draw(byId("rank-chart"), steps, [...marker(), ...outside(), ...ranked]);
    fillScale("rank-scale", ["#1", `#${worst}`]);
    showAxis(byId("rank-axis"), ticks, steps);
    write("rank-title", `Rank in each ${unit}'s list, if in its top 100`);
  }
  showTooltip(overview, page);
  showReading(overview, page, at);
  showLegend(overview, page);
  listen(overview, page);
}

/** When a step was. */
function spanOf({ chart, now, zone }, page, index) {
  const [start, end] = [chart.starts[index], chart.starts[index + 1] ?? chart.end];
  if (chart.addresses?.[index].day) return `on ${weekdayOf(start, now)}`;
  return `from ${page.time(start)} to ${end ? clock(end, start, zone) : page.end()}`;
}

function figuresOf({ course, ranks }, index) {
  return between(...course[index]) + (ranks?.[index] ? `, rank ${ranks[index]}` : "");
}

function reading(overview, page, at) {
  const { lookups, chart } = overview;
  const [{ course }] = lookups;
  if (at >= 0 && !lookups[1]) return `This bar: ${figuresOf(lookups[0], at)} ${spanOf(overview, page, at)}`;
  if (at >= 0) {
    const each = lookups.map((found) => `${shortened(found.key).join("")}: ${figuresOf(found, at)}`);
    return `${capitalized(spanOf(overview, page, at))} · ${each.join(" · ")}`;
  }
  if (lookups[1]) return "Point at the chart, tap it or use the arrow keys for its figures.";
  const peak = course.reduce((best, [, upper], index) => (BigInt(upper) >= BigInt(course[best][1]) ? index : best), 0);
  if (course[peak][1] !== "0") return `Peak: ${figuresOf(lookups[0], peak)} ${spanOf(overview, page, peak)}`;
  return overview.past ? "Not seen in this chart's time" : `Not seen since ${page.time(chart.since)}`;
}

const capitalized = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

function showTooltip(overview, page) {
  const { lookups, chart } = overview;
  const at = chart.starts.indexOf(pointed);
  byId("tooltip").hidden = at < 0;
  if (at < 0) return;
  write("tooltip-time", capitalized(spanOf(overview, page, at).replace(/^(on|from) /, "")));
  reconcile(byId("tooltip-keys"), "tooltip-key", lookups, (row, found, index) => {
    row.className = `key-${index}`;
    writeKey(row.firstElementChild, found.key, lookups.map(({ key }) => key));
    write(row.lastElementChild, figuresOf(found, at).replace("exactly ", ""));
  });
}

/** It stands beside the pointer, on whichever side has room. */
function placeTooltip({ clientX, clientY }) {
  const { style, offsetWidth, offsetHeight } = byId("tooltip");
  const fitsRight = clientX + GAP + offsetWidth < document.documentElement.clientWidth;
  style.left = `${fitsRight ? clientX + GAP : Math.max(clientX - GAP - offsetWidth, 0)}px`;
  style.top = `${Math.max(clientY - GAP - offsetHeight, 0)}px`;
}

function showReading(overview, page, at) {
  const { chart } = overview;
  const text = reading(overview, page, at);
  write("found-peak", text);
  Object.assign(byId("plots"), { ariaValueMax: chart.starts.length, ariaValueNow: at + 1 || 1, ariaValueText: text });
  const address = at >= 0 && chart.starts[at] === selected && chart.addresses?.[at];
  say("open-step", address && "Show its list");
  byId("open-step").onclick = () => {
    selected = null;
    page.choosePeriod(address);
  };
}

function showLegend({ lookups, chart, past, since }, page) {
  const { starts, end, step, period } = chart;
  const length = !past && `Each ${lookups[1] ? "point" : "bar"} is ${duration(step)}; the last is still filling.`;
  const filling = past && !end && `The last ${step === DAY ? "day" : "hour"} is still filling.`;
  const edges = past && step === DAY && !past.days && "The days at its ends are cut to the period.";
  say("chart-step", sentences(length, filling, edges));
  const isPart = !lookups[1] && period[1] - period[0] < starts.length;
  say("chart-before", isPart && (past ? "The rest of the day" : "Earlier"));
  say("chart-recent", isPart && period[0] < period[1] && (past ? "This hour" : `Since ${page.time(since)}`));
  byId("chart-doubt").hidden = lookups.every(({ course }) => course.every(([lower, upper]) => lower === upper));
}

function listen(overview, page) {
  const [plots, { starts }] = [byId("plots"), overview.chart];
  const startAt = (index) => starts[Math.min(Math.max(index, 0), starts.length - 1)];
  const set = (...both) => {
    if (both[0] === pointed && both[1] === selected) return;
    [pointed, selected] = both;
    showPlots(overview, page);
  };
  plots.onpointermove = plots.onpointerdown = (event) => {
    const { clientX, buttons, pointerType } = event;
    const { left, width } = byId("chart").getBoundingClientRect();
    const start = startAt(Math.floor(((clientX - left) / width) * starts.length));
    if (pointerType === "touch") set(null, start);
    else set(start, buttons ? start : selected);
    placeTooltip(event);
  };
  plots.onpointerleave = () => set(null, selected);
  plots.onkeydown = (event) => {
    if (event.key === "Escape") set(null, null);
    if (!(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    set(null, startAt((starts.includes(selected) ? starts.indexOf(selected) : starts.length) + MOVES[event.key]));
  };
}
