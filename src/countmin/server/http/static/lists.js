// The hot list and the rising list.

import { trend } from "./charts.js";
import { byId, fillPicker, picked, reconcileRows, say, singleClick, write, writeKey } from "./dom.js";
import { areRowsHeld } from "./hold.js";
import { shown } from "./keys.js";
import { token, under } from "./server.js";
import { lift, rounded, sentences, whole } from "./text.js";
import { clock, dateOf, inZoneOfPage, periodOf } from "./times.js";

const LENGTHS = [10, 20, 50, 100];

/** What a row of any list has: its key, a click to look that up, and a button to hide it. */
export function fillKey(row, { key, spiking }, rows, overview, page) {
  const [name, hide] = [row.querySelector(".key"), row.querySelector(".hide")];
  writeKey(name, key, rows.flatMap((other) => other.key ?? []));
  row.classList.toggle("spiking", spiking);
  row.classList.toggle("chosen", overview.lookups.some((found) => found.key === key));
  row.onclick = singleClick(({ target }) => (target === hide ? page.hide(key) : page.lookUp(key)));
  Object.assign(hide, { hidden: overview.hidden === null, ariaLabel: `Hide ${name.textContent}` });
}

function movement(was, place, then) {
  if (!then) return ["", "", "nothing earlier to compare with"];
  if (was === null) return ["new", "new", `not among the leaders ${then}`];
  if (was === place) return ["", "–", `the same as ${then}`];
  const [kind, arrow] = was > place ? ["up", "▲"] : ["down", "▼"];
  return [kind, `${arrow}${Math.abs(was - place)}`, `${kind} from place ${was} ${then}`];
}

export function showHotList(overview, page) {
  const { entries, since, chart, past, now, n } = overview;
  const compared = overview.compared && (past ? periodOf(overview.compared, now) : page.time(overview.compared));
  const then = compared && (past ? `in the list of ${compared}` : `at ${compared}`);
  write("interval", intervalOf(overview, page));
  const lengths = [...new Set([...LENGTHS, n])].sort((a, b) => a - b);
  fillPicker(byId("length"), lengths.map((length) => [length, `Top ${length}`]), n);
  byId("length").onchange = ({ target }) => page.choose({ n: picked(target) });
  say("meaning", entries.length && meaningOf(overview));
  byId("download").hidden = !entries.length;
  byId("download").onclick = () => save(overview);
  const hasRows = entries.length > 0 || (areRowsHeld() && byId("rows").children.length > 0);
  byId("list").hidden = !hasRows;
  byId("empty").hidden = hasRows;
  byId("list").classList.toggle("editable", overview.hidden !== null);
  reconcileRows(byId("rows"), "row", entries, (row, entry, index) => {
    const { count, lower, certain, was, course } = entry;
    const part = (selector) => row.querySelector(selector);
    fillKey(row, entry, entries, overview, page);
    write(part(".rank"), `${index + 1}${certain ? "" : "?"}`);
    const [className, sign, title] = movement(was, index + 1, then);
    write(Object.assign(part(".move span"), { className, title, ariaLabel: title }), sign);
    part(".upper").style.width = `${(100 * count) / entries[0].count}%`;
    part(".lower").style.width = `${(100 * lower) / entries[0].count}%`;
    write(part(".count strong"), whole(count));
    say(part(".doubt"), lower !== count && `at least ${whole(lower)}`);
    trend(part("svg"), course, chart);
  });
  const legend = sentences(
    entries.every(({ count, lower }) => count === lower)
      ? "These counts are exact."
      : "A count is never too low. Where it may be too high, the least that it can be stands below it.",
    entries.some((entry) => !entry.certain) && "A key marked ? may not belong on the list.",
    compared && `Moves are ${past ? "against" : "since"} ${compared}.`,
  );
  const grey = since === chart.since || !chart.period[0] ? "" : `, grey before ${page.time(since)}`;
  say("legend-counts", sentences(entries.length && legend, ...caveatsOf(overview)));
  say("legend-trend", entries.length && !past && `Trends from ${page.time(chart.since)}${grey}.`);
  showEmpty(overview, page);
}

/** What a count is, where it is not a number of events. */
function meaningOf({ past, has_users }) {
  if (!past || !(past.has_users || has_users)) return "";
  const isOneDay = past.since.slice(0, 10) === past.last_hour.slice(0, 10);
  if (isOneDay) return "A person counts once for a key, however often they come.";
  return "A person counts once a day, so someone who comes on three days counts three.";
}

function caveatsOf({ note, past, now, zone }) {
  const isMidnight = (moment) => moment.slice(11, 19) === "00:00:00";
  const when = (moment) => (isMidnight(moment) ? dateOf(moment, now) : clock(moment, null, zone));
  const begins = past?.counts_from && `Counting began on ${when(past.counts_from)}.`;
  return [
    note && `Note: ${note}.`,
    past?.is_widened && "Only whole days are kept from that long ago.",
    past?.expired_before ? `Counts from before ${when(past.expired_before)} are no longer kept.` : begins,
    past?.may_repeat && "Some people may have been counted twice.",
  ];
}

export function intervalOf({ past, since, now }, page) {
  if (!past) return `${page.time(since)} to ${page.end()}`;
  const unfinished = past.is_under_way && (page.isLive ? "so far" : `up to ${page.end()}`);
  const group = past.group !== null && `group ${shown(past.group)}`;
  return [periodOf(past, now), unfinished, group].filter(Boolean).join(", ");
}

/** The byte-order mark tells Excel that the file is UTF-8. */
function save({ csv, board, since, past, now, zone }) {
  const local = (moment) => inZoneOfPage(moment, zone);
  const rows = csv.rows.map((row) => `${local(csv.start)},${local(csv.end)},${row}`);
  const href = URL.createObjectURL(new Blob(["\ufeff", "start,end,", csv.header, ...rows], { type: "text/csv" }));
  const edges = past ? [past.since, past.days ? past.last_hour : past.until] : [since, now].map(local);
  const name = [board, past?.group, ...new Set(edges.map((edge) => edge.slice(0, past?.days ? 10 : 16)))];
  const download = `${name.filter(Boolean).join("_").replace(/[^\p{L}\p{N}_-]/gu, "")}.csv`;
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showEmpty({ board, total, since, hidden, past, latest, now, ...overview }, page) {
  const [when, unused] = past ? ["then", false] : [`since ${page.time(since)}`, overview.unused && !latest];
  const ofHistory = `The history has no events ${past?.group ? "of this group " : ""}in this period.`;
  const [title, advice] =
    total !== "0"
      ? ["No key can be listed", `What was counted ${when} is hidden, or too long to list.`]
      : unused
        ? ["No events yet", "Keys appear here within a second or two of being posted."]
        : [`Nothing counted ${when}`, past ? ofHistory : "None of this board's events falls in this period."];
  write("empty-title", title);
  write("empty-advice", advice);
  const leadsAway = total === "0" && latest && (latest.since !== past?.since || latest.until !== past?.until);
  say("to-latest", leadsAway && `Show the latest events: ${periodOf(latest, now)}`);
  byId("to-latest").onclick = () => page.choosePeriod({ ...latest.address, group: null });
  byId("example").hidden = !unused || hidden === null;
  const events = new URL(under(board === "default" ? null : board, "events"), location.origin + location.pathname);
  const lines = [
    String.raw`printf 'tea\ncoffee\ntea\n' | curl --data-binary @-`,
    "-H 'Content-Type: text/plain'",
    token() && '-H "Authorization: Bearer $COUNTMIN_TOKEN"',
    `'${events.href.replaceAll("'", "%27")}'`,
  ];
  write("curl", lines.filter(Boolean).join(" \\\n  "));
}

export function showRising(overview, page) {
  const { rising, rising_since } = overview;
  write("rising-interval", rising_since ? `since ${page.time(rising_since)}` : "");
  reconcileRows(byId("rising"), "item", rising, (item, riser) => {
    const { count, expected } = riser;
    fillKey(item, riser, rising, overview, page);
    write(item.querySelector(".lift"), lift(count, expected));
    const before = expected < 1 ? "rare before" : `usually ${rounded(expected)}`;
    write(item.querySelector(".detail"), `Counted ${whole(count)}, ${before}`);
  });
  const none = "No key is above its usual share of the traffic. That takes some earlier traffic to tell.";
  write("rising-note", rising.length ? "2× is twice a key's usual share of the traffic." : none);
}
