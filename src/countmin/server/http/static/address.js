// What the reader has chosen is kept in the page's address and nowhere else, so reloading, Back and links all work.

import { quoted, shown, typed } from "./keys.js";

const SETTINGS = ["board", "last", "day", "days", "since", "until", "n"];
export const KEYS = ["key", "vs", "vs2"]; // the key that is looked up, and those that are kept for comparison
const TEXTS = ["group", ...KEYS];
export const NO_KEYS = Object.fromEntries(KEYS.map((name) => [name, null]));
export const NO_PERIOD = { last: null, day: null, days: null, since: null, until: null };

/** The value of each parameter. It is null where the address leaves it to the server. */
export function chosen() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries([
    ...SETTINGS.map((name) => [name, query.get(name) || null]),
    ...TEXTS.map((name) => [name, query.has(name) ? typed(query.get(name)) : null]),
  ]);
}

export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value !== null);
  const spelled = (value) => quoted(String(value)).replaceAll("%3A", ":");
  return given.map(([name, value], index) => `${index ? "&" : "?"}${name}=${spelled(value)}`).join("");
}

/** Make these changes as a step that Back undoes. */
export function choose(changes) {
  const values = { ...chosen(), ...changes };
  for (const name of TEXTS) values[name] &&= shown(values[name]);
  const address = new URL(location.pathname + queryOf(values), location);
  if (address.search !== location.search) history.pushState(null, "", address);
}
