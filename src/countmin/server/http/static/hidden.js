// Hiding a key, taking that back, and the list of hidden terms.

import { byId, reconcile, say, singleClick, write, writeKey } from "./dom.js";
import { typed } from "./keys.js";
import { request, under } from "./server.js";
import { whole } from "./text.js";

const MOST_COMPARED = 100; // telling long terms apart takes the square of their number

const textOf = (term) => term.term ?? term;

/** The board's `terms` after the change, if one is given, or the `fault` that kept it from being made. */
async function terms(board, change) {
  const options = change && { method: "PATCH", body: JSON.stringify(change) };
  const { status, answer } = await request(under(board, "hidden"), options);
  return status === 200 ? { terms: answer } : { fault: answer.error ?? "the server does not answer" };
}

export async function hide(board, key, page) {
  const origin = document.activeElement.closest("section");
  const close = () => {
    byId("done").hidden = true;
    origin?.querySelector(".pick:enabled")?.focus({ preventScroll: true });
  };
  const { fault } = await terms(board, { add: [key] });
  write("done-text", fault ? `Could not hide it (${fault}):` : "Hidden, with every key that contains it:");
  writeKey("done-key", key);
  byId("done").hidden = false;
  byId("undo").hidden = Boolean(fault);
  byId(fault ? "dismiss" : "undo").focus();
  byId("dismiss").onclick = close;
  byId("undo").onclick = async () => {
    const { fault } = await terms(board, { remove: [{ term: key }] });
    if (fault) return write("done-text", `Still hidden (${fault}):`);
    close();
    page.refresh();
  };
  page.refresh();
}

export function showHidden({ board, hidden }, page) {
  say("open-hidden", hidden !== null && `Hidden terms${hidden ? ` (${whole(hidden)})` : ""}`);
  byId("open-hidden").onclick = () => open(board, page);
}

function open(board, page) {
  const update = async (change) => {
    const { terms: found, fault } = await terms(board, change);
    say("hidden-note", fault ? `That did not work: ${fault}.` : !found.length && "Nothing is hidden.");
    if (fault) return false;
    const fill = (item, term) => {
      writeKey(item.firstElementChild, textOf(term), found.length <= MOST_COMPARED ? found.map(textOf) : []);
      item.firstElementChild.dataset.match = term.match ?? "";
      item.lastElementChild.ariaLabel = `Show again: ${item.firstElementChild.textContent}`;
      item.lastElementChild.onclick = singleClick(() => update({ remove: [term.match ? term : { term }] }));
    };
    reconcile(byId("terms"), "hidden-term", found.reverse(), fill, (term) => JSON.stringify(term));
    if (change) page.refresh();
    return true;
  };
  byId("add-term").onsubmit = async (event) => {
    event.preventDefault();
    if (await update({ add: [typed(byId("term").value)] })) byId("term").value = "";
  };
  write("hidden-title", board === "default" ? "Hidden terms" : `Hidden terms of ${board}`);
  byId("terms").replaceChildren();
  byId("done").hidden = true;
  byId("hidden").showModal();
  update();
}
