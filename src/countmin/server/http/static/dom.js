// Changing the page in place, so that focus and selection outlast an update. Text only ever goes in as text.

import { areRowsHeld } from "./hold.js";
import { clings, isEscape, shortened } from "./keys.js";

export const byId = (id) => document.getElementById(id);
const elementOf = (target) => (typeof target === "string" ? byId(target) : target);

export function write(target, text) {
  const element = elementOf(target);
  if (element.textContent !== text) element.textContent = text;
}

/** Write the text, and show the element only if there is any. */
export function say(target, text) {
  write(target, text || "");
  elementOf(target).hidden = !text;
}

/** Write a key so that it can be told from the `others` of its list. */
export function writeKey(target, key, others) {
  const [element, pieces] = [elementOf(target), shortened(key, others)];
  element.wholeKey = key;
  if (element.textContent === pieces.join("")) return;
  const marked = (piece) => Object.assign(document.createElement("mark"), { textContent: piece });
  const nodesOf = (piece, index) => [
    ...(index && clings(pieces[index - 1], piece) ? [document.createElement("wbr")] : []),
    isEscape(piece) ? marked(piece) : piece,
  ];
  element.replaceChildren(...pieces.flatMap(nodesOf));
  element.normalize();
}

/** The second click of a double one would land on the row that has taken the place of the first. */
export const singleClick = (handle) => (event) => {
  if (event.detail < 2) handle(event);
};

/**
 * Give `parent` one copy of a template for each item, in order. An item's `identify` keeps it with its copy.
 * The focus stays with its item, and when that leaves, it goes to the one that takes its place.
 */
export function reconcile(parent, template, items, fill, identify = (item) => item.key) {
  const focused = document.activeElement;
  const place = [...parent.children].findIndex((child) => child.contains(focused));
  const known = new Map([...parent.children].map((child) => [child.identity, child]));
  const children = items.map((item, index) => {
    const child = known.get(identify(item)) ?? byId(template).content.firstElementChild.cloneNode(true);
    child.identity = identify(item);
    known.delete(child.identity);
    fill(child, item, index);
    return child;
  });
  const staying = new Set(children);
  for (const child of [...parent.children]) if (!staying.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (place < 0 || focused === document.activeElement) return;
  const heir = (children[place] ?? children.at(-1))?.querySelector("button:enabled, input");
  (focused.isConnected ? focused : heir)?.focus({ preventScroll: true });
}

/** The same for a list of keys. While rows are held, only their figures change, and one that has left says so. */
export function reconcileRows(parent, template, items, fill, identify = (item) => item.key) {
  const places = new Map(items.map((item, index) => [identify(item), index]));
  if (!areRowsHeld()) reconcile(parent, template, items, fill, identify);
  for (const row of parent.children) {
    const place = places.get(row.identity);
    if (areRowsHeld() && place !== undefined) fill(row, items[place], place);
    row.classList.toggle("left", place === undefined);
  }
}

/** If what has the focus leaves the page in `change`, the focus goes to its card, or else to the first one. */
export function keepingFocus(change) {
  const before = document.activeElement;
  const card = before.closest("section, dialog");
  change();
  const focused = document.activeElement;
  if (before === document.body || (focused !== document.body && focused.checkVisibility())) return;
  const heirs = [card, byId("hot"), byId("missing"), document.querySelector("header")];
  heirs.find((heir) => heir?.checkVisibility()).focus({ preventScroll: true });
}

/** Give a picker an option for each [value, text]. It is set only when `value` changes: the reader may be choosing. */
export function fillPicker(picker, options, value) {
  const fill = (option, [, text]) => write(option, text);
  reconcile(picker, "option", options, fill, ([each]) => each);
  if (picker.shown !== value) picker.selectedIndex = options.findIndex(([each]) => each === value);
  picker.shown = value;
}

export function picked(picker) {
  picker.shown = picker.selectedOptions[0].identity;
  return picker.shown;
}
