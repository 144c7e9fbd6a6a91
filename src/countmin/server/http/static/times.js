// Moments and periods as the page writes them.

const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE = { month: "short", day: "numeric" };

/** What the clocks show at a moment, as if they were in UTC. A board with a `zone` sends its times in that zone. */
export function onTheClocks(moment, zone) {
  if (zone) return new Date(`${moment.slice(0, 19)}Z`);
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60e3);
}

export const spelled = (date, parts) => date.toLocaleString("en", { ...parts, timeZone: "UTC" });
const yearUnlessNear = (date, today) => Math.abs(today - date) > 300 * 86400e3 && { year: "numeric" };

/** A moment, with its seconds if it has any, and with its date unless that is the one of `now`. */
export function clock(moment, now, zone) {
  const [date, today] = [moment, now ?? moment].map((each) => onTheClocks(each, zone));
  return spelled(date, {
    ...((!now || spelled(date, { dateStyle: "short" }) !== spelled(today, { dateStyle: "short" })) && DATE),
    ...yearUnlessNear(date, today),
    ...(date.getUTCSeconds() && { second: "2-digit" }),
    ...TIME,
  });
}

/** The date of a moment of a board's history. */
export function dateOf(moment, now, parts = {}) {
  const date = onTheClocks(moment, true);
  return spelled(date, { ...parts, ...DATE, ...yearUnlessNear(date, onTheClocks(now, true)) });
}

export const weekdayOf = (moment, now) => dateOf(moment, now, { weekday: "short" });

/** A zone as people name it: by its city, or else by its offset at present. */
export function zoneOf(zone, now) {
  if (zone.includes("/") && !zone.startsWith("Etc/")) return `${zone.split("/").at(-1).replaceAll("_", " ")} time`;
  return `UTC${now.slice(-6).replace("+00:00", "")}`;
}

/** A moment in ISO 8601, with the offset of the board's zone, or else of the browser's. */
export function inZoneOfPage(moment, zone) {
  if (zone) return moment;
  const minutes = -new Date(moment).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60e3).toISOString().slice(11, 16);
  return `${onTheClocks(moment).toISOString().replace(/(\.000)?Z/, "")}${minutes < 0 ? "-" : "+"}${offset}`;
}

/** A period of the history, in days if it is whole days. */
export function periodOf({ since, until, last_hour, days }, now) {
  if (days) return days === 1 ? weekdayOf(since, now) : `${dateOf(since, now)} to ${dateOf(last_hour, now)}`;
  const [start, end] = [since, until].map((moment) => dateOf(moment, now, TIME));
  const change = since.slice(19) === until.slice(19) ? "" : " (the clocks changed)";
  return `${start} to ${since.slice(0, 10) === until.slice(0, 10) ? until.slice(11, 16) : end}${change}`;
}
