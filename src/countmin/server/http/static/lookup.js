// The card of the key that is looked up, and of those that it is compared with.

import { KEYS, chosen } from "./address.js";
import { byId, reconcile, say, write, writeKey } from "./dom.js";
import { shortened, shown, typed } from "./keys.js";
import { showPlots } from "./plots.js";
import { between, plural, sentences } from "./text.js";
import { dateOf } from "./times.js";

const LONGEST_KEY = 8192; // bytes; a much longer one would not fit in an address, so the server could not say so

let lastTyped = ""; // the text of the reader's last search

export function fillSearch(key) {
  byId("key").value = shown(key ?? "");
  byId("key").setCustomValidity("");
}

export function showLookup(overview, page) {
  const { ignored, asked, chart } = overview;
  const isAnswered = KEYS.every((name) => asked[name] === chosen()[name]);
  const isFirstOfItsKey = ({ key }, index, all) => all.findIndex((other) => other.key === key) === index;
  const lookups = isAnswered ? overview.lookups.filter(isFirstOfItsKey) : [];
  const fault = isAnswered ? KEYS.map((name) => ignored[name]).find(Boolean) : "the page is disconnected";
  byId("search").onsubmit = (event) => search(event, page);
  byId("found").hidden = !lookups.length;
  say("lookup-note", fault ? `Cannot look that up: ${fault}.` : !lookups.length && "Type a key to see its count.");
  const isUnseen = lookups.some(({ name, lower }) => name === "key" && lower === "0");
  const [meant, offer] = (isUnseen && asked.key && otherReading(asked.key)) || [];
  say("meant", offer);
  byId("meant").onclick = () => page.lookUp(meant);
  if (!lookups.length) return;
  byId("found").classList.toggle("compares", lookups.length > 1);
  byId("found").classList.toggle("spiking", lookups.length === 1 && lookups[0].spiking);
  reconcile(byId("found-keys"), "found-key", lookups, (row, found, index) => fill(row, found, index, overview, page));
  byId("compare-hint").hidden = lookups.at(-1).name === "key" || lookups.length > 2;
  for (const id of ["plots", "reading", "chart-legend"]) byId(id).hidden = !chart.starts.length;
  if (chart.starts.length) showPlots({ ...overview, lookups }, page);
}

/** The key that the reader may have meant by one that was never counted, and the words that offer it. */
function otherReading(key) {
  const hadEscapes = key === typed(lastTyped) && key !== lastTyped;
  if (hadEscapes) return [lastTyped, "Look it up with its backslashes as plain text"];
  const trimmed = key.trim();
  return trimmed && trimmed !== key && [trimmed, `Look up “${shortened(trimmed).join("")}”, without the space`];
}

function fill(row, found, index, overview, page) {
  const { past, since, entries, lookups, asked } = overview;
  const part = (selector) => row.querySelector(selector);
  row.className = sentences(`key-${index}`, found.spiking && "surging");
  part(".pill").hidden = !found.hidden;
  writeKey(part(".key"), found.key, [...entries, ...lookups].map(({ key }) => key));
  write(part(".bounds"), sentences(between(found.lower, found.count), !past && `since ${page.time(since)}`));
  say(part(".standing"), found.standing && !found.hidden && standing(found.standing, overview, page));

  const free = ["vs", "vs2"].find((name) => asked[name] === null);
  const [compare, remove] = [part(".compare"), part(".remove")];
  say(compare, found.name === "key" && free && (index ? "Add a third" : "Compare"));
  compare.onclick = () => page.choose({ [free]: found.key, key: found.key });
  remove.hidden = lookups.length === 1 && !compare.hidden;
  remove.onclick = () => page.choose(without(found, overview));
  for (const button of [compare, remove]) button.ariaLabel = `${button.textContent}: ${part(".key").textContent}`;
}

/** The last of the other keys becomes the one that is looked up. */
function without({ key }, { lookups }) {
  const others = [...new Set(lookups.map((found) => found.key))].filter((other) => other !== key);
  return { key: others.pop() ?? null, vs: others[0] ?? null, vs2: null };
}

function standing({ first, best, best_in, hours, days }, { n, now }, page) {
  const when = ({ start, is_day }) => (is_day ? dateOf(start, now) : page.time(start));
  const rank = best && `Best rank in any ${best_in.is_day ? "day" : "hour"}'s list: ${best} (${when(best_in)}).`;
  if (!first) return sentences(`Not in any hour's top ${n}.`, rank);
  const spans = [hours && plural(hours, "hour"), days && plural(days, hours ? "earlier day" : "day")];
  const stay = `On the list for ${spans.filter(Boolean).join(" and ")}.`;
  return sentences(`First in the top ${n}: ${when(first)}.`, rank, stay);
}

function search(event, page) {
  event.preventDefault();
  const text = (lastTyped = byId("key").value);
  const listed = [...document.querySelectorAll("main .key")].find((each) => each.textContent === text);
  const key = listed?.wholeKey ?? typed(text); // a long key is listed with … in it
  const bytes = new TextEncoder().encode(key.replace(/\p{Cs}/gu, "?")).length;
  if (bytes <= LONGEST_KEY) return page.lookUp(key || null);
  byId("key").setCustomValidity("No key is this long: the server takes up to 8,192 bytes.");
  byId("key").reportValidity();
}

byId("key").oninput = () => byId("key").setCustomValidity("");

document.onkeydown = (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches(".field input")) return;
  event.preventDefault();
  byId("key").focus();
  byId("key").select();
};
