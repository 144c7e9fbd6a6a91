// On a board with a history: choosing a day, an hour, a range and a group.

import { NO_PERIOD } from "./address.js";
import { byId, fillPicker, picked, write } from "./dom.js";
import { shown } from "./keys.js";
import { periodOf } from "./times.js";

const HOURS = Array.from({ length: 24 }, (_, hour) => `${String(hour).padStart(2, "0")}:00`);

export function showPast(overview, page) {
  const { past, groups, zone, now } = overview;
  if (!zone) return;
  for (const day of ["today", "yesterday"]) {
    byId(day).ariaPressed = past?.day === day;
    byId(day).onclick = () => page.choosePeriod({ day });
  }
  write("open-dates", past ? periodOf(past, now) : "Choose dates…");
  byId("open-dates").onclick = () => openDates(overview, page);
  // A button that is disabled would lose the focus.
  for (const [id, address] of [["step-back", past?.earlier], ["step-on", past?.later]]) {
    byId(id).ariaDisabled = !address;
    byId(id).onclick = () => address && page.choosePeriod(address);
  }

  const group = past?.group ?? null;
  const names = group === null || groups.includes(group) ? groups : [group, ...groups];
  byId("group-picker").hidden = !names.length;
  fillPicker(byId("groups"), [[null, "All"], ...names.map((name) => [name, shown(name)])], group);
  const period = past ? {} : { ...NO_PERIOD, day: "today" }; // only the history has groups
  byId("groups").onchange = ({ target }) => page.choose({ group: picked(target), ...period });
  for (const id of ["zone", "dates-zone"]) write(id, `Days and times are in ${zone.replace(/^[+-]/, "UTC$&")}.`);
}

function openDates({ past, now }, page) {
  const hourOf = (moment) => (past && !past.days ? `${moment.slice(11, 13)}:00` : "");
  const isRange = past && (past.days ? past.days > 1 : past.since !== past.last_hour);
  byId("first-day").value = (past?.since ?? now).slice(0, 10);
  byId("first-hour").value = hourOf(past?.since);
  byId("last-day").value = isRange ? past.last_hour.slice(0, 10) : "";
  byId("last-hour").value = isRange ? hourOf(past.last_hour) : "";
  byId("range").onsubmit = (event) => {
    event.preventDefault();
    const period = chosenInDialog();
    byId("last-day").setCustomValidity(period ? "" : "The range ends before it begins.");
    if (!byId("range").reportValidity()) return;
    byId("dates").close();
    page.choosePeriod(period);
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
byId("range").oninput = () => byId("last-day").setCustomValidity("");
