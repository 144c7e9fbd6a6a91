// On a board with a history: choosing a day, an hour, a range and a group.

import { NO_PERIOD, chosen, queryOf } from "./address.js";
import { byId, fillPicker, picked, write } from "./dom.js";
import { shown } from "./keys.js";
import { periodOf, zoneOf } from "./times.js";

const HOURS = Array.from({ length: 24 }, (_, hour) => `${String(hour).padStart(2, "0")}:00`);

let beside = {}; // the addresses of the periods `earlier` and `later`
let stepping = Promise.resolve(); // a step waits for the answer to the one before, which says where it leads

const STEPS = { "step-back": "earlier", "step-on": "later" };
const NAMED = {
  today: { day: "today" },
  yesterday: { day: "yesterday" },
  "last-7": { days: 7 },
  "last-30": { days: 30 },
};

/** Without `past`, none of the buttons is the chosen one. One that was disabled would lose the focus. */
export function showPeriod(past, now) {
  const named = past && (past.day ?? (past.days === Number(chosen().days) && `last-${past.days}`));
  for (const id of Object.keys(NAMED)) byId(id).ariaPressed = id === named;
  write("open-dates", past ? periodOf(past, now) : "Choose dates…");
  byId("open-dates").classList.toggle("chosen", Boolean(past) && !(named in NAMED));
  beside = past ?? {};
  for (const [id, side] of Object.entries(STEPS)) byId(id).ariaDisabled = !beside[side];
}

export function showPast(overview, page) {
  const { past, groups, zone, now } = overview;
  if (!zone) return;
  showPeriod(past, now);
  for (const [id, period] of Object.entries(NAMED)) byId(id).onclick = () => page.choosePeriod(period);
  byId("open-dates").onclick = () => openDates(overview, page);
  for (const [id, side] of Object.entries(STEPS)) {
    byId(id).onclick = () => (stepping = stepping.finally(() => beside[side] && page.choosePeriod(beside[side])));
  }

  const group = past?.group ?? null;
  const names = group === null || groups.includes(group) ? groups : [group, ...groups];
  byId("group-picker").hidden = !names.length && document.activeElement !== byId("groups");
  fillPicker(byId("groups"), [[null, "All"], ...names.map((name) => [name, shown(name)])], group);
  const period = past ? {} : { ...NO_PERIOD, day: "today" }; // only the history has groups
  byId("groups").onchange = ({ target }) => page.choose({ group: picked(target), ...period });
  for (const id of ["zone", "dates-zone"]) write(id, `All times are ${zoneOf(zone, now)}.`);
}

function openDates({ past, now }, page) {
  const hourOf = (moment) => (past && !past.days ? `${moment.slice(11, 13)}:00` : "");
  const isRange = past && (past.days ? past.days > 1 : past.since !== past.last_hour);
  byId("first-day").value = (past?.since ?? now).slice(0, 10);
  byId("first-hour").value = hourOf(past?.since);
  byId("last-day").value = isRange ? past.last_hour.slice(0, 10) : "";
  byId("last-hour").value = isRange ? hourOf(past.last_hour) : "";
  const atFirst = queryOf(chosenInDialog() ?? {});
  byId("range").onsubmit = (event) => {
    event.preventDefault();
    const period = chosenInDialog();
    byId("last-day").setCustomValidity(period ? "" : "The range ends before it begins.");
    if (!byId("range").reportValidity()) return;
    byId("dates").close();
    if (!past || queryOf(period) !== atFirst) page.choosePeriod(period); // the fields cannot name a repeated hour
  };
  byId("last-day").setCustomValidity("");
  byId("dates").showModal();
}

/** The times name no zone, so the server reads them in the board's. */
function chosenInDialog() {
  const [firstDay, firstHour, lastDay, lastHour] = ["first-day", "first-hour", "last-day", "last-hour"].map(
    (id) => byId(id).value,
  );
  const [day, hour] = lastDay || lastHour ? [lastDay || firstDay, lastHour] : [firstDay, firstHour];
  if (day === firstDay && !firstHour && !hour) return { day };
  const end = new Date(Date.parse(`${day}T${hour || "23:00"}Z`) + 3600e3).toISOString();
  const [since, until] = [firstHour ? `${firstDay}T${firstHour}` : firstDay, end.slice(0, hour ? 16 : 10)];
  return `${firstDay}T${firstHour || "00:00"}` < end.slice(0, 16) ? { since, until } : null;
}

for (const id of ["first-hour", "last-hour"]) {
  byId(id).append(new Option("All day", ""), ...HOURS.map((hour) => new Option(hour)));
}

// Choosing a first day past the end of the range that was shown is choosing one day.
byId("first-day").onchange = () => {
  const [first, last] = [byId("first-day").value, byId("last-day").value];
  if (last && first > last) byId("last-day").value = byId("last-hour").value = "";
};
byId("range").oninput = () => byId("last-day").setCustomValidity("");
