// The figures about all of a board's traffic. Each one's label names the time that it covers.

import { sparkline, trend } from "./charts.js";
import { byId, say, write } from "./dom.js";
import { duration, megabytes, plural, rounded, sum, whole } from "./text.js";

const RATE_SECONDS = 10;

const sumOf = (seconds, field) => sum(seconds.map((second) => second[field]));

export function showFigures(overview, page) {
  showTotal(overview, page);
  showRate(overview, page);
  showRefused(overview, page);
  const { resident, memory } = overview;
  const used = resident ? `The server uses ${megabytes(resident)} of memory. ` : "";
  write("memory", `${used}This board never needs over ${megabytes(memory)}.`);
}

function span({ now }, seconds, page) {
  if (!seconds.length) return "so far";
  const length = duration(seconds.length);
  return page.isLive ? `last ${length.replace(/^1 /, "")}` : `${length} to ${page.time(now)}`;
}

function showTotal({ since, window_since, total, totals, chart, running }, page) {
  const surge = running.rows.find((spike) => spike.key === null);
  write("total-title", `Total since ${page.time(since)}`);
  write("total", whole(total));
  trend(byId("totals"), totals, chart.recent);
  byId("total-card").classList.toggle("spiking", Boolean(surge));
  write("total-note", surge ? `Surging since ${page.time(surge.since)}` : `Chart from ${page.time(window_since)}`);
}

function showRate(overview, page) {
  const latest = overview.seconds.slice(-RATE_SECONDS);
  const [weight, events] = ["weight", "accepted"].map((field) => sumOf(latest, field) / latest.length);
  write("rate-title", `Coming in ${page.now()}`);
  write("rate", latest.length ? rounded(weight) : "–");
  write("rate-unit", "a second");
  sparkline(byId("rates"), overview.seconds.map((second) => second.weight), RATE_SECONDS);
  const weighted = latest.length && weight !== events ? `, from ${rounded(events)} events a second` : "";
  write("rate-note", `Average, ${span(overview, latest, page)}${weighted}`);
}

function reasons({ repeats, late }, oncePer) {
  return [
    repeats && `${plural(repeats, "repeat")}: same user and key within ${duration(oncePer)}`,
    late && `${whole(late)} too old for this board`,
  ].filter(Boolean);
}

function showRefused(overview, page) {
  const { seconds, since_start, once_per, remembers } = overview;
  const [repeats, late] = ["repeats", "late"].map((field) => sumOf(seconds, field));
  const count = repeats + late;
  write("refused-title", `Not counted, ${span(overview, seconds, page)}`);
  write("refused", whole(count));
  write("refused-unit", count === 1 ? "event" : "events");
  const said = reasons({ repeats, late }, once_per).join("\n") || "No repeats, and none too old.";
  const lapse = `\nWith so many users, one who returns after ${duration(Math.floor(remembers))} may count again.`;
  write("refused-note", remembers === null ? said : said + lapse);
  const mistimed = reasons({ ...since_start, repeats: 0 }).join(", ");
  say("refused-earlier", mistimed && `Events not counted since the server started: ${mistimed}.`);
}
