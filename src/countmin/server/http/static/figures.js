// The figures about all of a board's traffic. Each one's label names the time that it covers.

import { sparkline, trend } from "./charts.js";
import { byId, say, write } from "./dom.js";
import { intervalOf } from "./lists.js";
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

/** Its type shrinks if its digits would not fit on one line. */
function writeFigure(id, text) {
  write(id, text);
  byId(id).closest(".figure").style.setProperty("--characters", text.length);
}

function showTotal(overview, page) {
  const { since, total, totals, chart, running, past } = overview;
  const surge = !past && running.rows.find((spike) => spike.key === null && !spike.is_calming);
  write("total-title", past ? `Total of ${intervalOf(overview, page)}` : `Total since ${page.time(since)}`);
  writeFigure("total", whole(total));
  trend(byId("totals"), totals, chart);
  byId("total-card").classList.toggle("spiking", Boolean(surge));
  const ofPresent = surge ? `Surging since ${page.time(surge.since)}.` : `Chart from ${page.time(chart.since)}.`;
  write("total-note", past ? "" : ofPresent);
}

function showRate(overview, page) {
  const latest = overview.seconds.slice(-RATE_SECONDS);
  const [weight, events] = ["weight", "accepted"].map((field) => sumOf(latest, field) / latest.length);
  write("rate-title", `Coming in ${page.now()}`);
  writeFigure("rate", latest.length ? rounded(weight) : "–");
  const weights = overview.seconds.map((second) => second.weight);
  sparkline(byId("rates"), weights, [weights.length - RATE_SECONDS, weights.length]);
  const weighted = latest.length && weight !== events ? `, from ${rounded(events)} events a second` : "";
  write("rate-note", `Average, ${span(overview, latest, page)}${weighted}`);
}

function reasons({ repeats, late }) {
  return [
    repeats && `${plural(repeats, "repeat")} by a user`,
    late && `${whole(late)} too old for this board`,
  ].filter(Boolean);
}

function repeatRule({ once_per, remembers }) {
  if (!once_per) return "";
  if (remembers === null) return `A user counts once in ${duration(once_per)}.`;
  const really = duration(remembers < 120 ? Math.floor(remembers) : 60 * Math.floor(remembers / 60));
  return `With so many users, repeats are caught for only ${really}, not ${duration(once_per)}.`;
}

function showRefused(overview, page) {
  const { seconds, since_start } = overview;
  const [repeats, late] = ["repeats", "late"].map((field) => sumOf(seconds, field));
  const count = repeats + late;
  write("refused-title", `Not counted, ${span(overview, seconds, page)}`);
  writeFigure("refused", whole(count));
  write("refused-unit", count === 1 ? "event" : "events");
  const said = reasons({ repeats, late }).join("\n") || "No repeats, and none too old.";
  write("refused-note", `${said}\n${repeatRule(overview)}`.trim());
  const mistimed = reasons({ ...since_start, repeats: 0 }).join(", ");
  say("refused-earlier", mistimed && `Events not counted since the server started: ${mistimed}.`);
}
